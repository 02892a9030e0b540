"""Kernels written from nothing: a short header and instruction lines in, a whole cubin out."""

from warpglass.gpus.archs import Arch
from warpglass.rewrite.fresh.cubins import write_cubin
from warpglass.rewrite.fresh.kernels import build
from warpglass.rewrite.fresh.parsing import parse
from warpglass.rewrite.source import Source


def build_kernels(source: Source, lines: list[str], arch: Arch | None) -> bytes:
    """`lines` are the text's, from `split_lines`; `arch` is what `--arch` gave."""
    arch, kernels = parse(source, lines, arch)
    return write_cubin(arch, [build(source, kernel, arch) for kernel in kernels])
