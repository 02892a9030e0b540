"""Keeps each finished key on disk, so that a stopped run can resume."""

import json
from collections.abc import Callable
from pathlib import Path

from warpglass.isa import tablefile
from warpglass.solver.learner import Learnt


class Journal:
    """One worker's finished keys, a JSON line each. The first line says how many there will be."""

    def __init__(self, folder: Path, sm: int, shard: int, shards: int) -> None:
        self.path = folder / f"sm_{sm}.{shard + 1}-of-{shards}.jsonl"

    def _lines(self) -> list[str]:
        """Whole lines only: a run may have been stopped in the middle of one."""
        return self.path.read_text(encoding="utf-8").split("\n")[:-1] if self.path.exists() else []

    def fraction(self) -> float:
        lines = self._lines()
        return len(lines) / (len(json.loads(lines[0])) + 1) if lines else 0.0

    def open(
        self, find_samples: Callable[[], dict[int, list[int]]]
    ) -> tuple[dict[int, list[int]], dict[int, Learnt]]:
        """The sweep's samples, and the keys that are already done."""
        lines = self._lines() or [json.dumps(list(find_samples().items()))]
        self.path.write_text("".join(line + "\n" for line in lines), encoding="utf-8")
        done = {}
        for key, forms, given_up in map(json.loads, lines[1:]):
            done[key] = Learnt(
                [tablefile.parse_form(name, text.splitlines()) for name, text in forms], given_up
            )
        return dict(json.loads(lines[0])), done

    def add(self, key: int, learnt: Learnt) -> None:
        forms = [(form.opcode, tablefile.form_text(form)) for form in learnt.forms]
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([key, forms, learnt.given_up]) + "\n")
