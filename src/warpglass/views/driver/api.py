"""`warpglass.push` and `warpglass.header`: what the commands print with --json, as Python values."""

import warnings
from collections.abc import Iterator
from typing import Any

from warpglass.driver import sources
from warpglass.driver.classes import Classes
from warpglass.driver.families import find_family
from warpglass.gpus.archs import parse_arch
from warpglass.views.driver.records import packet_record


def push(source: sources.Input, family: str) -> Iterator[dict[str, Any]]:
    """The packets of a push buffer, which is a path or bytes. Damage is marked in them, and warned of."""
    classes = Classes()
    chosen = find_family(family, classes.names)

    def warn(message: str) -> None:
        warnings.warn(f"{sources.name_of(source)}: {message}", stacklevel=2)

    def records() -> Iterator[dict[str, Any]]:
        with sources.opened(source) as stream:
            yield from map(packet_record, sources.push_steps(stream, chosen, classes, warn, lambda _: None))

    return records()


def header(source: sources.Input, *, arch: str | None = None) -> dict[str, Any]:
    """The shader program header at the start of a path or of bytes. `arch` tells its size."""
    with sources.opened(source) as stream:
        return sources.read_header(stream, None if arch is None else parse_arch(arch)).record()
