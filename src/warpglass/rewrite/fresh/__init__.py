"""Kernels written from nothing: a short header and instruction lines in, a whole cubin out."""

from warpglass.gpus.archs import Arch
from warpglass.rewrite.source import Source


def build_kernels(source: Source, lines: list[str], arch: Arch | None) -> bytes:
    """`lines` are the text's, from `split_lines`; `arch` is what `--arch` gave."""
    raise source.error(1, 1, "texts with .kernel cannot be assembled yet")
