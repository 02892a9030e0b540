"""Asks nvdisasm about many words at once.

One illegal word suppresses all output, so a batch takes two runs: one to learn which words are refused,
and one without them. Starting nvdisasm costs as much as 20,000 words, so callers ask in large batches.
"""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from warpglass.errors import Error
from warpglass.gpus.archs import Arch, parse_arch
from warpglass.isa.instruction import WORD_BYTES
from warpglass.solver.family import PLAIN_CONTROL
from warpglass.solver.vendor import find_tool

_BATCH_WORDS = 400_000  # nvdisasm holds about 1 KB a word
_LINE = re.compile(r"^ +/\*([0-9a-f]{4,})\*/ +(.*;)", re.MULTILINE)
_REFUSAL = re.compile(r"at address 0x([0-9a-f]+)")
_PADDING = re.compile(r" {3,}")
_FATAL = "nvdisasm fatal"
_MARKER = (PLAIN_CONTROL | 1).to_bytes(WORD_BYTES, "little")
"""No arch has this opcode, and nvdisasm says where it stands."""


class Answer(NamedTuple):
    """What nvdisasm printed for a word (None: it refused or printed nothing), and where the word stood."""

    text: str | None
    address: int


_REFUSED = Answer(None, 0)
AMBIGUOUS = Answer(None, -1)
"""A word that matches two of nvdisasm's patterns stops it, so each such word costs a whole start."""


def _run(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(find_tool("nvdisasm")), *arguments]
    return subprocess.run(command, capture_output=True, encoding="latin-1", check=False)


def version() -> str:
    match = re.search(r"V(\d[\d.]*)", _run("--version").stdout)
    if not match:
        raise Error(f"{find_tool('nvdisasm')} does not print a version")
    return match[1]


def listed_archs() -> list[Arch]:
    """The archs that nvdisasm's help offers for raw words."""
    return sorted({parse_arch(name) for name in re.findall(r"'(SM\d+[af]?)'", _run("--help").stdout)})


def _disassemble(arch: Arch, code: bytes) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory(prefix="warpglass-") as folder:
        path = Path(folder, "words.bin")
        path.write_bytes(code)
        return _run("-ndf", "-b", f"SM{arch.sm}{arch.suffix}", str(path))


def _refused_among_markers(arch: Arch, words: list[bytes]) -> dict[int, Answer]:
    """Places refusals that give no address, or stop the run with a false one, by the marker before them."""
    refused: dict[int, Answer] = {}
    start = 0
    while start < len(words):
        errors = _disassemble(arch, _MARKER + _MARKER.join(words[start:])).stderr
        place, echo_due, stopped = -1, False, False
        for line in errors.splitlines():
            address = _REFUSAL.search(line)
            if address and _FATAL not in line:
                place, is_word = divmod(int(address[1], 16) // WORD_BYTES, 2)
                if is_word:
                    refused[start + place] = _REFUSED
                echo_due = "Unrecognized operation" in line
            elif echo_due and _FATAL not in line:
                echo_due = False  # "Illegal instruction found" follows each unrecognised operation.
            elif place < 0:
                raise Error(f"nvdisasm failed for {arch}: {line}")
            else:
                stopped = _FATAL in line
                refused[start + place] = AMBIGUOUS if stopped else _REFUSED
        start = start + place + 1 if stopped else len(words)
    return refused


def _ask_batch(arch: Arch, words: Sequence[int]) -> list[Answer]:
    answers = [_REFUSED] * len(words)
    waiting = {index: word.to_bytes(WORD_BYTES, "little") for index, word in enumerate(words)}
    while waiting:
        indices, codes = list(waiting), list(waiting.values())
        result = _disassemble(arch, b"".join(codes))
        if result.returncode == 0:
            for digits, text in _LINE.findall(result.stdout):
                address = int(digits, 16)
                # Before some unnamed values nvdisasm leaves a gap of about 120 spaces; we print one.
                text = _PADDING.sub(" ", text) if "   " in text else text
                answers[indices[address // WORD_BYTES]] = Answer(text, address)
            break
        refused = {int(digits, 16) // WORD_BYTES: _REFUSED for digits in _REFUSAL.findall(result.stderr)}
        if not refused or _FATAL in result.stderr:
            refused = _refused_among_markers(arch, codes)
        if not refused:
            raise Error(f"nvdisasm failed for {arch} with status {result.returncode}")
        for place, answer in refused.items():
            answers[indices[place]] = answer
            del waiting[indices[place]]
    return answers


def ask(arch: Arch, words: Sequence[int]) -> list[Answer]:
    """One answer for each word, in order."""
    return [
        answer
        for start in range(0, len(words), _BATCH_WORDS)
        for answer in _ask_batch(arch, words[start : start + _BATCH_WORDS])
    ]
