"""Where the instructions of an edited function went."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property

from warpglass.isa.instruction import WORD_BYTES


class Move:
    """`origins` has, for each instruction of the new code, its address in the old; None for a new one.

    An old address is missing if its instruction was deleted, and repeats if it was copied. `starts` maps the
    old address of each function symbol in this code to its new one.
    """

    def __init__(self, origins: Sequence[int | None], old_size: int, starts: Mapping[int, int]) -> None:
        self.origins, self.old_size, self.starts = origins, old_size, starts
        self.new_size = len(origins) * WORD_BYTES

    @cached_property
    def copies(self) -> dict[int, list[int]]:
        """By old address, the new addresses of that instruction."""
        found: dict[int, list[int]] = {}
        for index, origin in enumerate(self.origins):
            if origin is not None:
                found.setdefault(origin, []).append(index * WORD_BYTES)
        return found

    @cached_property
    def _survivors(self) -> list[int]:
        return sorted(self.copies)

    def seams(self, base: int = 0) -> set[int]:
        """Indices of the old lines that no longer follow the line that they did, new lines aside."""
        found, expected = set(), base
        for index, origin in enumerate(self.origins):
            if origin is not None:
                if origin != expected:
                    found.add(index)
                expected = origin + WORD_BYTES
        return found

    def boundary(self, old_address: int) -> int:
        """Where a range that began or ended at this address now does: before the next instruction left."""
        if old_address in self.starts:
            return self.starts[old_address]
        index = bisect_left(self._survivors, old_address)
        return self.copies[self._survivors[index]][0] if index < len(self._survivors) else self.new_size
