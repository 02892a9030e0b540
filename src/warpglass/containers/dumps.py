"""Words of 32 bits as people save and paste them: binary, hex dumps, C arrays and logs."""

import io
import json
import re
import struct
from collections.abc import Callable, Iterable, Iterator

from warpglass.errors import Error

_HEAD_BYTES, CHUNK_BYTES = 1 << 12, 1 << 16
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f\xff]")
_WORD = r"(?:0x[0-9a-f]{1,8}|[0-9a-f]{8})u?(?![\w.:])"
_RUN = rf"(?P<run>{_WORD}(?:[\s,]++{_WORD})*+)"
_PLAIN = re.compile(rf"{_RUN}[\s,]*+")
_QUOTING = re.compile(r"^[\s>`{]*+")
_PLACE = r"(?:0x)?[0-9a-f]{3,16}+(?: <[^<>]*+>)?:"
_BYTES = re.compile(
    rf"(?:{_PLACE} +(?P<pairs>[0-9a-f]{{4}}(?: [0-9a-f]{{4}})*+(?: [0-9a-f]{{2}})?)"  # xxd
    rf"|(?:{_PLACE}|[0-9a-f]{{6,8}})? *+(?P<single>[0-9a-f]{{2}}(?: {{1,2}}[0-9a-f]{{2}}\b){{3,}}+))"
    r"(?:  .*| *)"
)
# Words may start a line, or follow an address of od's, Mesa's HDR[..] or a log's prefix.
_LEADS = (
    re.compile(rf"(?:(?P<od>[0-7]{{7}}|[0-9a-f]{{6}}) ++|hdr\[\w++\] *+= *+|(?:.*? )??{_PLACE}\s++)?{_RUN}"),
    re.compile(rf".*\bnouveau:\s++{_RUN}(?=\s*$)"),
    re.compile(rf".*[:={{]\s*+(?={_WORD}[\s,]++{_WORD}){_RUN}(?=[\s,}};]*$)"),
)
_NEAR_MISS = re.compile(r"[\s,]*+(0x\w*|(?=[a-f]*[0-9])[0-9a-f]{2,}\b)(?!\s*=)")
_NAMED_WORD = re.compile(r"^[\s>]*0x[0-9a-f]{8}\s+\w+ =")
_TWO_WORDS = re.compile(rf"\b{_WORD}[\s,]++{_WORD}")
_MESA_BUFFERS = re.compile(r"\bch\d+: (?:krec|buf|rel|psh) ")
_END_ADDRESS = re.compile(r"[0-7]{7}|[0-9a-f]{6}")
_COMMENT = re.compile(r"/\*.*?\*/|//.*")


def _lines(stream: io.BufferedReader, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(stream, encoding, "replace") as text:
        yield from text


def as_text(stream: io.BufferedReader) -> Iterator[str] | None:
    """Its lines, or None for binary data. Headers of packets and of shaders hold bytes that no text does."""
    head = stream.peek(_HEAD_BYTES)[:_HEAD_BYTES]
    if _CONTROL.search(head) and head[:2] not in (b"\xff\xfe", b"\xfe\xff"):
        return None
    return _lines(stream, json.detect_encoding(head))


def pack(words: Iterable[int]) -> bytes:
    words = list(words)
    return struct.pack(f"<{len(words)}I", *words)


class HexReader:
    """Takes the words from a line at a time, and passes over prose. `doubt` hears of what may be words."""

    def __init__(self, doubt: Callable[[str], None]) -> None:
        self._doubt = doubt
        self._in_braces = self._in_byte_dump = False
        self._is_od: bool | None = None

    def read(self, number: int, line: str) -> bytes:
        line = line.lower().strip()
        if self._in_braces and not _NAMED_WORD.search(line):  # A mailer wrapped envytools' line.
            self._in_braces = "}" not in line and line.endswith("|")
            return b""
        if not (found := _PLAIN.fullmatch(line)):
            line = _QUOTING.sub("", _COMMENT.sub(" ", line).replace("\xa0", " "))
            if line == "*":
                self._doubt(f"line {number}: a * stands for repeated lines; dump again with -v")
            if dump := _BYTES.fullmatch(line):
                self._in_byte_dump = True
                return bytes.fromhex(dump["pairs"] or dump["single"])
            found = next(filter(None, (lead.match(line) for lead in _LEADS)), None)
        elif self._in_byte_dump and len(line) == 8:  # hexdump ends with the address of the end.
            return b""
        if not found:
            near_miss = (
                (start := _NEAR_MISS.match(line)) and len(start[1]) > 3 and not _END_ADDRESS.fullmatch(line)
            )
            if (near_miss and not line.strip("0123456789abcdefx, \t")) or (
                _TWO_WORDS.search(line) and not _MESA_BUFFERS.search(line)
            ):
                self._doubt(
                    f"line {number}: passed over {line[:40]!r}; a word is 8 hex digits, or 0x and up to 8"
                )
            return b""
        rest, is_od = line[found.end() :], bool(found.groupdict().get("od"))
        if self._is_od == (not is_od):
            self._doubt(
                f"line {number}: some lines start with 6 or 7 digits, taken for od's address, and some not"
            )
        self._is_od = is_od
        if (miss := _NEAR_MISS.match(rest)) and not (":" in line and rest.startswith("  ")):
            self._doubt(f"line {number}: {miss[1][:20]!r} is no word of 8 hex digits, and ended the line")
        self._in_braces = "= {" in rest and "}" not in rest
        return pack(int(word.rstrip("u"), 16) for word in found["run"].replace(",", " ").split())


def hex_chunks(lines: Iterable[str], doubt: Callable[[str], None]) -> Iterator[bytes]:
    reader = HexReader(doubt)
    return filter(None, (reader.read(number, line) for number, line in enumerate(lines, 1)))


def binary_chunks(stream: io.BufferedReader) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK_BYTES), b"")


def read_words(stream: io.BufferedReader, most_bytes: int, doubt: Callable[[str], None]) -> bytes:
    """The start of a binary or of pasted words: all of it, or more than `most_bytes`."""
    text, data = as_text(stream), bytearray()
    for chunk in binary_chunks(stream) if text is None else hex_chunks(text, doubt):
        data += chunk
        if len(data) > most_bytes:
            break
    if not data:
        raise Error("holds no words; a word is 8 hex digits, or 0x and up to 8")
    return bytes(data)
