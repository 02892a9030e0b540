"""Follows the macros that a push buffer loads."""

from collections.abc import Iterator
from functools import lru_cache

from warpglass.driver import macros
from warpglass.driver.classes import GpuClass
from warpglass.driver.note import Note

_MOST_MACROS = 256


@lru_cache(1 << 12)
def _line(owner: GpuClass, words: tuple[int, ...], address: int) -> str:
    line = macros.engine(owner.number).read(words, address)
    names = ", ".join(filter(None, (owner.methods[each].name.partition("_")[2] for each in line.methods)))
    hex_words = " ".join(f"{word:08x}" for word in words)
    return f"{address:04x}  {hex_words}  {'; '.join(line.statements)}" + f"  // {names}" * bool(names)


class MacroMemory:
    """That of one engine. Addresses count instructions."""

    def __init__(self, owner: GpuClass) -> None:
        self._owner, self._size = owner, macros.engine(owner.number).words
        self._address = self._number = 0
        self._starts: dict[int, int] = {}
        self.words: list[int] = []

    def write(self, stem: str, value: int) -> None:
        if stem == "LOAD_MME_INSTRUCTION_RAM":
            self.words.append(value)
        elif stem == "LOAD_MME_INSTRUCTION_RAM_POINTER":
            self._address, self.words = value, []
        elif stem == "LOAD_MME_START_ADDRESS_RAM_POINTER":
            self._number = value
        else:
            self._starts[self._number % _MOST_MACROS] = value
            self._number += 1

    def lines(self) -> Iterator[str]:
        """Of the whole instructions that came since the last time."""
        count = len(self.words) // self._size
        starts = {start for start in self._starts.values() if 0 <= start - self._address < count}
        for index in range(count):
            if self._address in starts:
                numbers = sorted(number for number, start in self._starts.items() if start == self._address)
                yield f"macro {', '.join(map(str, numbers))}:"
            words = self.words[index * self._size : (index + 1) * self._size]
            yield _line(self._owner, tuple(words), self._address)
            self._address += 1
        del self.words[: count * self._size]

    def notes(self) -> list[Note]:
        address = self._address
        return (
            [Note("macro", list(self.lines()), {"address": address})] if len(self.words) >= self._size else []
        )
