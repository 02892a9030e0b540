"""Words of 32 bits from a file that may be binary or text."""

import io
import json
import re
import struct
from collections.abc import Iterable, Iterator

from warpglass.containers.hexlines import NO_WORDS, hex_chunks
from warpglass.errors import Error

_HEAD_BYTES, CHUNK_BYTES = 1 << 12, 1 << 16
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f\xff]")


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


def binary_chunks(stream: io.BufferedReader) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK_BYTES), b"")


def read_words(stream: io.BufferedReader, most_bytes: int) -> bytes:
    """The start of a binary or of pasted words: all of it, or more than `most_bytes`."""
    text, data = as_text(stream), bytearray()
    for chunk in binary_chunks(stream) if text is None else hex_chunks(text):
        data += chunk
        if len(data) > most_bytes:
            break
    if not data:
        raise Error(NO_WORDS)
    return bytes(data)
