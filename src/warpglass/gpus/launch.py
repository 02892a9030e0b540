"""What a launch puts in constant bank 0 ahead of a kernel's parameters, as measured from compiled code."""

import os
from functools import cache
from typing import NamedTuple

TABLE = os.path.join(os.path.dirname(__file__), "launch_constants.txt")  # noqa: PTH118, PTH120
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
    with open(TABLE, encoding="utf-8") as file:  # noqa: PTH123  # pathlib would slow every start.
        rows = [line.split() for line in file if line[:1] != "#"]
    found = {
        name: LaunchConstant(name, int(offset, 16), int(size))
        for name, offset, size, *archs in rows
        if f"sm_{sm}" in archs
    }
    parameters = found.pop(PARAMETERS, None)
    return LaunchLayout(tuple(found.values()), parameters.offset_bytes) if parameters else None
