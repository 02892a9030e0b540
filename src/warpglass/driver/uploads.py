"""What a push buffer carries inside its methods: macros, launch descriptors and shaders."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from warpglass.containers.dumps import pack
from warpglass.containers.shaders import header_bytes, stage_of
from warpglass.driver import macros, qmd
from warpglass.driver.classes import Classes, GpuClass, Method
from warpglass.driver.families import Family
from warpglass.driver.headers import ShaderHeader
from warpglass.errors import Error
from warpglass.gpus.archs import Arch

_INSTRUCTION_BYTES = 16
_PIECE_WORDS = 1 << 14
_MOST_REMEMBERED, _LARGEST_REMEMBERED_BYTES = 1024, 4096
_MOST_MACROS = 256
_ENDINGS = ("EXIT", "RET")


class Note(NamedTuple):
    kind: str
    lines: list[str]
    facts: dict[str, object]


def macro_lines(owner: GpuClass, words: list[int], address: int, entries: dict[int, int]) -> Iterator[str]:
    """`entries` gives the address of each macro."""
    starts: dict[int, list[str]] = {}
    for number, start in sorted(entries.items()):
        starts.setdefault(start, []).append(str(number))
    for at, own, line in macros.engine(owner.number).lines(words, address):
        if at in starts:
            yield f"macro {', '.join(starts[at])}:"
        names = ", ".join(filter(None, (owner.method(each).name.partition("_")[2] for each in line.methods)))
        hex_words = " ".join(f"{word:08x}" for word in own)
        yield f"{at:04x}  {hex_words}  {'; '.join(line.statements)}" + f"  // {names}" * bool(names)


class _Macros:
    """The instruction memory of one engine."""

    def __init__(self) -> None:
        self.address = self.number = 0
        self.entries: dict[int, int] = {}
        self.words: list[int] = []


class _Code:
    """Disassembles uploads that hold a shader header or code, and those that run on from them."""

    def __init__(self) -> None:
        self._end: int | None = None
        self._header: ShaderHeader | None = None
        self._offset, self._rest, self._told = 0, b"", False

    def _listing(self, data: bytes, arch: Arch) -> Iterator[str]:
        from warpglass.driver.shaders import Reviewer
        from warpglass.isa.decoding import decode

        data = self._rest + data
        code, self._rest = data[: len(data) & -_INSTRUCTION_BYTES], data[len(data) & -_INSTRUCTION_BYTES :]
        remarks = Reviewer(self._header).remarks(code, arch, self._offset) if self._header else []
        by_address = {each.address: f"  // {each}" for each in remarks}
        for each in decode(code, arch, self._offset):
            yield f"/*{each.address:04x}*/ {each}{by_address.get(each.address, '')}"
        self._offset += len(code)

    def notes(self, address: int, data: bytes, family: Family) -> Iterator[Note]:
        arch, runs_on, end = _decodable(family.arch), address == self._end, address + len(data)
        if not self._rest or not runs_on:
            if stage_of(data) and not (runs_on and _is_code(data, arch, ends=False)):
                try:
                    size = header_bytes(data, family.arch)
                except Error:
                    self._end = None
                    return
                self._header = header = ShaderHeader(data[:size])
                lines = [
                    f"{header.stage} shader at {address:#x}",
                    *(f"  {k}: {v}" for k, v in header.facts()),
                ]
                lines += (f"  warning: {each}" for each in header.problems())
                yield Note("header", lines, {"address": address, **header.record()})
                address, data, self._offset, self._rest, self._told = (
                    address + size,
                    data[size:],
                    0,
                    b"",
                    False,
                )
            elif not runs_on or (arch and self._offset and not _is_code(data, arch, ends=False)):
                if not _is_code(data, arch, ends=True):
                    self._end = None
                    return
                self._header, self._offset, self._rest = None, 0, b""
        self._end = end
        if data and arch:
            title = [f"code for {arch} at {address:#x}"] * (not self._offset)
            yield Note("code", [*title, *self._listing(data, arch)], {"address": address, "arch": str(arch)})
        elif data and not self._told:
            self._told = True
            yield Note(
                "code",
                [f"its code, at {address:#x}, cannot be disassembled for {family.name}"],
                {"address": address, "arch": None},
            )


@cache
def _decodable(arch: Arch | None) -> Arch | None:
    from warpglass.isa.decoding import supported_archs

    return arch if arch in supported_archs() else None


def _is_code(data: bytes, arch: Arch | None, *, ends: bool) -> bool:
    """Data of another kind is all but never legal instructions throughout."""
    if arch is None or len(data) < _INSTRUCTION_BYTES:
        return False
    from warpglass.isa.decoding import find

    code = data[: len(data) & -_INSTRUCTION_BYTES]
    if find(code[: 4 * _INSTRUCTION_BYTES], arch, [""]) or find(code, arch, [""]):
        return False
    return not ends or len(code) >= 64 * _INSTRUCTION_BYTES or bool(find(code, arch, _ENDINGS))


class Uploads:
    """Hears each write to a method that it `watches`. Its memory is bounded, whatever the buffer's size."""

    def __init__(self, family: Family, classes: Classes) -> None:
        self.family, self._classes = family, classes
        self._last: dict[tuple[int, str], int] = {}
        self._macros: dict[int, _Macros] = {}
        self._code = _Code()
        self._memory: dict[int, bytes] = {}  # The latest small uploads, in their order.
        self._words: list[int] = []
        self._address = self._left_bytes = 0
        self._descriptor: dict[int, int] = {}
        self._layouts = cache(lambda number: qmd.Layouts(classes.structures, number))
        self._handlers: dict[str, Callable[[int, Method, int], list[Note] | None]] = {
            **dict.fromkeys(("OFFSET_OUT_UPPER", "OFFSET_OUT", "LINE_LENGTH_IN", "LINE_COUNT"), self._keep),
            "LAUNCH_DMA": self._start_upload,
            "LOAD_INLINE_DATA": self._upload,
            "SEND_PCAS_A": self._launch,
            "LOAD_INLINE_QMD_DATA": self._inline_descriptor,
            "LOAD_MME_INSTRUCTION_RAM_POINTER": self._macro,
            "LOAD_MME_INSTRUCTION_RAM": self._macro,
            "LOAD_MME_START_ADDRESS_RAM_POINTER": self._macro,
            "LOAD_MME_START_ADDRESS_RAM": self._macro,
        }

    def watches(self, method: Method) -> bool:
        return method.stem in self._handlers

    def write(self, number: int, method: Method, value: int) -> list[Note] | None:
        handler = self._handlers.get(method.stem)
        return handler(number, method, value) if handler else None

    def _keep(self, number: int, method: Method, value: int) -> None:
        self._last[number, method.stem] = method.fields[0].read(value) if method.fields else value

    def _start_upload(self, number: int, method: Method, value: int) -> None:
        """Only one line of plain memory can be a shader or a descriptor."""
        if "LOAD_INLINE_DATA" not in self._classes.get(number).by_name:
            return
        names = {
            field.value_name(field.read(value))
            for field in method.fields
            if field.name == "DST_MEMORY_LAYOUT"
        }
        inline = all(field.read(value) for field in method.fields if field.name == "SRC_INLINE")
        upper, lower, length, lines = (
            self._last.get((number, stem), 0)
            for stem in ("OFFSET_OUT_UPPER", "OFFSET_OUT", "LINE_LENGTH_IN", "LINE_COUNT")
        )
        self._words, self._address = [], upper << 32 | lower
        self._left_bytes = length if inline and lines <= 1 and names == {"PITCH"} else 0

    def _upload(self, number: int, method: Method, value: int) -> list[Note] | None:
        if self._left_bytes <= 0:
            return None
        self._words.append(value)
        self._left_bytes -= 4
        if self._left_bytes > 0 and len(self._words) < _PIECE_WORDS:
            return None
        address, data = self._address, pack(self._words)[: 4 * len(self._words) + min(self._left_bytes, 0)]
        self._words, self._address = [], address + len(data)
        self._remember(address, data)
        return list(self._code.notes(address, data, self.family))

    def _remember(self, address: int, data: bytes) -> None:
        if len(data) > _LARGEST_REMEMBERED_BYTES:
            self._memory = {
                at: old
                for at, old in self._memory.items()
                if at + len(old) <= address or at >= address + len(data)
            }
            return
        old = self._memory.pop(address, b"")
        if len(old) > len(
            data
        ):  # What is left of the old one keeps its content, if not its place in the order.
            data += self._read(address + len(data), len(old) - len(data), {address: old, **self._memory})
        self._memory[address] = data
        if len(self._memory) > _MOST_REMEMBERED:
            del self._memory[next(iter(self._memory))]

    @staticmethod
    def _read(address: int, size: int, memory: dict[int, bytes]) -> bytes:
        """As many bytes from the address on as are known."""
        data, known = bytearray(size), bytearray(size + 1)
        for at, piece in memory.items():
            if at < address + size and address < at + len(piece):
                start, stop = max(at - address, 0), min(at + len(piece) - address, size)
                data[start:stop] = piece[address + start - at : address + stop - at]
                known[start:stop] = b"\1" * (stop - start)
        return bytes(data[: known.index(0)])

    def _descriptor_note(self, number: int, data: bytes, place: str) -> Note:
        try:
            descriptor = qmd.Descriptor(data, self._layouts(number)).cut_to_size()
        except Error as error:
            return Note("descriptor", [f"launch descriptor{place}: {error}"], {})
        lines = [f"{descriptor.summary()}{place}", *(f"  {line}" for line in descriptor.lines(zeros=False))]
        return Note("descriptor", lines, descriptor.record())

    def _launch(self, number: int, method: Method, value: int) -> list[Note]:
        address = value << 8
        data = self._read(address, qmd.MOST_BYTES, self._memory)
        if len(data) < qmd.LEAST_BYTES:
            return [
                Note(
                    "address",
                    [f"the launch descriptor at {address:#x} was not uploaded here"],
                    {"value": address},
                )
            ]
        return [self._descriptor_note(number, data, f", from {address:#x}")]

    def _inline_descriptor(self, number: int, method: Method, value: int) -> None:
        if not method.index:
            self._descriptor.clear()
        self._descriptor[method.index] = value

    def _macro(self, number: int, method: Method, value: int) -> list[Note] | None:
        ram = self._macros.setdefault(number, _Macros())
        if method.stem.endswith("INSTRUCTION_RAM"):
            ram.words.append(value)
        elif method.stem.endswith("INSTRUCTION_RAM_POINTER"):
            ram.address, ram.words = value, []
        elif method.stem.endswith("POINTER"):
            ram.number = value
        else:
            ram.entries[ram.number % _MOST_MACROS] = value
            ram.number += 1
        return None

    def end_packet(self, number: int) -> list[Note]:
        notes = []
        if (ram := self._macros.get(number)) and len(ram.words) >= (size := macros.engine(number).words):
            lines = list(macro_lines(self._classes.get(number), ram.words, ram.address, ram.entries))
            notes.append(Note("macro", lines, {"address": ram.address}))
            count = len(ram.words) // size
            ram.address, ram.words = ram.address + count, ram.words[count * size :]
        if (words := self._descriptor) and 4 * len(words) >= qmd.LEAST_BYTES and max(words) == len(words) - 1:
            notes.append(self._descriptor_note(number, pack(words[i] for i in range(len(words))), ""))
            words.clear()
        return notes
