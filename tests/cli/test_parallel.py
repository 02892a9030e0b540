import random
import threading
import time

import pytest

from warpglass.cli import parallel


@pytest.fixture(autouse=True)
def four_threads(monkeypatch):
    monkeypatch.setattr(parallel, "_thread_count", lambda: 4)
    monkeypatch.setattr(parallel, "_THREADS_FROM_BYTES", 0)
    monkeypatch.setattr(parallel, "_HELD_BYTES", 1200)


def test_output_and_results_come_in_order():
    def work(item, write):
        rng = random.Random(item)
        for part in range(40):
            time.sleep(rng.random() / 20_000)
            write(f"{item}.{part}".encode())
        return item

    events = []
    for result in parallel.ordered_map(work, range(30), events.append, lambda item: 1):
        events.append(result)
    assert events == [e for item in range(30) for e in (*(f"{item}.{p}".encode() for p in range(40)), item)]


def test_waiting_output_is_bounded():
    made, backlog = [], []

    def work(item, write):
        for _ in range(500):
            made.append(10)
            write(bytes(10))

    list(
        parallel.ordered_map(work, range(20), lambda _: backlog.append(len(made) - len(backlog)), lambda _: 1)
    )
    assert len(backlog) == 20 * 500
    assert max(backlog) * 10 <= 1200 + 12 * 10


def test_heavy_items_run_alone():
    running = threading.Lock()

    def work(item, write):
        alone = running.acquire(blocking=False)
        time.sleep(0.002)
        running.release()
        return alone

    assert list(parallel.ordered_map(work, range(8), print, lambda item: 1 << 40)) == [True] * 8


def test_a_failed_write_stops_every_thread():
    def work(item, write):
        while True:
            write(bytes(10))

    def closed(chunk):
        raise BrokenPipeError

    before = threading.active_count()
    with pytest.raises(BrokenPipeError):
        list(parallel.ordered_map(work, range(99), closed, lambda item: 1))
    assert threading.active_count() == before
