"""Where results go: standard output, or a file that is written whole or not at all."""

import os
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from warpglass.containers.files import identity
from warpglass.errors import Error


def _existing(path: str, inputs: Collection[tuple[int, int]]) -> os.stat_result | None:
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        return None
    if stat.S_ISREG(status.st_mode) and identity(status) in inputs:
        raise Error(f"{path}: is an input, and will not be overwritten")
    return status


@contextmanager
def whole_file(path: str, inputs: Collection[tuple[int, int]] = ()) -> Iterator[BinaryIO]:
    """A file that replaces `path` if the block ends well. A link there is replaced, not followed."""
    status = _existing(path, inputs)
    draft = Path(path).parent / f".warpglass-{os.urandom(6).hex()}"
    try:
        with draft.open("xb") as file:
            yield file
        if status and stat.S_ISREG(status.st_mode):
            draft.chmod(stat.S_IMODE(status.st_mode))
        draft.replace(path)
    except OSError as error:
        if error.filename not in (str(draft), None) or isinstance(error, BrokenPipeError):
            raise
        raise Error(f"{path}: cannot be written: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def open_output(path: str | None, inputs: Collection[tuple[int, int]] = ()) -> Iterator[BinaryIO]:
    """What `-o` names; standard output for None or "-". `inputs` are the identities of files to spare."""
    if path is None or path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        return
    status = _existing(path, inputs)
    if status and not stat.S_ISREG(status.st_mode):
        with Path(path).open("wb") as device:
            yield device
    else:
        with whole_file(os.path.realpath(path) if Path(path).is_symlink() else path) as file:
            yield file
