"""Our recorded cubins and their editable texts."""

from functools import cache
from pathlib import Path

import debug_edits
import padded_builds

import warpglass
from warpglass.containers.cubin import Cubin
from warpglass.rewrite.editable.writer import editable

EXAMPLES = Path(warpglass.__file__).parent / "example"


@cache
def cubins():
    return {
        **{path.stem: path.read_bytes() for path in sorted(EXAMPLES.glob("*.cubin"))},
        **{name: first for name, (first, _) in padded_builds.recorded().items()},
        **debug_edits.cubins(),
    }


@cache
def text(name):
    return editable(Cubin(cubins()[name])).text


def changed(name, old, new):
    """The text, with the one place that has `old` changed."""
    assert text(name).count(old) == 1
    return text(name).replace(old, new)


def line_with(name, part):
    """The first whole line that holds `part`, with its end."""
    return next(line for line in text(name).splitlines(True) if part in line)
