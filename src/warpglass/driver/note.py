"""What we add to a method: lines for people, and facts for JSON."""

from typing import NamedTuple


class Note(NamedTuple):
    kind: str
    lines: list[str]
    facts: dict[str, object]
