"""Directives: lines of words that start with a dot. Letter case and spacing do not matter."""

import re
import zlib
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from warpglass.errors import Error
from warpglass.rewrite.source import Source

VERSION = 1

# Each key of the text, with the field of a draft that it sets and that field's bits.
Keys = Mapping[str, tuple[str, int]]
SECTION_KEYS: Keys = {
    "name": ("name_offset", 32),
    "type": ("type", 32),
    "flags": ("flags", 64),
    "address": ("address", 64),
    "offset": ("offset", 64),
    "size": ("size", 64),
    "link": ("link", 32),
    "info": ("info", 32),
    "align": ("alignment", 64),
    "entsize": ("entry_size", 64),
}
SEGMENT_KEYS: Keys = {
    "type": ("type", 32),
    "flags": ("flags", 32),
    "offset": ("offset", 64),
    "vaddr": ("address", 64),
    "paddr": ("physical_address", 64),
    "filesz": ("file_size", 64),
    "memsz": ("memory_size", 64),
    "align": ("alignment", 64),
}
HEADER_KEYS: Keys = {
    "identversion": ("ident_version", 8),
    "osabi": ("os_abi", 8),
    "abiversion": ("abi_version", 8),
    "pad": ("padding", 56),
    "type": ("type", 16),
    "version": ("version", 32),
    "entry": ("entry", 64),
    "phoff": ("segments_offset", 64),
    "shoff": ("sections_offset", 64),
    "flags": ("flags", 32),
    "ehsize": ("header_bytes", 16),
    "phentsize": ("segment_header_bytes", 16),
    "phnum": ("segment_count", 16),
    "shentsize": ("section_header_bytes", 16),
    "shnum": ("section_count", 16),
    "shstrndx": ("names_section", 16),
}

_WORD = re.compile(r"[^\s=,;]++(?:\s*+=\s*+[^\s,;]*+)?+|=")
_NUMBER = re.compile(r"-?(?:0x[0-9a-f]{1,16}|[0-9]{1,20})")
_BYTES_A_LINE = 32


@cache
def _word_counts(usage: str) -> tuple[int, int]:
    return sum(name[0] not in ".[" for name in usage.split()), len(usage.split())


@lru_cache(1 << 14)
def _number(word: str) -> int | None:
    return int(word, 16 if "x" in word else 10) if _NUMBER.fullmatch(word) else None


class Directive:
    """`words` are in lower case, and the first is the directive's name."""

    __slots__ = ("number", "source", "text", "words")

    def __init__(self, source: Source, number: int, text: str) -> None:
        self.source, self.number, self.text = source, number, text
        self.words = _WORD.findall(text.lower())
        if "=" in text:
            self.words = ["".join(word.split()) for word in self.words]

    def error(self, cause: str, index: int = 0) -> Error:
        starts = [word.start() for word in _WORD.finditer(self.text)]
        return self.source.error(self.number, [*starts, len(self.text)][min(index, len(starts))] + 1, cause)

    def expect(self, usage: str) -> "Directive":
        """`usage` names the words that follow. "..." allows any more, and [one] may be missing."""
        least, most = _word_counts(usage)
        if len(self.words) <= least or (len(self.words) > most + 1 and "..." not in usage):
            raise self.error(f"expected {self.words[0]} {usage}", min(len(self.words), most + 1))
        return self

    def integer(self, index: int, bits: int, word: str | None = None) -> int:
        word = self.words[index] if word is None else word
        value = _number(word)
        if value is None:
            raise self.error(f"expected a number, not {word[:40]!r}", index)
        if not 0 <= value < 1 << bits:
            raise self.error(f"{word} is out of range: 0 to {(1 << bits) - 1:#x}", index)
        return value

    def origin(self, index: int) -> int:
        """An instruction's address, as its comment spells it."""
        return self.integer(index, 32, "0x" + self.words[index].removeprefix("0x"))

    def data(self) -> bytes:
        try:
            return bytes.fromhex(" ".join(self.expect("HEX ...").words[1:]))
        except ValueError as error:
            wrong = (i for i, word in enumerate(self.words) if i and not re.fullmatch("([0-9a-f]{2})+", word))
            raise self.error("expected pairs of hex digits", next(wrong)) from error

    def fields(self, keys: Keys, first: int) -> dict[str, Any]:
        """From `key=value` words. A key that is left out is zero."""
        values, seen = {name: 0 for name, _ in keys.values()}, set()
        for index, word in enumerate(self.words[first:], first):
            key, _, value = word.partition("=")
            if key not in keys or key in seen:
                raise self.error(f"expected each of {'=, '.join(keys)}= at most once", index)
            name, bits = keys[key]
            values[name] = self.integer(index, bits, value)
            seen.add(key)
        return values


def spell_fields(keys: Keys, row: object) -> str:
    values = {key: getattr(row, name) for key, (name, _) in keys.items()}
    numbers = {key: int.from_bytes(v, "little") if isinstance(v, bytes) else v for key, v in values.items()}
    return " ".join(f"{key}={number:#x}" for key, number in numbers.items() if number)


def spell_name(name: str) -> str:
    return '"' + quote(name, safe="$@") + '"'


def spell_remark(text: str) -> str:
    """Words from a file, as one line that cannot end a string."""
    return ascii(text)[1:-1].replace('"', "'").replace("\\", "%")


def spell_data(data: bytes) -> Iterator[str]:
    zeros = 0
    for start in range(0, len(data), _BYTES_A_LINE):
        row = data[start : start + _BYTES_A_LINE]
        if not any(row):
            zeros += len(row)
            continue
        if zeros:
            yield f"    .zero {zeros}"
        zeros = 0
        yield "    .bytes " + row.hex(" ", -4)
    if zeros:
        yield f"    .zero {zeros}"


def checksum(code: bytes | memoryview, registers: int | None, barriers: int | None) -> int:
    """Tells whether a function was edited. A count of None is `auto`."""
    counts = (0xFFFF if count is None else count for count in (registers, barriers))
    return zlib.crc32(b"".join(count.to_bytes(2, "little") for count in counts), zlib.crc32(code))
