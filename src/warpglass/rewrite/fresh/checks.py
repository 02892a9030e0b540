"""Mistakes that would assemble, and then give a wrong answer or a fault on the GPU."""

from collections.abc import Iterator

from warpglass.isa import roles
from warpglass.isa.decoding import targets
from warpglass.isa.instruction import WORD_BYTES
from warpglass.program.flow import build_blocks, reachable, transfer
from warpglass.rewrite.code import Assembly, words_to_bytes
from warpglass.rewrite.fresh.allocation import USABLE_REGISTERS, Register, alignment
from warpglass.rewrite.fresh.names import LAUNCH_CONSTANTS, Names, Swap
from warpglass.rewrite.fresh.parsing import PARAM, KernelText
from warpglass.rewrite.source import Line, Source

_CONSTANT_LOADS = ("LDC", "ULDC", "LDCU")
_LOAD_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}


def check_text(source: Source, kernel: KernelText) -> None:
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


def _uses(assembly: Assembly, names: Names) -> Iterator[tuple[Line, roles.Use, Swap | None]]:
    """Each register in the text, with its name if it has one."""
    for line, instruction in zip(assembly.lines, assembly.instructions, strict=True):
        uses = roles.uses(instruction, assembly.arch)
        if uses is None:
            raise names.blame(line, f"the registers that this {instruction.opcode} touches are not known")
        named = list(names.swaps(line))
        for use in uses:
            if use.operand is None and use.file not in ("P", "UP"):
                continue
            is_set = use.operand is not None and instruction.operands[use.operand] in ("PR", "UPR")
            swap = None if is_set else next((s for s in named if s.value == (use.file, use.number)), None)
            if swap:
                named.remove(swap)
            yield line, use, swap


def check_widths(assembly: Assembly, names: Names, kernel: KernelText) -> set[Register]:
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


def check_parameter_loads(assembly: Assembly, names: Names, kernel: KernelText) -> None:
    """A load by name must be aligned, and must stay within the parameter."""
    for line, instruction in zip(assembly.lines, assembly.instructions, strict=True):
        for swap in names.swaps(line) if instruction.opcode in _CONSTANT_LOADS else ():
            declared = kernel.declarations.get(swap.name)
            if swap.value and declared and declared.space == PARAM:
                size = next((_LOAD_BYTES[m] for m in instruction.modifiers if m in _LOAD_BYTES), 4)
                left = names.numbers[swap.name] + declared.size_bytes - swap.value.number
                cause = f"this {instruction.opcode} reads {size} bytes"
                if size > left:
                    raise names.blame_name(line, swap, f"{cause}, and {{}} has {left}")
                if swap.value.number % size:
                    raise names.blame_name(line, swap, f"{cause}, and {{}} is not aligned to {size}")


def check_flow(assembly: Assembly) -> None:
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
