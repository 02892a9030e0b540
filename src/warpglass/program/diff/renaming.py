"""Tells a renamed register from a change of data flow, given which lines of two kernels correspond."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from warpglass.program.diff.code import Code
from warpglass.program.diff.sources import ENTRY, MANY, Access, Sources, Write, Writes, accesses


class Registers:
    """What two kernels do with their registers. Each part is worked out when it is first needed."""

    def __init__(self, old: Code, new: Code) -> None:
        self._codes = old, new
        self.old, self.new = accesses(old), accesses(new)

    @cached_property
    def sources(self) -> tuple[Sources, Sources]:
        one, other = self._codes
        old = [self.old(index) for index in range(len(one.lines))]
        new = [self.new(index) for index in range(len(other.lines))]
        names = sorted({name for found in (*old, *new) if found for name in (*found.reads, *found.writes)})
        return Sources(one, old, names), Sources(other, new, names)


class Renaming:
    """`partners` gives, for a line of the old kernel, the line of the new one that stands for it."""

    def __init__(self, registers: Registers, partners: dict[int, int]) -> None:
        self._registers, self._partners = registers, partners
        self._old, self._new = registers.sources
        self._renamed: dict[Write, int] = {}
        self._became: dict[str, set[str]] = defaultdict(set)
        self._was: dict[str, set[str]] = defaultdict(set)
        for i, j in partners.items():
            old, new = registers.old(i), registers.new(j)
            for position, (a, b) in enumerate(zip(_writes(old), _writes(new), strict=False)):
                self._became[a].add(b)
                self._was[b].add(a)
                if a != b:
                    self._renamed[j, position] = i
        self._closed = self._old.is_closed and self._new.is_closed
        self._translated = cache(self._translate)

    def _translate(self, writes: Writes) -> Writes:
        """In the new kernel's terms. A line without a partner gets an index that no line has."""
        return frozenset(
            (index if index == ENTRY else self._partners.get(index, ENTRY - 1 - index), which)
            for index, which in writes
        )

    def _reads(self, i: int, j: int) -> Iterable[tuple[str, str, Writes, Writes]]:
        old, new = self._registers.old(i), self._registers.new(j)
        every = self._old.registers * (i in self._old.opaque)
        names = [*every, *(old.reads if old else ())], [*every, *(new.reads if new else ())]
        return zip(*names, self._old.reads[i], self._new.reads[j], strict=True)

    def other_values(self, i: int, j: int) -> tuple[list[str], set[int]]:
        """For two lines of one shape: the new one's registers that may hold another value than before.

        With them come the old lines whose renamed result is the cause. A register of the same name counts
        only if there is such a line: any other cause is a change that shows by itself.
        """
        if (i in self._old.opaque) != (j in self._new.opaque):
            return ["every register"], set()
        names, causes = [], set()
        for a, b, old, new in self._reads(i, j):
            if old is MANY or new is MANY:
                throughout = self._became[a] <= {b} and self._was[b] <= {a}
                names += [b] * (not throughout or (a != b and not self._closed))
            elif differing := self._translated(old) ^ new:
                renamed = {self._renamed[write] for write in differing if write in self._renamed}
                names += [b] * bool(a != b or renamed)
                causes |= renamed if a == b and i not in self._old.opaque else set()
        return list(dict.fromkeys(names)), causes


def _writes(found: Access | None) -> tuple[str, ...]:
    return found.writes if found else ()
