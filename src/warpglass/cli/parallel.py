"""Runs work on threads and writes what it prints in order, in bounded memory.

The earliest unfinished item writes straight through. Later ones hold some output, then wait their turn.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
R = TypeVar("R")
Write = Callable[[bytes], object]

_MOST_THREADS = 8
_THREADS_FROM_BYTES = 1 << 20  # Less is done sooner than concurrent.futures is imported.
_HELD_BYTES = 96 << 20  # Output that waits, over all items.
_STARTED_BYTES = 48 << 20  # The weight of the items under way; one heavier item runs alone.


class _Abandoned(BaseException):
    """Unwinds work whose output nobody will read."""


class _Outlet:
    def __init__(self, write: Write, room_bytes: int) -> None:
        from threading import Event

        self._write, self._room_bytes = write, room_bytes
        self._held: deque[bytes] = deque()
        self.turn, self.abandoned = Event(), False

    def write(self, chunk: bytes) -> None:
        self._held.append(chunk)
        self._room_bytes -= len(chunk)
        if self._room_bytes < 0:
            self.turn.wait()
        if self.abandoned:
            raise _Abandoned
        if self.turn.is_set():
            self.flush()

    def flush(self) -> None:
        while self._held:
            self._write(self._held.popleft())


def _thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_THREADS)


def ordered_map(
    work: Callable[[T, Write], R], items: Sequence[T], write: Write, weight_bytes: Callable[[T], int]
) -> Generator[R, None, None]:
    """Each result comes after its item's output was written, and before any of the next item's."""
    threads = min(_thread_count(), len(items))
    if threads < 2 or sum(map(weight_bytes, items)) < _THREADS_FROM_BYTES:
        yield from (work(item, write) for item in items)
        return
    from concurrent.futures import ThreadPoolExecutor

    window, waiting, started_bytes = 3 * threads, deque(items), 0
    started: deque[tuple[Future[R], _Outlet, int]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        try:
            while waiting or started:
                while waiting and len(started) < window:
                    weight = weight_bytes(waiting[0])
                    if started and started_bytes + weight > _STARTED_BYTES:
                        break
                    outlet = _Outlet(write, _HELD_BYTES // window)
                    started.append((pool.submit(work, waiting.popleft(), outlet.write), outlet, weight))
                    started_bytes += weight
                future, outlet, weight = started[0]
                outlet.turn.set()
                result = future.result()
                outlet.flush()
                started.popleft()
                started_bytes -= weight
                yield result
        finally:
            for future, outlet, _ in started:
                future.cancel()
                outlet.abandoned = True
                outlet.turn.set()
