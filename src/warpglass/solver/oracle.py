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
from warpglass.solver.vendor import find_tool

_BATCH_WORDS = 400_000  # nvdisasm holds about 1 KB a word
_LINE = re.compile(r"^ +/\*([0-9a-f]{4,})\*/ +(.*;)", re.MULTILINE)
_REFUSAL = re.compile(r"at address 0x([0-9a-f]+)")
_PADDING = re.compile(r" {3,}")


class Answer(NamedTuple):
    """What nvdisasm printed for a word (None: it refused or printed nothing), and where the word stood."""

    text: str | None
    address: int


_REFUSED = Answer(None, 0)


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


def _disassemble(arch: Arch, words: Sequence[int]) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory(prefix="warpglass-") as folder:
        path = Path(folder, "words.bin")
        path.write_bytes(b"".join([word.to_bytes(WORD_BYTES, "little") for word in words]))
        return _run("-ndf", "-b", f"SM{arch.sm}{arch.suffix}", str(path))


def _ask_batch(arch: Arch, words: Sequence[int]) -> list[Answer]:
    answers = [_REFUSED] * len(words)
    waiting = [list(range(len(words)))]
    while waiting:
        indices = waiting.pop()
        if not indices:
            continue
        result = _disassemble(arch, [words[index] for index in indices])
        if result.returncode == 0:
            for digits, text in _LINE.findall(result.stdout):
                address = int(digits, 16)
                # Before some unnamed values nvdisasm leaves a gap of about 120 spaces; we print one.
                answers[indices[address // WORD_BYTES]] = Answer(
                    _PADDING.sub(" ", text) if "   " in text else text, address
                )
        elif refused := {int(digits, 16) // WORD_BYTES for digits in _REFUSAL.findall(result.stderr)}:
            waiting.append([index for place, index in enumerate(indices) if place not in refused])
        elif "is not defined for option" in result.stderr or result.returncode == -9:
            raise Error(f"nvdisasm failed for {arch}: {result.stderr.strip() or 'it was killed'}")
        elif len(indices) > 1:
            # Some refusals name no address, so we halve the batch to find the word.
            waiting += indices[: len(indices) // 2], indices[len(indices) // 2 :]
    return answers


def ask(arch: Arch, words: Sequence[int]) -> list[Answer]:
    """One answer for each word, in order."""
    return [
        answer
        for start in range(0, len(words), _BATCH_WORDS)
        for answer in _ask_batch(arch, words[start : start + _BATCH_WORDS])
    ]
