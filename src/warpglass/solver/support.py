"""The variables that one stretch of text depends on, and the words that try all their combinations."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from warpglass.isa.model import Bits, Selector, gather, positions, scatter, width


@dataclass(frozen=True)
class Support:
    """Single bits, and special values of fields. A field whose bits are all listed needs no values."""

    bits: frozenset[int] = frozenset()
    specials: frozenset[tuple[Bits, tuple[int, ...]]] = frozenset()

    @staticmethod
    def of_bits(bits: Iterable[int]) -> "Support":
        return Support(frozenset(bits))

    @staticmethod
    def of_values(bits: Bits, values: Iterable[int]) -> "Support":
        return Support(specials=frozenset((bits, (value,)) for value in values))

    @staticmethod
    def of_selectors(selectors: Iterable[Selector]) -> "Support":
        support = Support()
        for bits, classes in selectors:
            specials = frozenset((bits, members) for members in classes)
            support |= Support(specials=specials) if classes else Support.of_bits(positions(bits))
        return support

    def __or__(self, other: "Support") -> "Support":
        return Support(self.bits | other.bits, self.specials | other.specials)

    def touched(self) -> frozenset[int]:
        return self.bits.union(*(positions(bits) for bits, _ in self.specials))

    def selectors(self) -> tuple[Selector, ...]:
        """One for each bit, then one for each field with special values."""
        selectors = [Selector(((bit, bit + 1),)) for bit in sorted(self.bits)]
        for bits in sorted({bits for bits, _ in self.specials}):
            if self.bits.issuperset(positions(bits)):
                continue
            classes: list[tuple[int, ...]] = []
            for members in sorted((m for b, m in self.specials if b == bits), key=lambda m: (len(m), m)):
                if rest := tuple(value for value in members if not any(value in c for c in classes)):
                    classes.append(rest)
            selectors.append(Selector(bits, tuple(sorted(classes))))
        return tuple(selectors)

    def size(self) -> int:
        return math.prod(selector.choices for selector in self.selectors())


def _representatives(selector: Selector, base: int) -> list[int]:
    """A value for each choice, as near to the base's own as the choice allows."""
    if not selector.classes:
        return list(range(selector.choices))
    own = gather(base, selector.bits)
    nearby = (own ^ change for change in range(min(1 << width(selector.bits), 256)))
    ordinary = next((value for value in nearby if not any(value in c for c in selector.classes)), own)
    return [ordinary, *(own if own in members else members[0] for members in selector.classes)]


def witnesses(selectors: tuple[Selector, ...], base: int, mask: int) -> list[int | None]:
    """For each combination of choices, in table order, the base changed to make them; None where no word can.

    Bits in `mask` stay as they are.
    """
    words = [base]
    seen = overlap = 0
    bits = sum(scatter(0, selector.bits, -1) for selector in selectors if not selector.classes)
    for selector in selectors:
        own = scatter(0, selector.bits, -1)
        overlap |= own & (seen | mask)
        seen |= own
        patterns = [scatter(0, selector.bits, value) for value in _representatives(selector, base)]
        # An ordinary value leaves alone the bits that have selectors of their own.
        writes = [own & ~bits if selector.classes and not n else own for n in range(len(patterns))]
        words = [
            word & ~(write & ~mask) | pattern & write & ~mask
            for pattern, write in zip(patterns, writes, strict=True)
            for word in words
        ]
    if not overlap:
        return [*words]
    table: list[int | None] = [None] * len(words)
    for word in words:
        index = 0
        for selector in reversed(selectors):
            index = index * selector.choices + selector.choose(word)
        table[index] = table[index] or word
    return table
