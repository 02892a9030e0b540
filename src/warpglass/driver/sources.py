"""Opens what a user names as a push buffer or a header. The API and the commands share this."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from warpglass.containers import dumps
from warpglass.containers.shaders import HEADER_SIZES, header_bytes
from warpglass.driver import headers, packets, push_text
from warpglass.driver.channel import Bindings, Channel, Step
from warpglass.driver.classes import Classes
from warpglass.driver.families import Family
from warpglass.errors import Error
from warpglass.gpus.archs import Arch

Input = str | os.PathLike[str] | bytes | bytearray | memoryview
Report = Callable[[str], None]


def name_of(source: Input | None) -> str:
    if source is None:
        return "<stdin>"
    return "<bytes>" if isinstance(source, bytes | bytearray | memoryview) else os.fspath(source)


def _open(source: Input | None) -> io.BufferedReader:
    if isinstance(source, bytes | bytearray | memoryview):
        return cast(io.BufferedReader, io.BufferedReader(io.BytesIO(source)))
    if source is None and sys.stdin is None:
        raise Error("is closed")
    try:
        return open(sys.stdin.fileno() if source is None else source, "rb", closefd=source is not None)
    except OSError as error:
        raise Error(error.strerror or str(error)) from error


@contextmanager
def opened(source: Input | None) -> Iterator[io.BufferedReader]:
    """Standard input for None. An `Error` in the block gets the file's name in front."""
    try:
        with _open(source) as stream:
            if not stream.peek(1):
                raise Error("is empty")
            yield stream
    except Error as error:
        raise Error(f"{name_of(source)}: {error}") from error


def push_steps(
    stream: io.BufferedReader, family: Family, classes: Classes, complain: Report, warn: Report
) -> Iterator[Step]:
    if (text := dumps.as_text(stream)) is None:
        chunks: Iterator[bytes | packets.Logged] = dumps.binary_chunks(stream)
    else:
        chunks = push_text.read_text(text, Bindings(family, classes), complain, warn, strict=False)
    return Channel(family, classes, complain, warn).steps(packets.read_packets(chunks, family.is_tesla))


def read_header(stream: io.BufferedReader, arch: Arch | None) -> headers.ShaderHeader:
    data = dumps.read_words(stream, max(HEADER_SIZES[3]))
    headers.layout(int.from_bytes(data[:4], "little") >> 5 & 31, data[0] & 31)
    return headers.ShaderHeader(data[: header_bytes(data, arch)])
