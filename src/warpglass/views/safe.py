"""Keeps text from a file as mere text, on a terminal and in a path."""

import re

_FILE_NAME_BYTES = 200
_NOT_IN_FILE_NAMES = re.compile(r'[/\\:*?"<>|]|^[.-]')


def printable(text: str) -> str:
    """One line, with control, direction and other unprintable characters written as escapes such as \\x1b."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def file_name(text: str) -> str:
    """One harmless part of a path. A name too long for a file system loses its front."""
    name = "".join(c if c.isprintable() else "_" for c in text)
    name = name.encode()[-_FILE_NAME_BYTES:].decode(errors="ignore")
    return _NOT_IN_FILE_NAMES.sub("_", name) or "_"
