"""Finds bits that make every part of a form print its chosen template."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from warpglass.isa.encoder.matching import Choice
from warpglass.isa.model import Bits, Selector, gather, scatter, width

_MOST_STEPS = 20_000
_FREE_VALUES = 64


class Known(NamedTuple):
    """`mask` has the bits that are settled. The others hold what they should be if nothing decides."""

    word: int
    mask: int


@cache
def mask_of(bits: Bits) -> int:
    return scatter(0, bits, -1)


def _settings(selector: Selector, choice: int, known: Known, lenient: bool) -> Iterator[Known]:
    mask = mask_of(selector.bits)
    if selector.choose(known.word) == choice:
        yield Known(known.word, known.mask | mask)
    elif not mask & ~known.mask:
        if lenient and selector.classes and not choice:
            yield known
    else:
        values: Sequence[int] = [choice]
        if selector.classes:
            values = (
                selector.classes[choice - 1]
                if choice
                else range(min(1 << width(selector.bits), _FREE_VALUES))
            )
        for value in values:
            word = scatter(known.word, selector.bits, value)
            if not (word ^ known.word) & known.mask and selector.choose(word) == choice:
                yield Known(word, known.mask | mask)
                return


def _options(choice: Choice, known: Known, lenient: bool) -> Iterator[Known]:
    """The ways to make one part print its template. Those that change fewer bits come first."""
    selectors, current = choice.part.selectors, 0
    for selector in reversed(selectors):
        current = current * selector.choices + selector.choose(known.word)

    def setting(index: int) -> Known | None:
        option: Known | None = known
        for selector in selectors:
            index, wanted = divmod(index, selector.choices)
            option = option and next(_settings(selector, wanted, option, lenient), None)
        return option

    if current in choice.indices and (unchanged := setting(current)):
        yield unchanged
    others = filter(None, (setting(index) for index in choice.indices if index != current))
    yield from sorted(others, key=lambda option: (option.word ^ known.word).bit_count())


def select(choices: Sequence[Choice], known: Known, *, lenient: bool = False) -> int | None:
    """A word with the known bits that prints these choices, or None.

    With `lenient`, a field may hold a special value and yet be written in the general way, as in
    `IMAD R0, R1, 0x1, R2`, which prints as IMAD.IADD, or `[R2+0x0]`. The word may then be illegal.
    """
    # A part with one way to print goes first, as it settles bits for those with many.
    open_choices = sorted((c for c in choices if c.part.selectors), key=lambda c: len(c.indices) > 1)
    stack = [iter([known])]
    for _ in range(_MOST_STEPS):
        option = next(stack[-1], None)
        if option is None:
            stack.pop()
            if not stack:
                break
        elif len(stack) > len(open_choices):
            return option.word
        else:
            stack.append(_options(open_choices[len(stack) - 1], option, lenient))
    return None


def signature(selectors: Sequence[Selector], bits: Bits, word: int) -> tuple[int, ...]:
    """All that the selectors can tell about the value of the field at `bits`."""
    mask = mask_of(bits)
    return tuple(
        selector.choose(word) if not mask_of(selector.bits) & ~mask else gather(word, selector.bits)
        for selector in selectors
    )
