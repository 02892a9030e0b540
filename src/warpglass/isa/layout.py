"""Listings printed by the compiled core, with no Python for each instruction.

A caller describes one instruction's lines as a `Layout` of pieces. NVIDIA's, with the hex comments, is:

    Layout(
        "        /*", Address(), "*/", Guard(19), Mnemonic(), Operands(),
        Align(), "/* 0x", Hex(0, 64), " */\\n",
        Align(), "/* 0x", Hex(64, 128), " */\\n",
    )

Text is written as UTF-8, exactly as given: the caller makes names from a file safe first. Widths count
characters, and colour escapes count for nothing.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from warpglass.gpus.archs import Arch

_EMPTY: Mapping[Any, str] = MappingProxyType({})

TOKENS = ("opcode", "modifier", "register", "uniform", "predicate", "number", "constant", "label", "unknown")
"""The kinds of token that a layout can colour. A guard is a predicate."""


class Address(NamedTuple):
    """The address in hex without "0x", padded with zeros to `digits`; or in decimal, not padded."""

    digits: int = 4
    decimal: bool = False


class Guard(NamedTuple):
    """The guard and the space after it, such as "@!P0 ", or nothing, right-aligned in `width` columns."""

    width: int = 0


class Mnemonic(NamedTuple):
    """The opcode with its modifiers, padded to `width` columns."""

    width: int = 0


class Operands(NamedTuple):
    """The rest of the text, such as " R1, R2 ;". Without `semicolon` it is " R1, R2"."""

    semicolon: bool = True


class Pad(NamedTuple):
    """Spaces up to a fixed column, counted from 0; none where the line is already past it."""

    column: int


class Align(NamedTuple):
    """Spaces up to the column that is `gap` past the longest line of the whole `render` call.

    Every Align of a layout goes to that one column, so a line holds at most one. It is at least `minimum`.
    A line that would push it past `maximum` is left out of the reckoning, and just gets the gap.
    """

    gap: int = 2
    minimum: int = 0
    maximum: int = 1 << 30


class Hex(NamedTuple):
    """Bits `start` to `stop` of the word (at most 64) in hex without "0x", padded with zeros."""

    start: int
    stop: int


class Lookup(NamedTuple):
    """The string that bits `start` to `stop` of the word (at most 12) choose from `strings`."""

    start: int
    stop: int
    strings: Sequence[str]


class Note(NamedTuple):
    """`Code.notes[slot][address]` between `prefix` and `suffix`; or `absent` where there is none."""

    slot: int = 0
    prefix: str = ""
    suffix: str = ""
    absent: str = ""


Piece = str | Address | Guard | Mnemonic | Operands | Pad | Align | Hex | Lookup | Note


class Layout:
    """The lines of one instruction, line ends included. Build it once and use it for many calls.

    `colors` maps names in `TOKENS` to SGR parameters, such as "1;36". `trim` drops spaces at line ends.
    """

    def __init__(self, *pieces: Piece, colors: Mapping[str, str] = _EMPTY, trim: bool = False) -> None:
        raise NotImplementedError


class Code(NamedTuple):
    """A stretch of words, usually a function, and what to print among them."""

    data: bytes | memoryview
    address: int = 0
    labels: Mapping[int, str] = _EMPTY
    """By target address: the text that replaces the number in a pc-relative field."""
    constants: Mapping[tuple[int, int], str] = _EMPTY
    """By bank and offset: the text that replaces all of `c[0x0][0x210]`."""
    before: Mapping[int, str] = _EMPTY
    """By address: whole lines, with their line ends, above that instruction. The end address counts too."""
    notes: Sequence[Mapping[int, str]] = ()
    """For each slot that a `Note` names, by address: text within the instruction's line."""
    replace: Mapping[int, str] = _EMPTY
    """By address: text in place of the whole instruction's, from its guard to its semicolon."""


def render(
    items: Iterable[Code | str], arch: Arch | str, layout: Layout, write: Callable[[bytes], object]
) -> int:
    """Print code, and the strings between it as they are. Return how many words could not be decoded.

    NVIDIA aligns its hex comments over a whole cubin, so pass all of a cubin's functions in one call.
    `write` gets the listing in chunks of whole lines, and is first called after all input was checked.
    """
    raise NotImplementedError
