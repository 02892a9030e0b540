"""What a push buffer carries inside its methods: macros, launch descriptors and shaders."""

from collections.abc import Callable, Sequence
from functools import cache

from warpglass.containers.dumps import pack
from warpglass.driver import qmd
from warpglass.driver.classes import Classes, Method
from warpglass.driver.families import Family
from warpglass.driver.inline_code import InlineCode
from warpglass.driver.inline_macros import MacroMemory
from warpglass.driver.note import Note
from warpglass.errors import Error

_PIECE_WORDS = 1 << 14
_MOST_REMEMBERED, _LARGEST_REMEMBERED_BYTES = 256, 4096


class Uploads:
    """Hears each write to a method that it `watches`. Its memory is bounded, whatever the buffer's size."""

    def __init__(self, family: Family, classes: Classes) -> None:
        self.family, self._classes = family, classes
        self._last: dict[tuple[int, str], int] = {}
        self._macros: dict[int, MacroMemory] = {}
        self._code = InlineCode()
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

    def absorb(self, number: int, method: Method, values: Sequence[int]) -> int:
        """Takes at once as many writes to one method as lead to no note, and returns how many."""
        if method.stem == "LOAD_MME_INSTRUCTION_RAM" and number in self._macros:
            self._macros[number].words += values
            return len(values)
        if method.stem != "LOAD_INLINE_DATA" or self._left_bytes <= 0:
            return 0
        count = min(len(values), (self._left_bytes - 1) // 4, _PIECE_WORDS - 1 - len(self._words))
        self._words += values[:count]
        self._left_bytes -= 4 * count
        return count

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

    def _macro(self, number: int, method: Method, value: int) -> None:
        if number not in self._macros:
            self._macros[number] = MacroMemory(self._classes.get(number))
        self._macros[number].write(method.stem, value)

    def end_packet(self, number: int) -> list[Note]:
        notes = self._macros[number].notes() if number in self._macros else []
        if (words := self._descriptor) and 4 * len(words) >= qmd.LEAST_BYTES and max(words) == len(words) - 1:
            notes.append(self._descriptor_note(number, pack(words[i] for i in range(len(words))), ""))
            words.clear()
        return notes
