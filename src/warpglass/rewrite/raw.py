"""Bare instruction lines to words. A listing from cuobjdump or nvdisasm will do; its hex is not read."""

import re
from collections.abc import Iterator

from warpglass.gpus.archs import Arch, parse_arch
from warpglass.isa import tablefile
from warpglass.isa.instruction import WORD_BYTES
from warpglass.rewrite.code import Assembly, adopt_origins
from warpglass.rewrite.moves import Move
from warpglass.rewrite.references import Places
from warpglass.rewrite.source import NAME, Code, Source, collector_paused, split_lines, without_comments

_ARCH = re.compile(r"(?:code\s+for|\.target|\.arch|arch\s*=)\s+(sm_[0-9]{2,3}[af]?)\b", re.IGNORECASE)
_FUNCTION = re.compile(r"function\s*:\s*\S|\.section\s+(\S)(text\b)?", re.IGNORECASE)
_FURNITURE = re.compile(
    r"#|```|[-=.]{4,}$|fatbin \w+ code:$|compressed$|has debug info$|member \S+:$"
    r"|(?:code\s+version|host|compile_size|producer|identifier|ptxasoptions)\s*="
    r"|\.(?:align|elftype|global|headerflags|other|sectionflags|sectioninfo|size|type|weak)\b",
    re.IGNORECASE,
)
_LABELS = re.compile(rf"^(?:\s*{NAME}\s*:)+")
_OPERANDS = re.compile(r"[;@\[]|/\*|\b(?:u?[rp](?:[0-9]+|z)|0x[0-9a-f]+)\b", re.IGNORECASE)


def _is_title(text: str) -> bool:
    """Several words that do not look like an instruction. "Call this twice" is a title; "bra top" is not."""
    words = _LABELS.sub("", text).split()
    if len(text.split()) < 2 or not words or _OPERANDS.search(text):
        return False
    opcode = words[0].split(".")[0]
    return (opcode.upper() if len(words) <= 2 or "," in words[1] else opcode) not in tablefile.opcodes()


def _functions(source: Source, text: str, arch: Arch) -> Iterator[Code]:
    code, started, in_data = Code(), False, False
    lines, number = split_lines(text), 0
    while (number := number if in_data else code.add_plain(lines, number)) < len(lines):
        line, number = without_comments(lines[number]), number + 1
        bare = line.lstrip()
        if named := _ARCH.match(bare):
            if parse_arch(named[1]).sm != arch.sm:
                raise source.error(
                    number, line.index(named[1]) + 1, f"this is code for {named[1]}, not for {arch}"
                )
        elif heading := _FUNCTION.match(bare):
            yield code
            code, started, in_data = Code(), started or bool(code.lines), bool(heading[1] and not heading[2])
        elif bare and not in_data and not _FURNITURE.match(bare):
            if bare.lower().startswith(".warpglass"):
                raise source.error(number, 1, "this is the text of a whole cubin, not bare lines")
            if started or code.lines or not _is_title(bare):
                code.add(source, number, line, code.add_labels(source, number, line))
    yield code


@collector_paused()
def assemble_raw(
    source: Source, text: str, arch: Arch, *, address: int | None = None, keep_control: bool = False
) -> bytes:
    """Each function of a listing starts at `address`, or else at the first address that it shows, or at 0."""
    pieces = []
    for code in _functions(source, text, arch):
        if code.lines:
            first = min((line.origin for line in code.lines if line.origin is not None), default=0)
            origins = adopt_origins(code.lines, first, None)
            move = Move(origins, len(origins) * WORD_BYTES, {})
            places = Places(code.labels, move, first if address is None else address)
            assembly = Assembly(source, arch, code.lines, places, loose=True)
            assembly.check_registers()
            assembly.check_targets()
            assembly.make_safe({}, seams=set() if keep_control else move.seams(first))
            pieces.append(assembly.code)
    if not pieces:
        raise source.error(1, 1, "there are no instructions")
    return b"".join(pieces)
