"""A whole cubin around finished kernels, with sections, symbols and segments in the order of ptxas 13.5."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from warpglass.containers import elf
from warpglass.containers.cubin import SHT_CUDA_INFO, STO_CUDA_ENTRY
from warpglass.containers.drafts import (
    HEADER_ROW,
    SEGMENT_ROW,
    Draft,
    FileHeader,
    SectionDraft,
    Segment,
    put_together,
)
from warpglass.gpus.archs import Arch
from warpglass.rewrite.fresh import records
from warpglass.rewrite.fresh.conventions import CONVENTIONS
from warpglass.rewrite.fresh.kernels import CODE_ALIGNMENT, Built

_OS_ABI, _ABI, _ET_EXEC = 0x41, 8, 2
_FLAGS = 0x6000004  # The low byte is 0x02 where there is a second copy of the code, which we never write.
_SHT_STRTAB, _SHT_CALL_GRAPH, _SHT_ACTIONS, _SHT_COMPAT = 3, 0x70000001, 0x7000000B, 0x70000086
_SHF_WRITE, _SHF_INFO_LINK, _SHF_CUDA_NOTE, _SHF_TOOL_NOTE = 1, 0x40, 0x1000000, 0x2000000
_STV_INTERNAL, _STO_RESERVED_SHARED = 1, 0xA0
_R_CUDA_64 = 2
_PT_LOAD, _PT_PHDR = 1, 6
_READ, _READ_EXECUTE, _READ_WRITE = 4, 5, 6
_TABLE_ALIGNMENT = 8

_TEXT, _INFO, _BANK, _SHARED = ".text.", ".nv.info.", ".nv.constant0.", ".nv.shared."
_SYMBOLS, _FRAMES, _RESERVED = ".symtab", ".debug_frame", ".nv.shared.reserved.0"
_TOOL_NOTE, _CUDA_NOTE, _COMPAT = ".note.nv.tkinfo", ".note.nv.cuinfo", ".nv.compat"
_CALL_GRAPH, _ACTIONS = ".nv.callgraph", ".nv.rel.action"


class _Symbol(NamedTuple):
    name: str
    section: str = ""
    type: int = 0
    binding: int = elf.STB_LOCAL
    other: int = 0
    value: int = 0
    size: int = 0


def _of_sections(names: Iterable[str]) -> list[_Symbol]:
    return [_Symbol(name, name, elf.STT_SECTION) for name in names]


def _strings(names: Iterable[str]) -> tuple[bytes, dict[str, int]]:
    data, offsets = bytearray(), {}
    for name in dict.fromkeys(("", *names)):
        offsets[name] = len(data)
        data += name.encode() + b"\0"
    return bytes(data), offsets


class _Writer:
    def __init__(self, arch: Arch, kernels: Sequence[Built]) -> None:
        self.arch, self.kernels, self.conventions = arch, kernels, CONVENTIONS[arch.sm]
        self.late = self.conventions.since_hopper
        self.sharing = [kernel for kernel in kernels if kernel.memory.shared]
        self.frame_relocations = (".rela" if self.late else ".rel") + _FRAMES
        self.number = {name: number for number, name in enumerate(self._section_names())}
        self.symbols = self._late_symbols() if self.late else self._early_symbols()
        self.symbol = {symbol[:2]: number for number, symbol in enumerate(self.symbols)}

    def _each(self, prefix: str) -> list[str]:
        return [prefix + kernel.name for kernel in (self.sharing if prefix == _SHARED else self.kernels)]

    def _section_names(self) -> list[str]:
        names = ["", ".shstrtab", ".strtab", _SYMBOLS, _FRAMES, _TOOL_NOTE, _CUDA_NOTE, ".nv.info"]
        texts, banks, shared = self._each(_TEXT), self._each(_BANK), self._each(_SHARED)
        if not self.late:
            return [
                *names,
                *self._each(_INFO),
                _CALL_GRAPH,
                _ACTIONS,
                self.frame_relocations,
                *banks,
                *texts,
                *shared,
            ]
        shared.insert(1 if self.kernels[0].memory.shared else 0, _RESERVED)
        names += [_COMPAT, *self._each(_INFO), _CALL_GRAPH, *(f".rela.text.{k.name}" for k in self.sharing)]
        return [*names, self.frame_relocations, *texts, *shared, *banks]

    @staticmethod
    def _own_sections(kernel: Built) -> list[str]:
        return [_TEXT + kernel.name, *[_SHARED + kernel.name] * bool(kernel.memory.shared)]

    @staticmethod
    def _entry(kernel: Built) -> _Symbol:
        section = _TEXT + kernel.name
        return _Symbol(
            kernel.name, section, elf.STT_FUNC, elf.STB_GLOBAL, STO_CUDA_ENTRY, 0, len(kernel.code)
        )

    def _early_symbols(self) -> list[_Symbol]:
        own = [name for k in self.kernels for name in (*self._own_sections(k), _BANK + k.name)]
        sections = _of_sections([_TOOL_NOTE, _CUDA_NOTE, *own, _FRAMES, _CALL_GRAPH, _ACTIONS])
        return [_Symbol(""), *sections, *map(self._entry, self.kernels)]

    def _late_symbols(self) -> list[_Symbol]:
        start, variable = self.conventions.reserved_offset, self.conventions.reserved_variable
        reserved = [
            _Symbol(".nv.reservedSmem.offset0", "", elf.STT_OBJECT, elf.STB_WEAK, 0, start, 4),
            _Symbol(
                "__nv_reservedSMEM_offset_0_alias", _RESERVED, 0, elf.STB_WEAK, _STO_RESERVED_SHARED, start
            ),
        ]
        if variable:
            reserved.append(
                _Symbol(variable[0], _RESERVED, elf.STT_OBJECT, elf.STB_WEAK, 0, start, variable[1])
            )
        cap = _Symbol(
            ".nv.reservedSmem.cap", "", elf.STT_OBJECT, elf.STB_WEAK, 0, self.conventions.shared_base, 4
        )
        own, entries = [], []
        for index, kernel in enumerate(self.kernels):
            own += self._own_sections(kernel) + [_RESERVED] * bool(variable and not index)
            entries += [self._entry(kernel), *reserved * (not index)]
            if self.sharing and kernel is self.sharing[0]:
                entries.append(cap if start else _Symbol("", other=_STV_INTERNAL))
        sections = _of_sections([_TOOL_NOTE, _CUDA_NOTE, *own, _FRAMES, _CALL_GRAPH])
        return [_Symbol(""), *sections, *entries, *_of_sections(self._each(_BANK))]

    def _section(
        self,
        kind: int,
        data: bytes,
        alignment: int,
        *,
        flags: int = 0,
        link: str = "",
        of: str = "",
        entry: int = 0,
    ) -> SectionDraft:
        """`of` names the section that this one belongs to."""
        flags |= _SHF_INFO_LINK * bool(of)
        return SectionDraft(
            0, kind, flags, 0, 0, len(data), self.number[link], self.number[of], alignment, entry, data
        )

    def _relocations(self, of: str, rows: bytes) -> SectionDraft:
        kind, row = (elf.SHT_RELA, elf.RELA_ROW) if self.late else (elf.SHT_REL, elf.REL_ROW)
        return self._section(kind, rows, _TABLE_ALIGNMENT, link=_SYMBOLS, of=of, entry=row.size)

    def _shared(self, size: int, alignment: int, of: str = "") -> SectionDraft:
        section = self._section(elf.SHT_NOBITS, b"", alignment, flags=_SHF_WRITE | elf.SHF_ALLOC, of=of)
        section.size, section.data = size, None
        return section

    def _kernel_sections(self, kernel: Built) -> dict[str, SectionDraft]:
        text, bank = _TEXT + kernel.name, _BANK + kernel.name
        flags = elf.SHF_ALLOC | elf.SHF_EXECINSTR
        code = self._section(elf.SHT_PROGBITS, kernel.code, CODE_ALIGNMENT, flags=flags, link=_SYMBOLS)
        code.info = self.symbol[kernel.name, text] | (0 if self.late else kernel.registers << 24)
        attributes = records.kernel_attributes(kernel, self.arch, self.symbol[bank, bank])
        sections = {
            text: code,
            _INFO + kernel.name: self._section(SHT_CUDA_INFO, attributes, 4, link=_SYMBOLS, of=text),
            bank: self._section(
                elf.SHT_PROGBITS, bytes(kernel.memory.bank_bytes), 4, flags=elf.SHF_ALLOC, of=text
            ),
            ".rela" + text: self._relocations(text, b""),
        }
        if kernel.memory.shared:
            sections[_SHARED + kernel.name] = self._shared(*kernel.memory.shared, of=text)
        return sections

    def _symbol_sections(self) -> dict[str, SectionDraft]:
        strings, offsets = _strings(symbol.name for symbol in self.symbols)
        rows = b"".join(
            elf.SYMBOL_ROW.pack(
                offsets[s.name], s.binding << 4 | s.type, s.other, self.number[s.section], s.value, s.size
            )
            for s in self.symbols
        )
        table = self._section(
            elf.SHT_SYMTAB, rows, _TABLE_ALIGNMENT, link=".strtab", entry=elf.SYMBOL_ROW.size
        )
        table.info = 1 + max(n for n, symbol in enumerate(self.symbols) if symbol.binding == elf.STB_LOCAL)
        return {".strtab": self._section(_SHT_STRTAB, strings, 1), _SYMBOLS: table}

    def _file_sections(self) -> dict[str, SectionDraft]:
        arch, section, variable = self.arch, self._section, self.conventions.reserved_variable
        entries = [self.symbol[kernel.name, _TEXT + kernel.name] for kernel in self.kernels]
        frames, places = records.call_frames(self.kernels)
        rows = [
            elf.RELA_ROW.pack(at, _R_CUDA_64, symbol, 0)
            if self.late
            else elf.REL_ROW.pack(at, _R_CUDA_64, symbol)
            for at, symbol in zip(places, entries, strict=True)
        ]
        compat = _COMPAT if self.late else ""
        reserved_bytes = self.conventions.reserved_offset + (variable[1] if variable else 0)
        return {
            "": SectionDraft(),
            _FRAMES: section(elf.SHT_PROGBITS, frames, 1),
            self.frame_relocations: self._relocations(_FRAMES, b"".join(reversed(rows))),
            _TOOL_NOTE: section(elf.SHT_NOTE, records.tool_note(arch), 4, flags=_SHF_TOOL_NOTE),
            _CUDA_NOTE: section(
                elf.SHT_NOTE, records.cuda_note(arch), 4, flags=_SHF_CUDA_NOTE, link=_TOOL_NOTE, of=compat
            ),
            ".nv.info": section(
                SHT_CUDA_INFO, records.file_attributes(self.kernels, entries), 4, link=_SYMBOLS
            ),
            _COMPAT: section(_SHT_COMPAT, records.compat_attributes(self.kernels, arch), 4),
            _CALL_GRAPH: section(_SHT_CALL_GRAPH, records.CALL_GRAPH, 4, link=_SYMBOLS, entry=8),
            _ACTIONS: section(_SHT_ACTIONS, records.RELOCATION_ACTIONS, 8, entry=8),
            _RESERVED: self._shared(reserved_bytes, 16 if variable else 1),
        }

    def sections(self) -> list[SectionDraft]:
        """Those that this arch has, with their offsets."""
        strings, offsets = _strings(self.number)
        made = (
            {".shstrtab": self._section(_SHT_STRTAB, strings, 1)}
            | self._symbol_sections()
            | self._file_sections()
        )
        for kernel in self.kernels:
            made |= self._kernel_sections(kernel)
        end = HEADER_ROW.size
        for name in list(self.number)[1:]:
            section = made[name]
            section.name_offset, section.offset = offsets[name], end + -end % section.alignment
            end = section.offset + len(section.data or b"")
        return [made[name] for name in self.number]


def _load(flags: int, sections: Sequence[SectionDraft]) -> Segment:
    start, memory = sections[0].offset, 0
    for section in sections:
        memory += -memory % section.alignment + section.size
    stored = 0 if sections[-1].data is None else sections[-1].offset + sections[-1].size - start
    return Segment(_PT_LOAD, flags, start, 0, 0, stored, stored or memory, _TABLE_ALIGNMENT)


def _segments(sections: Sequence[SectionDraft], offset: int, late: bool) -> list[Segment]:
    """Before sm_90 the constant banks are loaded with the code."""
    groups: dict[int, list[SectionDraft]] = {}
    for section in sections:
        if section.flags & elf.SHF_ALLOC:
            executable = section.flags & elf.SHF_EXECINSTR or not late
            flags = _READ_WRITE if section.flags & _SHF_WRITE else _READ_EXECUTE if executable else _READ
            groups.setdefault(flags, []).append(section)
    loads = [_load(flags, group) for flags, group in groups.items()]
    size = (len(loads) + 2) * SEGMENT_ROW.size
    table = Segment(_PT_PHDR, _READ if late else _READ_EXECUTE, offset, 0, 0, size, size, _TABLE_ALIGNMENT)
    loaded = table._replace(type=_PT_LOAD)
    return [table, loaded, *loads] if late else [table, *loads, loaded]


def write_cubin(arch: Arch, kernels: Sequence[Built]) -> bytes:
    writer = _Writer(arch, kernels)
    sections = writer.sections()
    end = sections[-1].offset + len(sections[-1].data or b"")
    sections_offset = end + -end % _TABLE_ALIGNMENT
    segments_offset = sections_offset + len(sections) * elf.SECTION_ROW.size
    header = FileHeader(
        os_abi=_OS_ABI,
        abi_version=_ABI,
        type=_ET_EXEC,
        flags=_FLAGS | arch.sm << 8,
        sections_offset=sections_offset,
        segments_offset=segments_offset,
        section_count=len(sections),
    )
    return put_together(Draft(header, sections, _segments(sections, segments_offset, writer.late)))
