"""The bytes of files, folders and streams, mapped where they are large."""

import mmap
import os
import stat
from collections.abc import Callable, Iterator
from typing import IO

from warpglass.containers import limits

# Smaller files are copied: a mapping keeps a descriptor open, and a folder may hold thousands of files.
_MAP_FROM_BYTES = 8 << 20


def read_file(file: IO[bytes]) -> memoryview:
    """All that is left of an open file, pipe or device."""
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and status.st_size >= _MAP_FROM_BYTES:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[file.tell() :]
    return read_stream(file)


def read_stream(stream: IO[bytes], on_chunk: Callable[[], None] = lambda: None) -> memoryview:
    """A long stream goes to a temporary file, so that it takes no more memory than a file would."""
    chunk = stream.read(_MAP_FROM_BYTES)
    if len(chunk) < _MAP_FROM_BYTES:
        return memoryview(chunk)
    import tempfile

    with tempfile.TemporaryFile() as spool:
        while chunk:
            spool.write(chunk)
            on_chunk()
            limits.check_size("reading it", spool.tell(), limits.ARCHIVE_BYTES)
            chunk = stream.read(_MAP_FROM_BYTES)
        spool.seek(0)
        return read_file(spool)


def identity(status: os.stat_result) -> tuple[int, int]:
    """Equal for two names of one file."""
    return status.st_dev, status.st_ino


def walk_folder(folder: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
    """Its regular files in order of name. Links to folders are not followed, and linked files come last."""
    links = []
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders.sort()
        for name in sorted(names):
            path = os.path.join(parent, name)  # noqa: PTH118
            if os.path.islink(path):  # noqa: PTH114
                links.append(path)
            elif os.path.isfile(path):  # noqa: PTH113
                yield path
    yield from filter(os.path.isfile, links)
