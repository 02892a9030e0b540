"""Rewrites a form's parts as fewer, larger ones that print the same text, for `pack`.

The core's time goes by the number of parts, and a learnt form has one for each modifier and operand.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from warpglass.isa import model
from warpglass.isa.model import Part, Selector

OPERAND = "\0"
"""Starts a template whose separator depends on the word. In a fused part a comma is only text."""

TERMS = 3
TERM_BITS = 8

# Larger parts decode a little faster, but make the tables slower to pack and to load.
_MOST_TEMPLATES = 256
_MOST_TEXTS = 16

Scaled = tuple[Selector, int]
"""A selector, and what one step of its choice adds to a part's index."""


class Index(NamedTuple):
    """A part's selectors. Those of one term lie within a few bits, so that one lookup serves for them all."""

    terms: tuple[tuple[Scaled, ...], ...]
    rest: tuple[Scaled, ...]


def _is_short(selectors: Iterable[Scaled]) -> bool:
    bits = [bit for selector, _ in selectors for bit in model.positions(selector.bits)]
    return max(bits) - min(bits) < TERM_BITS and min(bits) // 64 == max(bits) // 64


@cache
def index_of(selectors: tuple[Selector, ...]) -> Index:
    scaled: list[Scaled] = []
    scale = 1
    for selector in selectors:
        if selector.classes:
            scaled.append((selector, scale))
        else:
            bits = model.positions(selector.bits)
            scaled += [(Selector(((bit, bit + 1),)), scale << number) for number, bit in enumerate(bits)]
        scale *= selector.choices
    terms: list[list[Scaled]] = []
    rest = []
    for item in sorted(scaled):
        if terms and _is_short([*terms[-1], item]):
            terms[-1].append(item)
        elif len(terms) < TERMS and _is_short([item]):
            terms.append([item])
        else:
            rest.append(item)
    return Index(tuple(map(tuple, terms)), tuple(rest))


@cache
def _texts(part: Part) -> frozenset[str]:
    return frozenset(template for template in part.templates if template is not None)


@cache
def _with_separator(part: Part, separator: str) -> Part:
    texts = {text: separator + text[1:] if text.startswith(",") else text for text in _texts(part)}
    return Part(part.selectors, tuple(None if text is None else texts[text] for text in part.templates))


def _separated(parts: Iterable[Part]) -> Iterator[Part]:
    """Spell out each operand's separator, wherever it is the same for every word."""
    separator = " "
    for part in parts:
        starts = {text.startswith(",") for text in _texts(part)}
        if separator == " " and len(starts) == 2:
            separator = OPERAND
        yield _with_separator(part, separator)
        if starts == {True}:
            separator = ", "


@cache
def _joined(first: Part, second: Part) -> Part | None:
    """One part for both, where that is quicker and not too large."""
    heads, tails = _texts(first), _texts(second)
    selectors = first.selectors + second.selectors
    if (
        any(text.startswith(OPERAND) for text in tails)
        or len(heads) * len(tails) > max(_MOST_TEXTS, len(heads), len(tails))
        or len(first.templates) * len(second.templates) > _MOST_TEMPLATES
        or len(index_of(selectors).rest) > sum(len(index_of(p.selectors).rest) for p in (first, second))
    ):
        return None
    rows = {tail: [None if head is None else head + tail for head in first.templates] for tail in tails}
    illegal = [None] * len(first.templates)
    return Part(
        selectors, tuple(t for tail in second.templates for t in (illegal if tail is None else rows[tail]))
    )


def fused(parts: Iterable[Part]) -> list[Part]:
    """Joins from the end, so that the parts on scheduling bits, which most forms end in, stay shared."""
    result: list[Part] = []
    for part in reversed(list(_separated(parts))):
        if result and (joined := _joined(part, result[-1])):
            result[-1] = joined
        else:
            result.append(part)
    return result[::-1]
