"""Figures of fitted models. Each function returns a matplotlib `Figure`."""

from driftfit.plot.demography import model, residuals, starts, statistics, surface

__all__ = ["model", "residuals", "starts", "statistics", "surface"]
