"""Lets hundreds of small learners share each run of nvdisasm.

A task is a generator that yields the words it needs answered and finds the answers in its `Notebook`
when it resumes. All tasks advance in lockstep, so a round costs one batch however many there are.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from warpglass.solver.oracle import Answer

T = TypeVar("T")
Task = Generator[list[int], None, T]
Oracle = Callable[[Sequence[int]], list[Answer]]


class Notebook(dict[int, Answer]):
    """Every answer about the words of one key."""

    def ask(self, words: Iterable[int]) -> Task[None]:
        missing = [word for word in words if word not in self]
        if missing:
            yield missing


def together(tasks: Iterable[Task[T]]) -> Task[list[T]]:
    """Run tasks that share a notebook side by side."""
    running = dict(enumerate(tasks))
    results: dict[int, T] = {}
    while running:
        words: list[int] = []
        for number, task in list(running.items()):
            try:
                words += next(task)
            except StopIteration as stop:
                results[number] = stop.value
                del running[number]
        if words:
            yield words
    return [results[number] for number in sorted(results)]


def run(oracle: Oracle, starters: Mapping[int, Callable[[Notebook], Task[T]]]) -> Iterator[tuple[int, T]]:
    """Run one task for each key, and give each result as soon as it is ready."""
    notebooks = {key: Notebook() for key in starters}
    running = {key: start(notebooks[key]) for key, start in starters.items()}
    while running:
        asked: dict[int, Notebook] = {}
        for key, task in list(running.items()):
            try:
                asked.update(dict.fromkeys(next(task), notebooks[key]))
            except StopIteration as stop:
                del running[key], notebooks[key]
                yield key, stop.value
        for (word, notebook), answer in zip(asked.items(), oracle(list(asked)), strict=True):
            notebook[word] = answer
