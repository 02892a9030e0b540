"""Cuts a push buffer into packets, and makes a packet's header.

The formats are those of open-gpu-doc's dev_ram.ref.txt and host classes, and for Tesla of envytools'
docs/hw/fifo/dma-pusher.rst. The names of the kinds are those that Mesa prints.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from warpglass.errors import Error

INCREMENTING, REPEATING, ONCE, IMMEDIATE = "NINC", "0INC", "1INC", "IMMD"
SUB_DEVICE, INVALID, BYTES, LOGGED = "SUB_DEVICE_OP", "INVALID", "BYTES", "LOG"
WITH_METHODS = (INCREMENTING, REPEATING, ONCE, IMMEDIATE, LOGGED)
SUB_DEVICE_NAMES = {1: "SET_SUBDEVICE_MASK", 2: "STORE_SUBDEVICE_MASK", 3: "USE_SUBDEVICE_MASK"}
_NEW_KINDS = {1: INCREMENTING, 3: REPEATING, 4: IMMEDIATE, 5: ONCE}
_OLD_KINDS = {0: INCREMENTING, 2: REPEATING}
_LONG_COUNT = 0xFFFFFF
_PIECE_WORDS = 1 << 13


class Header(NamedTuple):
    kind: str
    subchannel: int | None = None
    address: int = 0
    length: int = 0
    """The count of the words that follow."""
    value: int | None = None
    """An immediate, a mask of sub-devices, or the target of a jump."""
    is_long: bool = False
    """On Tesla: the count is in a word of its own."""
    is_old: bool = False


class Logged(NamedTuple):
    """One method that an error in the kernel's log names."""

    line: int
    subchannel: int | None
    class_number: int | None
    address: int
    value: int


class Packet(NamedTuple):
    offset: int
    """In words. For a logged method, its line."""
    word: int
    header: Header
    values: Sequence[int]
    missing: int = 0
    """Words that the buffer ends before."""
    count_word: int | None = None
    continued: bool = False
    """A long packet comes in pieces, and this is not the first."""
    continues: bool = False


def _tesla_header(word: int) -> Header:
    subchannel, address = word >> 13 & 7, word & 0x1FFC
    if word & 3 in (1, 2):
        return Header("JUMP" if word & 1 else "CALL", value=word & ~3)
    if word & 0xE0000003 == 0x20000000:
        return Header("JUMP", value=word & 0x1FFFFFFC)
    if word == 0x20000:
        return Header("RETURN")
    if word & 0xFFFF0003 == 0x10000:
        return Header(SUB_DEVICE, address=1, value=word >> 4 & 0xFFF)
    if word & 0xFFFF0003 == 0x30000:
        return Header(REPEATING, subchannel, address, is_long=True, is_old=True)
    if word >> 29 in _OLD_KINDS and not word & 0x30003:
        return Header(_OLD_KINDS[word >> 29], subchannel, address, word >> 18 & 0x7FF, is_old=True)
    return Header(INVALID)


@lru_cache(1 << 14)
def read_header(word: int, is_tesla: bool) -> Header:
    if is_tesla:
        return _tesla_header(word)
    secondary, tertiary, subchannel = word >> 29, word >> 16 & 3, word >> 13 & 7
    if kind := _NEW_KINDS.get(secondary):
        count, address = word >> 16 & 0x1FFF, (word & 0xFFF) << 2
        if kind == IMMEDIATE:
            return Header(kind, subchannel, address, value=count)
        return Header(kind, subchannel, address, count)
    if secondary in _OLD_KINDS and not tertiary:
        return Header(_OLD_KINDS[secondary], subchannel, word & 0x1FFC, word >> 18 & 0x7FF, is_old=True)
    if secondary == 0:
        return Header(SUB_DEVICE, address=tertiary, value=word >> 4 & 0xFFF)
    return Header("END_PB_SEGMENT" if secondary == 7 else INVALID)


def _fitted(what: str, value: int, most: int, kind: str) -> int:
    if value > most:
        raise Error(f"{what} of such a {kind} packet is at most {most:#x}, and this is {value:#x}")
    return value


