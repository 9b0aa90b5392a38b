"""Running independent pieces of a long job on any executor, with a record to resume from."""

import hashlib
import io
import json
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from driftfit import __version__
from driftfit.errors import ClusterError, InputError
from driftfit.extras import require
from driftfit.files import PathLike, atomic_output

Piece = TypeVar("Piece")
Arrays = dict[str, NDArray[Any]]  # what a piece returns: arrays of numbers or text, by name

_RECORD_VERSION = 1
_IN_FLIGHT = 1024
_local = threading.local()


@dataclass(frozen=True)
class Jobs:
    """Where pieces run, where each finished one is recorded, and whether a bar shows progress.

    With no `executor` they run on `threads` local threads (0 for all allowed cores).
    """

    executor: Executor | None = None
    checkpoint: PathLike | None = None  # a folder; several jobs may share one
    progress: bool = False
    threads: int = 0

    def __post_init__(self) -> None:
        if self.threads < 0:
            raise InputError(f"threads must not be negative, not {self.threads}")

    def threads_per_piece(self, pieces: int) -> int:
        """The cores that one of so many pieces may use without crowding the others."""
        if self.executor is not None:
            return 1
        return max(1, (self.threads or allowed_cores()) // max(pieces, 1))

    def run(
        self,
        function: Callable[[Piece], Arrays],
        pieces: Sequence[Piece],
        *,
        name: str,
        identity: Sequence[Any],
    ) -> list[Arrays]:
        """`[function(piece) for piece in pieces]`, skipping the pieces on record.

        The function and the pieces must be picklable. `name` labels the bar and the record.
        `identity` lists all that determines the results (see `fingerprint`), so that a job with
        other inputs never picks up this one's record.
        """
        record = None if self.checkpoint is None else _Record(self.checkpoint, name, identity)
        results = record.read(len(pieces)) if record else {}
        waiting = [index for index in range(len(pieces)) if index not in results]
        with ExitStack() as stack:
            finished: Iterable[Any] = self._finished(function, pieces, waiting, stack)
            if self.progress:
                from tqdm import tqdm

                bar = tqdm(
                    finished, name, len(pieces), leave=False, initial=len(results), disable=None
                )
                finished = stack.enter_context(bar)
            for index, result in finished:
                results[index] = {key: np.asarray(value) for key, value in result.items()}
                if record:
                    record.write(index, results[index])
        return [results[index] for index in range(len(pieces))]

    def _finished(
        self,
        function: Callable[[Piece], Arrays],
        pieces: Sequence[Piece],
        waiting: list[int],
        stack: ExitStack,
    ) -> Iterator[tuple[int, Arrays]]:
        workers = min(self.threads or allowed_cores(), len(waiting))
        if self.executor is None and workers <= 1:
            yield from ((index, function(pieces[index])) for index in waiting)
            return
        executor = self.executor or stack.enter_context(_local_threads(workers))
        running: dict[Future[Arrays], int] = {}
        stack.callback(lambda: [future.cancel() for future in running])
        queue = iter(waiting)
        while True:
            for index in islice(queue, _IN_FLIGHT - len(running)):
                running[executor.submit(function, pieces[index])] = index
            if not running:
                return
            stop_if_cancelled()
            done = wait(running, min(max(_seconds_left(), 0), 3600), FIRST_COMPLETED).done
            for future in sorted(done, key=lambda future: future.exception() is not None):
                yield running.pop(future), future.result()


def stop_if_cancelled() -> None:
    """Long pieces call this now and then, since Ctrl-C reaches only the main thread."""
    if hasattr(_local, "cancelled") and _local.cancelled.is_set():
        raise CancelledError
    if _seconds_left() <= 0:
        raise OutOfTimeError


class OutOfTimeError(Exception):
    """Ends the work inside `stopping_after`."""


@contextmanager
def stopping_after(seconds: float) -> Iterator[None]:
    """Then this thread's jobs stop as they do on Ctrl-C, and record no unfinished piece."""
    outer = getattr(_local, "deadline", math.inf)
    _local.deadline = min(outer, time.monotonic() + seconds)
    try:
        yield
    finally:
        _local.deadline = outer


def _seconds_left() -> float:
    return getattr(_local, "deadline", math.inf) - time.monotonic()


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def dask_executor(address: str | None) -> Iterator[Executor | None]:
    """An executor on the Dask scheduler at `address`; None if there is no address."""
    if address is None:
        yield None
        return
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield _DaskExecutor(client, address)


def fingerprint(parts: Sequence[Any]) -> str:
    """A digest of arrays, and of lists, dictionaries, text and numbers that hold them."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype != object:
            value = value.astype(np.int64, copy=False) if value.dtype.kind in "iu" else value
            return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)

    return hashlib.sha256(json.dumps(parts, default=plain).encode()).hexdigest()[:20]


@contextmanager
def _local_threads(count: int) -> Iterator[Executor]:
    """Threads are enough, as the C++ core releases the GIL."""
    cancelled = threading.Event()
    with ThreadPoolExecutor(
        count, initializer=lambda: setattr(_local, "cancelled", cancelled)
    ) as executor:
        try:
            yield executor
        finally:
            cancelled.set()


class _DaskExecutor(Executor):
    """Dask's own adapter fails on a result whose worker dies while it is being fetched."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def submit(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Future[Any]:
        with self._explaining():
            remote = self._client.submit(function, *args, pure=False, **options)
        local: Future[Any] = Future()

        def relay(_: Any) -> None:
            if local.set_running_or_notify_cancel():
                try:
                    with self._explaining():
                        result = remote.result()
                    local.set_result(result)
                except BaseException as error:  # a cancellation too, or `local` would never end
                    local.set_exception(error)

        remote.add_done_callback(relay)
        local.add_done_callback(lambda _: remote.release())
        return local

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Tell the cluster's failures from those of a piece."""
        from distributed import KilledWorker
        from distributed.comm.core import CommClosedError

        advice = "with --checkpoint, the same command resumes from the finished pieces"
        try:
            yield
        except KilledWorker:
            raise ClusterError(
                f"the workers of {self._address} died each time that they ran one piece, perhaps "
                f"for lack of memory; {advice}"
            ) from None
        except Exception as error:
            if self._client.status == "running" and not isinstance(
                error, CancelledError | CommClosedError
            ):
                raise
            raise ClusterError(
                f"the Dask scheduler at {self._address} was lost, or cancelled the work; {advice}"
            ) from None


class _Record:
    """A folder with a file for each finished piece, named after everything that shaped it."""

    def __init__(self, root: PathLike, name: str, identity: Sequence[Any]) -> None:
        digest = fingerprint([_RECORD_VERSION, __version__, name, identity])
        self._folder = Path(root, f"{name.replace(' ', '-')}-{digest}")
        self._folder.mkdir(parents=True, exist_ok=True)

    def read(self, count: int) -> dict[int, Arrays]:
        from zipfile import BadZipFile

        results = {}
        for index in range(count):
            try:
                content = io.BytesIO(self._path(index).read_bytes())
                results[index] = dict(np.load(content, allow_pickle=False))
            except (FileNotFoundError, BadZipFile, EOFError, ValueError):
                continue  # not finished, or damaged by a crash: it runs again
        return results

    def write(self, index: int, result: Arrays) -> None:
        arrays: dict[str, Any] = result
        with atomic_output(self._path(index)) as scratch:
            np.savez(scratch, **arrays)

    def _path(self, index: int) -> Path:
        return self._folder / f"{index}.npz"
