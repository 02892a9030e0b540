"""What the three layouts share: a cubin's printable names, and its instructions with symbols in place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from warpglass.containers import elf
from warpglass.containers.cubin import Cubin, Function
from warpglass.containers.elf import Symbol
from warpglass.errors import Error
from warpglass.gpus.archs import Arch
from warpglass.isa.instruction import WORD_BYTES
from warpglass.isa.layout import Code, Guard, Layout, Mnemonic, Operands, render
from warpglass.program import relocations
from warpglass.program.attribute_layouts import annotations
from warpglass.program.labels import Labels
from warpglass.program.lines import Lines, Location
from warpglass.views.nvdisasm.directives import Directive, declaration
from warpglass.views.safe import printable

_TEXT_ONLY = Layout(Guard(), Mnemonic(), Operands(), "\n")
UNKNOWN = ".unknown"
"""How the text of a word that we cannot decode starts."""


def texts(code: Code, arch: Arch) -> list[str]:
    """The text of each instruction, from its guard to its semicolon."""
    chunks: list[bytes] = []
    render([code], arch, _TEXT_ONLY, chunks.append)
    return b"".join(chunks).decode().split("\n")[:-1]


def _choose(cubin: Cubin, symbols: Iterable[int]) -> list[Function]:
    sections = set()
    for number in symbols:
        if number >= len(cubin.symbols) or not cubin.symbols[number].section:
            held = ", ".join(f"{f.symbol.number} ({f.name})" for f in cubin.functions[:8]) or "none"
            more = ", ..." * (len(cubin.functions) > 8)
            raise Error(f"no defined symbol has index {number}; those of its functions are {held}{more}")
        sections.add(cubin.symbols[number].section)
    return [function for function in cubin.functions if function.section.number in sections]


class Disassembly:
    """A cubin, with only the code sections that hold one of `symbols` if any are given."""

    def __init__(
        self, cubin: Cubin, symbols: Iterable[int] = (), dataflow: bool = True, data: bool = True
    ) -> None:
        self.cubin = cubin
        self.functions = _choose(cubin, symbols) if symbols else cubin.functions
        self.dataflow = dataflow
        self.labels = Labels(cubin, self.functions, self.name, data=data)

    @cached_property
    def _names(self) -> list[str]:
        """Symbols may share a name. Those after the first get `__0`, `__1` and so on."""
        seen: Counter[str] = Counter()
        names = []
        for symbol in self.cubin.symbols:
            repeats = seen[symbol.name] if symbol.name else 0
            seen[symbol.name] += 1
            names.append(printable(f"{symbol.name}__{repeats - 1}" if repeats else symbol.name))
        return names

    def name(self, symbol: Symbol) -> str:
        return self._names[symbol.number]

    def section_label(self, section: elf.Section) -> str | None:
        symbols = self.cubin.symbols_in(section)
        return next((self.name(symbol) for symbol in symbols if symbol.type == elf.STT_SECTION), None)

    def heads(self, function: Function, spell: Callable[[list[Directive]], str]) -> dict[int, str]:
        """By address, the lines that declare and name it. Of two symbols there, the later prints first."""
        names = self.labels.names(function)
        lines: dict[int, str] = defaultdict(str)
        for symbol in reversed(self.cubin.symbols_in(function.section)):
            name, end = self.name(symbol), names.get(symbol.value + symbol.size)
            if symbol.type != elf.STT_SECTION:
                size = f"({end} - {name})" if end else hex(symbol.size)
                lines[symbol.value] += spell(declaration(symbol, name, size if symbol.size else None))
            lines[symbol.value] += f"{name}:\n"
        return {address: f"{name}:\n" for address, name in names.items()} | lines

    def code(self, function: Function) -> Code:
        """A function with labels and symbols in its operands."""
        labels = self.labels
        names = labels.names(function)
        operands = {to: f"`({names[to]})" for to in labels.targets(function).values() if to in names}
        replace = relocations.relocated(self.cubin, function, labels.past, self.name)
        for address in self.labels.symbolic_tables(function):
            word = function.code[address : address + WORD_BYTES]
            if len(word) == WORD_BYTES:
                (text,) = texts(Code(word, address), self.cubin.arch)
                start = f"`((({self.section_label(function.section)} - .) - {WORD_BYTES:#x}))"
                replace[address] = text.replace(hex(-address - WORD_BYTES), start)
        return Code(function.code, labels=operands, replace=replace)

    def line_changes(self, lines: Lines | None) -> Iterator[dict[int, Location]]:
        """For each function, by address, the source line where it is not that of the instruction before."""
        last = None
        for function in self.functions:
            changes, size = {}, len(function.code)
            for address, location in sorted(lines.of(function).items()) if lines else ():
                if 0 <= address < size and location[:2] != last:
                    changes[address], last = location, location[:2]
            yield changes

    def notes(self, function: Function) -> Mapping[int, str]:
        """By address, what stands between `(*"` and `"*)` after an instruction."""
        notes = {}
        if self.dataflow:
            notes = {at: printable(text) for at, text in annotations(self.cubin.attributes(function)).items()}
            names = self.labels.names(function)
            for address, table in self.labels.jump_tables(function).items():
                notes[address] = "BRANCH_TARGETS " + ",".join(
                    names.get(to, hex(to)) for to in dict.fromkeys(table)
                )
        for relocation in self.cubin.relocations(function.section):
            if relocation.type == relocations.YIELD_OPCODE:
                notes[relocation.offset] = f"RELOCATOR OPCODE,YIELD,{relocation.addend or 0}"
        return {at: note for at, note in notes.items() if not at % WORD_BYTES and at < len(function.code)}
