"""Brings a cubin's debug sections up to date after its code moved."""

from collections.abc import Mapping

from warpglass.containers.cubin import Cubin
from warpglass.errors import Error
from warpglass.rewrite.moves import Move


def move_debug(cubin: Cubin, moves: Mapping[int, Move], old_values: Mapping[int, int]) -> dict[int, bytes]:
    """By section number, the new bytes of each debug section, and table about one, that must change."""
    for section in cubin.sections:
        if moves and section.name.startswith((".debug_", ".nv_debug")):
            raise Error(f"{section.name} cannot follow code that moves")
    return {}
