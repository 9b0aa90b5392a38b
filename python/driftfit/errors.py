"""Failures that are the caller's to mend. Any other exception is a bug in driftfit."""


class DriftfitError(Exception):
    """The base of every error that driftfit raises on purpose."""


class InputError(DriftfitError, ValueError):
    """A file, array or option that breaks a stated rule."""


class ModelError(DriftfitError, ValueError):
    """A model, or parameter values, that are invalid or that driftfit cannot represent."""


class LimitError(DriftfitError, RuntimeError):
    """A valid request that needs more memory, time or precision than is allowed."""


class DeviceError(DriftfitError, RuntimeError):
    """A GPU that is missing, full or faulty."""


class ClusterError(DriftfitError, RuntimeError):
    """A scheduler that was lost, or a piece of work that its workers did not survive."""