def make_header(header: Header) -> int:
    """Of a packet with methods."""
    kind, common = header.kind, (header.subchannel or 0) << 13
    if not header.is_old:
        (secondary,) = (number for number, name in _NEW_KINDS.items() if name == kind)
        what, number = ("the value", header.value or 0) if kind == IMMEDIATE else ("the count", header.length)
        address = _fitted("the first method", header.address, 0x3FFC, kind)
        return secondary << 29 | _fitted(what, number, 0x1FFF, kind) << 16 | common | address >> 2
    if kind not in _OLD_KINDS.values():
        raise Error(f"Tesla has no {kind} packets")
    common |= _fitted("the first method", header.address, 0x1FFC, kind)
    if header.is_long:
        _fitted("the count", header.length, _LONG_COUNT, kind)
        return 0x30000 | common
    return (kind == REPEATING) << 30 | _fitted("the count", header.length, 0x7FF, kind) << 18 | common


def make_count_word(old: int, count: int) -> int:
    return old & ~_LONG_COUNT | count


def addresses(kind: str, first: int, count: int) -> Sequence[int]:
    if kind == INCREMENTING:
        return range(first, first + 4 * count, 4)
    return [first, *[first + 4 * (kind == ONCE)] * (count - 1)][:count]


class _Words:
    """The words of the chunks, of which `words[at:]` are still to be read."""

    def __init__(self, chunks: Iterable[bytes | Logged]) -> None:
        self.words: tuple[int, ...] = ()
        self.at = self.start = 0
        self.logged: list[Logged] = []
        self.rest, self._chunks = b"", iter(chunks)

    def need(self, count: int) -> bool:
        """Stops early at the end, and between packets at a logged method."""
        pieces, held = [self.rest], 4 * (len(self.words) - self.at) + len(self.rest)
        while held < 4 * count and (chunk := next(self._chunks, None)) is not None:
            if isinstance(chunk, Logged):
                self.logged.append(chunk)
                if count == 1 and not held and len(self.logged) > _PIECE_WORDS:
                    break
            else:
                pieces.append(chunk)
                held += len(chunk)
        if len(pieces) > 1:
            data = b"".join(pieces)
            self.words = self.words[self.at :] + struct.unpack_from(f"<{len(data) // 4}I", data)
            self.start, self.at, self.rest = self.start + self.at, 0, data[len(data) & ~3 :]
        return held >= 4 * count

    def take(self, count: int) -> tuple[int, ...]:
        if self.at + count > len(self.words):
            self.need(count)
        taken = self.words[self.at : self.at + count]
        self.at += len(taken)
        return taken


def _long_packet(source: _Words, offset: int, word: int, header: Header) -> Iterator[Packet]:
    if not (counted := source.take(1)):
        yield Packet(offset, word, header, (), 1)
        return
    left, continued = counted[0] & _LONG_COUNT, False
    while True:
        values = source.take(wanted := min(left, _PIECE_WORDS))
        left -= len(values)
        continues = bool(left) and len(values) == wanted
        yield Packet(offset, word, header, values, 0 if continues else left, counted[0], continued, continues)
        if not continues:
            return
        continued = True


def read_packets(chunks: Iterable[bytes | Logged], is_tesla: bool) -> Iterator[Packet | Logged]:
    """Every byte is in exactly one packet. Those that make no whole word are the values of the last."""
    source, new = _Words(chunks), tuple.__new__  # A third of the time of calling the class.
    while True:
        if source.at == len(source.words):
            more = source.need(1)
            logged, source.logged = source.logged, []
            yield from logged
            if not more:
                if logged:
                    continue
                break
        offset, word = source.start + source.at, source.words[source.at]
        header = read_header(word, is_tesla)
        source.at += 1
        if count := header.length:
            values = source.take(count)
            yield new(Packet, (offset, word, header, values, count - len(values), None, False, False))
        elif header.kind == IMMEDIATE:
            yield new(Packet, (offset, word, header, (header.value,), 0, None, False, False))
        elif header.is_long:
            yield from _long_packet(source, offset, word, header)
        else:
            yield Packet(offset, word, header, ())
    if source.rest:
        yield Packet(source.start + source.at, 0, Header(BYTES), source.rest)
