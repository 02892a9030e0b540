"""What a launch puts in constant bank 0 ahead of a kernel's parameters, as measured from compiled code."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("launch_constants.txt")
PARAMETERS = "parameters"


class LaunchConstant(NamedTuple):
    name: str
    offset_bytes: int
    size_bytes: int


class LaunchLayout(NamedTuple):
    constants: tuple[LaunchConstant, ...]
    parameter_base: int


@cache
def launch_layout(sm: int) -> LaunchLayout | None:
    """None for an SM that was not measured."""
    rows = (line.split() for line in TABLE.read_text(encoding="utf-8").splitlines() if line[:1] != "#")
    found = {
        name: LaunchConstant(name, int(offset, 16), int(size))
        for name, offset, size, *archs in rows
        if f"sm_{sm}" in archs
    }
    parameters = found.pop(PARAMETERS, None)
    return LaunchLayout(tuple(found.values()), parameters.offset_bytes) if parameters else None
