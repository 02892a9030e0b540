"""Puts registers and numbers in the place of names, and turns errors back into the user's own words."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from warpglass.errors import Error
from warpglass.gpus.archs import Arch
from warpglass.gpus.launch import launch_layout
from warpglass.rewrite.fresh.allocation import Register
from warpglass.rewrite.fresh.parsing import FILES, NUMBER, NVIDIA_WORD, SHARED, WORD, KernelText, nearest
from warpglass.rewrite.source import Line, Source

LAUNCH_CONSTANTS = (
    *(f"{size}.{axis}" for size in ("blockDim", "gridDim") for axis in "xyz"),
    "stackTop",
    "globalDescriptor",
)
_LAUNCH_NAMES = {name.lower(): name for name in LAUNCH_CONSTANTS}

_HEAD = re.compile(
    rf"(?:@\s*+!?\s*+{WORD}(?:\s*+\[[^\[\]]*+\])?\s*+)?(?P<mnemonic>[\w?]*+(?:\s*+\.\s*+[\w?]++)*+)"
)
_BRACKETS = r"\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]"
_NAME = rf"(?P<name>(?:block|grid)dim\.[xyz]\b|{WORD})(?:\s*+\[\s*+(?P<index>[^\[\]]*?)\s*+\])?"
_TOKEN = re.compile(
    # What stays: an address by label, a modifier, a number, and the word before two brackets.
    rf"`\s*+\(.*\)|\.\s*+\w++|[0-9]\w*+|(?P<bank>\bc\s*+\[\s*+(?:0x)?0+\s*+\]\s*+)(?=\[)"
    rf"|{WORD}(?=\s*+{_BRACKETS}\s*+\[)|{_NAME}|(?P<address>\[)",
    re.IGNORECASE,
)
_TERM = re.compile(
    rf"\s*+(?P<sign>\+\s*+-|[-+]?)\s*+(?:(?P<number>{NUMBER})|{_NAME}(?P<suffix>(?:\.\w++)*+))\s*+",
    re.IGNORECASE,
)
_INDEX = re.compile(NUMBER)
_DESCRIPTOR = re.compile(rf"\bdesc\s*+=\s*+({WORD})", re.IGNORECASE)
_IDENTIFIER = re.compile(rf"(?<![\w.]){WORD}(?:\.[xyz]\b)?", re.IGNORECASE)


class Swap(NamedTuple):
    """`text` takes the place of `start:stop` in the user's line. `register` is set if it is one."""

    start: int
    stop: int
    text: str
    name: str = ""
    register: Register | None = None


class _Value(NamedTuple):
    space: str
    number: int


def _swapped(text: str, swaps: list[Swap]) -> str:
    for swap in reversed(swaps):
        text = text[: swap.start] + swap.text + text[swap.stop :]
    return text


