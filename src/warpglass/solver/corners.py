"""Words in the corners of a form, where special values of several fields and rare scheduling bits coincide.

Aliases, omitted defaults and rules of legality live there, and evenly random words almost never do.
"""

import random
from collections.abc import Iterator, Sequence

from warpglass.isa.model import FLOAT_LAYOUTS, ZERO_NAMES, Field, Form, Selector, scatter, width
from warpglass.solver import family

_STEPS_FROM_A_START = 8
_SMALL_VALUES = 256
_BELOW_CONTROL = (1 << family.CONTROL_START) - 1
_CONTROL = (1 << family.WORD_BITS) - 1 ^ _BELOW_CONTROL

_Change = tuple[int, int]
"""A mask, and the bits to put under it."""


def _special_values(field: Field, rng: random.Random) -> list[int]:
    """Repeats are weights: the zero register and zero make most corners."""
    size = width(field.bits)
    top = 1 << size - 1
    if field.kind in ZERO_NAMES:
        return [-1] * 6 + [0, 0, 1, -2, -3, -4, 8, 63]
    if field.kind in FLOAT_LAYOUTS:
        exponent_bits, fraction_bits = FLOAT_LAYOUTS[field.kind]
        infinity = (1 << exponent_bits) - 1 << fraction_bits >> field.shift
        one = (1 << exponent_bits - 1) - 1 << fraction_bits >> field.shift
        return [0, 0, 0, 1, -1, top, one, one | top, infinity, infinity | top, infinity | 1]
    powers = [1 << rng.randrange(size) for _ in range(3)]
    return [0] * 6 + [1, 1, -1, -1, -2, top, top - 1, 0xFF, *powers]


def _choices(selector: Selector, rng: random.Random) -> list[int]:
    if selector.classes:
        return [rng.choice(members) for members in selector.classes]
    return [0] * (selector.choices // 8) + list(range(selector.choices))


def _control(rng: random.Random) -> int:
    """Idle or plain scheduling fields with few changes, as a rule usually needs the others at rest."""
    word = family.IDLE_CONTROL
    if rng.random() < 0.7:
        word = scatter(word, family.STALL, rng.choice((0, 1, 1, 2, 11, 12, rng.randrange(16))))
        word |= rng.getrandbits(1) << family.YIELD_BIT
        if rng.random() < 0.7:
            word |= rng.getrandbits(len(family.REUSE_BITS)) << family.REUSE_BITS[0]
    for bits in (family.WRITE_SCOREBOARD, family.READ_SCOREBOARD, family.WAITS):
        if rng.random() < (0.1 if bits == family.WAITS else 0.25):
            word = scatter(word, bits, rng.getrandbits(width(bits)))
    if rng.random() < 0.05:
        word |= 1 << rng.randrange(family.REUSE_BITS[-1] + 1, family.WORD_BITS)
    return word


class _Walk:
    """Steps from corner to corner among the words that the form accepts, and sometimes just outside them."""

    def __init__(self, form: Form, rng: random.Random) -> None:
        self.form, self.rng = form, rng
        self.checks = [
            (scatter(0, sum((selector.bits for selector in part.selectors), ()), -1), part)
            for part in form.parts
            if None in part.templates
        ]
        self.fields = [
            (
                scatter(0, field.bits, -1),
                [scatter(0, field.bits, value ^ field.invert) for value in _special_values(field, rng)],
            )
            for _, field in form.fields
        ]
        self.selectors = [
            (mask, [scatter(0, selector.bits, value) for value in _choices(selector, rng)])
            for selector in sorted({selector for part in form.parts for selector in part.selectors})
            if (mask := scatter(0, selector.bits, -1) & _BELOW_CONTROL)
        ]
        self.unnamed = _BELOW_CONTROL & ~form.mask
        for mask, _ in (*self.fields, *self.selectors):
            self.unnamed &= ~mask

    def _changes(self) -> list[_Change]:
        rng = self.rng
        noise, share = rng.getrandbits(family.CONTROL_START), rng.choice((0.15, 0.5, 1, 1))
        changes = [(mask, rng.choice(bits)) for mask, bits in self.selectors if rng.random() < share * 0.4]
        for mask, bits in self.fields:
            if rng.random() < share:
                changes.append((mask, rng.choice(bits) if rng.random() < 0.85 else noise))
        if rng.random() < share:
            one_bit = 1 << rng.randrange(family.CONTROL_START)
            changes.append((self.unnamed, rng.choice((0, 0, 0, noise, noise, one_bit, -1))))
        return [*changes, (_CONTROL, _control(rng))]

    def _legal(self, word: int, changed: int) -> bool:
        return all(part.template(word) is not None for mask, part in self.checks if mask & changed)

    def steps(self, word: int) -> Iterator[int]:
        for _ in range(_STEPS_FROM_A_START):
            refused = None
            for mask, bits in self._changes():
                trial = word ^ (word ^ bits) & mask & ~self.form.mask
                if self._legal(trial, trial ^ word):
                    word = trial
                elif refused is None or self.rng.random() < 0.5:
                    refused = trial
            yield word
            if refused is not None and self.rng.random() < 0.4:
                yield refused


def corner_words(form: Form, rng: random.Random, starts: Sequence[int], count: int) -> list[int]:
    """About `count` words of the form, from short walks that each begin at one of `starts`."""
    walk = _Walk(form, rng)
    return [word for _ in range(count // _STEPS_FROM_A_START) for word in walk.steps(rng.choice(starts))]


def single_values(form: Form, base: int) -> list[int]:
    """The base with each integer at every small value, power of two and run of ones: any may be a default."""
    words = []
    for _, field in form.fields:
        if field.kind not in (*ZERO_NAMES, *FLOAT_LAYOUTS, "target"):
            size = width(field.bits)
            runs = [(1 << power) - less for power in range(size + 1) for less in (0, 1)]
            for value in (*range(min(1 << size, _SMALL_VALUES)), *runs):
                words.append(scatter(base, field.bits, value ^ field.invert) & ~form.mask | form.value)
    return words
