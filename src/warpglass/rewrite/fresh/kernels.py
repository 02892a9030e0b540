"""One kernel's text to its finished code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from warpglass.gpus.archs import Arch
from warpglass.isa import roles
from warpglass.isa.decoding import targets
from warpglass.isa.encoder import encoder
from warpglass.isa.encoder.matching import squeeze
from warpglass.isa.instruction import WORD_BYTES
from warpglass.program.flow import build_blocks, reachable, transfer
from warpglass.rewrite.code import Assembly, adopt_origins, words_to_bytes
from warpglass.rewrite.fresh.allocation import USABLE_REGISTERS, Register, alignment, allocate
from warpglass.rewrite.fresh.conventions import CONVENTIONS
from warpglass.rewrite.fresh.memory import Memory, lay_out
from warpglass.rewrite.fresh.names import LAUNCH_CONSTANTS, Names, Swap
from warpglass.rewrite.fresh.needs import Needs, needs_of, refuse_unsupported
from warpglass.rewrite.fresh.parsing import KernelText
from warpglass.rewrite.moves import Move
from warpglass.rewrite.prefixes import CONTROL_MASK, parse_control
from warpglass.rewrite.references import Places
from warpglass.rewrite.registers import SPARE_REGISTERS
from warpglass.rewrite.source import Code, Line, Source

CODE_ALIGNMENT = 128
_LEAST_REGISTERS = 2  # R1, the stack pointer, counts even where nothing sets it.
_NUMBERED = re.compile(r"(?<![\w.])(U?[RP])([0-9]{1,3})\b", re.IGNORECASE)
_PADDING_CONTROL = "...... 0y"


class Built(NamedTuple):
    name: str
    code: bytes
    registers: int
    memory: Memory
    needs: Needs


def _check_text(source: Source, kernel: KernelText) -> None:
    if not kernel.code.lines:
        raise source.error(
            kernel.number, kernel.column, f"{kernel.name} has no instructions; it needs an EXIT"
        )
    built_in = {name.lower().partition(".")[0] for name in LAUNCH_CONSTANTS}
    for name, declared in kernel.declarations.items():
        if name in kernel.code.labels or name in built_in:
            what = "a launch constant" if name in built_in else "a label"
            cause = f"{declared.name} is also {what}; nearest: _{declared.name}"
            raise source.error(declared.number, declared.column, cause)
    for line in kernel.code.lines:
        if line.text.lower().startswith(".unknown"):
            raise source.blame(line, "an unknown word is not supported in a kernel written from nothing")


def _spelt_numbers(kernel: KernelText) -> set[Register]:
    """The registers that the text numbers, without the others of their pairs and quads."""
    taken = set()
    for line in kernel.code.lines:
        taken |= {(file.upper(), int(number)) for file, number in _NUMBERED.findall(line.text)}
        for file, number in _NUMBERED.findall(line.hidden or ""):
            taken |= {(file.upper(), int(number)), (file.upper(), int(number) + 1)}
    return taken


def _prologue(source: Source, kernel: KernelText, arch: Arch) -> list[int]:
    """Nothing for a text that brings its own, as a copy of a listing does."""
    code = Code()
    for text in CONVENTIONS[arch.sm].prologue:
        code.add(source, kernel.number, text)
    if not code.lines or squeeze(code.lines[0].text) == squeeze(kernel.code.lines[0].text):
        return []
    places = Places({}, Move([None] * len(code.lines), 0, {}))
    return Assembly(source, arch, code.lines, places, loose=True).words


def _places(code: Code, base: int) -> Places:
    """A numeric target counts from the first line, or by the addresses in comments if there are any."""
    size = len(code.lines) * WORD_BYTES
    first = min((line.origin for line in code.lines if line.origin is not None), default=None)
    origins = range(0, size, WORD_BYTES) if first is None else adopt_origins(code.lines, first, None)
    return Places(code.labels, Move(origins, size, {}), base)


def _uses(assembly: Assembly, names: Names) -> Iterator[tuple[Line, roles.Use, Swap | None]]:
    """Each register in the text, with its name if it has one."""
    for line, instruction in zip(assembly.lines, assembly.instructions, strict=True):
        uses = roles.uses(instruction, assembly.arch)
        if uses is None:
            raise names.blame(line, f"the registers that this {instruction.opcode} touches are not known")
        named = [swap for swap in names.swaps(line) if swap.register]
        for use in uses:
            if use.operand is None and use.file not in ("P", "UP"):
                continue
            is_set = use.operand is not None and instruction.operands[use.operand] in ("PR", "UPR")
            swap = None if is_set else next((s for s in named if s.register == (use.file, use.number)), None)
            if swap:
                named.remove(swap)
            yield line, use, swap


def _check_widths(assembly: Assembly, names: Names, kernel: KernelText) -> set[Register]:
    """No operand may reach past its name. Returns all that the numbered ones cover."""
    covered = set()
    for line, use, swap in _uses(assembly, names):
        if swap is None:
            covered |= {(use.file, use.number + k) for k in range(use.width)}
            if use.file == "R" and use.number + use.width > USABLE_REGISTERS:
                at = max(line.text.upper().find(f"R{use.number}"), 0)
                raise names.blame(line, f"a kernel has the registers R0 to R{USABLE_REGISTERS - 1}", at)
            continue
        declared, step = kernel.declarations[swap.name], alignment(use.file, use.width)
        element, length = use.number - names.numbers[swap.name], declared.length or 0
        cause = f"{{}} must start {use.width} registers here"
        if use.width > length:
            cause += f", and {declared.name} has {length}; declare it as {declared.name}[{use.width}]"
            raise names.blame_name(line, swap, cause)
        if element % step or element + use.width > length:
            cause += f", at a multiple of {step}" if element % step else f", and {declared.name} has {length}"
            better = min(element, length - use.width) // step * step
            raise names.blame_name(line, swap, f"{cause}; nearest: {declared.name}[{better}]")
    return covered


def _check_flow(assembly: Assembly) -> None:
    lines, instructions, source = assembly.lines, assembly.instructions, assembly.source
    for index, relocated in assembly.relocated.items():
        at = max(lines[index].text.rfind(relocated.operand.symbol), 0)
        raise source.blame(lines[index], assembly.no_label(relocated.operand.symbol), at)
    base, end = assembly.places.base, instructions[-1].address + WORD_BYTES
    for address, target in targets(words_to_bytes(assembly.words), assembly.arch, base).items():
        if target not in range(base, end, WORD_BYTES):
            where = "past the last instruction; put an EXIT there" if target == end else "at no instruction"
            raise source.blame(lines[(address - base) // WORD_BYTES], f"its target is {where}")
    leaving = transfer(instructions[-1])
    goes_on = leaving.conditional if leaving else not str(instructions[-1]).startswith("BPT.TRAP")
    if goes_on and reachable(build_blocks(instructions), [base])[-1].stop == end:
        raise source.blame(lines[-1], "the code can run off its end here; add EXIT after it")


def _padded(prologue: list[int], assembly: Assembly) -> bytes:
    """ptxas ends code with a branch to itself and NOPs. A text that has them keeps its own."""
    words, instructions, encode = (
        prologue + assembly.words,
        assembly.instructions,
        encoder(assembly.arch).encode,
    )

    def add(text: str) -> None:
        word = encode(text, len(words) * WORD_BYTES)
        assert word is not None
        words.append(word & ~CONTROL_MASK | parse_control(_PADDING_CONTROL))

    last = next(i for i in reversed(instructions) if i.opcode != "NOP")
    end = last.address // WORD_BYTES + 1
    if str(last).rstrip(" ;") != f"BRA {last.address:#x}":
        add(f"BRA {len(words) * WORD_BYTES:#x}")
        end = len(words)
    least = end + CONVENTIONS[assembly.arch.sm].least_padding
    while len(words) < least or len(words) * WORD_BYTES % CODE_ALIGNMENT:
        add("NOP")
    return words_to_bytes(words)


def build(source: Source, kernel: KernelText, arch: Arch) -> Built:
    _check_text(source, kernel)
    memory, prologue = lay_out(source, kernel, arch), _prologue(source, kernel, arch)
    places, taken = _places(kernel.code, len(prologue) * WORD_BYTES), _spelt_numbers(kernel)

    def assemble(numbers: dict[str, int]) -> tuple[Assembly, Names]:
        names = Names(source, kernel, arch, memory.addresses | numbers)
        return Assembly(names, arch, names.lines, places, loose=False), names

    numbers = allocate(source, kernel, taken)
    assembly, names = assemble(numbers)
    refuse_unsupported(assembly, memory)
    # Only now is it known how wide the numbered operands are.
    if (clear := allocate(source, kernel, taken | _check_widths(assembly, names, kernel))) != numbers:
        assembly, names = assemble(clear)
    registers = max(assembly.check_registers(), _LEAST_REGISTERS) + SPARE_REGISTERS
    _check_flow(assembly)
    assembly.make_safe({}, places.move.seams(min(places.move.copies)))
    source.warnings += names.warnings
    return Built(kernel.name, _padded(prologue, assembly), registers, memory, needs_of(assembly))