class Names(Source):
    """A source whose lines have their names replaced. Errors about those lines point into the originals."""

    def __init__(self, source: Source, kernel: KernelText, arch: Arch, numbers: Mapping[str, int]) -> None:
        super().__init__(source.name)
        self._source, self._kernel, self._arch, self.numbers = source, kernel, arch, numbers
        launch = launch_layout(arch.sm)
        assert launch
        self._constants = {c.name.lower(): c.offset_bytes for c in launch.constants}
        self._originals: dict[tuple[int, int], tuple[Line, list[Swap]]] = {}
        self.lines = [self._replace(line) for line in kernel.code.lines]

    def swaps(self, line: Line) -> list[Swap]:
        return self._originals.get(line[:2], (line, []))[1]

    def blame_name(self, line: Line, swap: Swap, cause: str) -> Error:
        """In `cause`, `{}` stands for the name as it was written."""
        original = self._originals[line[:2]][0]
        return self._source.blame(
            original, cause.replace("{}", original.text[swap.start : swap.stop]), swap.start
        )

    def _replace(self, line: Line) -> Line:
        head = _HEAD.match(line.text)
        assert head
        swaps = [*self._find(line, 0, head.start("mnemonic")), *self._find(line, head.end(), len(line.text))]
        self._originals[line[:2]] = line, swaps
        hidden = line.hidden and _DESCRIPTOR.sub(lambda match: self._descriptor(line, match), line.hidden)
        return line._replace(text=_swapped(line.text, swaps), hidden=hidden)

    def _descriptor(self, line: Line, match: re.Match[str]) -> str:
        if NVIDIA_WORD.fullmatch(match[1]):
            return match[0]
        declared = self._kernel.declarations.get(match[1].lower())
        if declared is None or declared.space != "UR" or declared.length == 1:
            cause = f"{match[1]} cannot hold a descriptor; declare it as .reg UR {match[1]}[2]"
            raise self.error(line.number, max(line.column - len(match.string) - 2 + match.start(1), 1), cause)
        return f"desc=UR{self.numbers[match[1].lower()]}"

    def _value(self, line: Line, match: re.Match[str]) -> _Value | None:
        """Of a name with its index. Launch constants lie in the same space as parameters."""
        name, index = match["name"], match["index"]
        declared = self._kernel.declarations.get(name.lower())
        if declared is None and name.lower() not in _LAUNCH_NAMES:
            return None
        if index is not None and not (declared and declared.is_array):
            upper = (
                ""
                if declared and declared.space in (*FILES, SHARED)
                else f"; c[0x0][{name}+4] is its next word"
            )
            raise self._source.blame(line, f"{name} is not an array{upper}", match.start("name"))
        if declared is None:
            if name.lower() not in self._constants:
                raise self._source.blame(
                    line, f"{self._arch} has no {name}, and needs none", match.start("name")
                )
            return _Value(".param", self._constants[name.lower()])
        if index is not None and not _INDEX.fullmatch(index):
            raise self._source.blame(line, f"an index is a number, as in {name}[0]", match.start("index"))
        element = int(index or "0", 0)
        if declared.length is not None and element >= declared.length:
            cause = f"{name} has {declared.length} elements; nearest: {name}[{declared.length - 1}]"
            raise self._source.blame(line, cause, match.start("index"))
        return _Value(declared.space, self.numbers[name.lower()] + element * declared.element_bytes)

    def _find(self, line: Line, at: int, stop: int) -> Iterator[Swap]:
        in_bank = False
        while token := _TOKEN.search(line.text, at, stop):
            at = token.end()
            if token["address"] and (folded := self._address(line, at, in_bank)):
                yield from folded
                at = folded[-1].stop
            elif token["name"] and (value := self._value(line, token)):
                yield self._swap(token.start(), at, token["name"], value)
            elif token["name"]:
                at = token.end("name")
            in_bank = bool(token["bank"])

    @staticmethod
    def _swap(start: int, stop: int, name: str, value: _Value) -> Swap:
        if value.space in FILES:
            return Swap(start, stop, f"{value.space}{value.number}", name.lower(), value)
        return Swap(start, stop, hex(value.number) if value.space == SHARED else f"c[0x0][{value.number:#x}]")

    def _address(self, line: Line, at: int, in_bank: bool) -> list[Swap]:
        """A sum in brackets that names memory becomes its registers and then one number."""
        swaps: list[Swap] = []
        total, named, registers, start = 0, False, 0, at
        while (term := _TERM.match(line.text, at)) and (term["sign"] or at == start):
            at, sign = term.end(), -1 if "-" in term["sign"] else 1
            value = self._value(line, term) if term["name"] else None
            if term["number"] or (value and value.space not in FILES and not term["suffix"]):
                if value and (value.space == SHARED) == in_bank:
                    cause = (
                        "is in shared memory" if in_bank else "is in constant bank 0; load it into a register"
                    )
                    raise self._source.blame(line, f"{term['name']} {cause}", term.start("name"))
                total += sign * (value.number if value else int(term["number"], 0))
                named |= value is not None
                swaps.append(Swap(term.start(), at, ""))
            elif sign < 0:
                return []
            else:
                swaps.append(Swap(term.start(), term.start("name"), "+" * bool(registers)))
                swaps += (
                    [self._swap(term.start("name"), term.start("suffix"), term["name"], value)]
                    if value
                    else []
                )
                registers += 1
        if not named or line.text[at : at + 1] != "]":
            return []
        return [*swaps, Swap(at, at, f"+{total:#x}" if registers else hex(total))]

    def _undeclared(self, original: Line, offset: int) -> Error | None:
        head, word = _HEAD.match(original.text), _IDENTIFIER.match(original.text, offset)
        assert head
        if not word or offset in range(*head.span("mnemonic")) or NVIDIA_WORD.fullmatch(word[0]):
            return None
        known = [*(d.name for d in self._kernel.declarations.values()), *LAUNCH_CONSTANTS]
        known += self._kernel.code.labels
        name, lower = word[0].partition(".")[0], {name.lower() for name in known}
        if {name.lower(), word[0].lower()} & lower or name.lower() in ("c", "cx", "desc", "gdesc"):
            return None
        return self._source.blame(original, f"{name[:60]} is not declared{nearest(word[0], known)}", offset)

    def blame(self, line: Line, cause: str, offset: int = 0) -> Error:
        original, swaps = self._originals.get(line[:2], (line, []))
        at, culprit = offset, None
        for swap in swaps:
            if swap.start <= at < swap.start + len(swap.text):
                at, culprit = swap.start, swap
            if at <= swap.start and (culprit or at < swap.start):
                break
            at += swap.stop - swap.start - len(swap.text)
        written = {
            swap.text: original.text[swap.start : swap.stop] for swap in swaps if swap.stop > swap.start
        }
        cause, separator, better = cause.partition("; nearest: ")
        if culprit and culprit.text in written and culprit.text != "+":
            cause += f" ({written[culprit.text]} is {culprit.text})"
        for text, name in written.items():
            if len(text) > 1 and not text.startswith("0x"):
                better = re.sub(rf"(?<![\w.]){re.escape(text)}(?!\w)", name, better)
        return self._undeclared(original, at) or self._source.blame(original, cause + separator + better, at)
