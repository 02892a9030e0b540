"""What each bit of one word does, found by flipping it and asking nvdisasm."""

import itertools
import re
from functools import partial
from typing import NamedTuple

from warpglass.errors import Error
from warpglass.gpus.archs import Arch
from warpglass.isa.model import Field, positions
from warpglass.solver import family, oracle, tasks
from warpglass.solver.lexer import Line, split_line
from warpglass.solver.survey import flip_all, survey

_HALVES = re.compile(r"(?:/\*\s*)?0x([0-9a-f]{16})(?:\s*\*/)?[\s,]*(?:/\*\s*)?0x([0-9a-f]{16})(?:\s*\*/)?")
_WHOLE = re.compile(r"(?:0x)?([0-9a-f]{16})_?([0-9a-f]{16})")
_TARGET = re.compile(r"-?0x[0-9a-f]+(?= ?;$)")


class Effect(NamedTuple):
    """Neighbouring bits with one role, and the text with the first of them flipped if that differs."""

    start: int
    stop: int
    role: str
    flipped: str | None


def parse_word(text: str) -> int:
    """32 hex digits, or the two halves as a listing prints them, low half first."""
    text = text.strip().lower()
    if match := _HALVES.fullmatch(text):
        return int(match[2] + match[1], 16)
    if match := _WHOLE.fullmatch(text):
        return int(match[1] + match[2], 16)
    raise Error(
        f"{text!r} is not a word; give 32 hex digits, or a listing's two 0x halves with the low one first"
    )


def _field_role(place: str, field: Field) -> str:
    scale = f", times {1 << field.shift}" if field.shift and field.kind in ("hex", "signed", "target") else ""
    return f"{place}: {field.kind} field{scale}"


def _role(bit: int, line: Line, flipped: Line | None) -> str:
    if flipped is None:
        return "illegal when flipped"
    if flipped.mnemonic[0] != line.mnemonic[0]:
        return "opcode"
    roles = ["guard"] * (flipped.guard != line.guard) + ["modifier"] * (flipped.mnemonic != line.mnemonic)
    if len(flipped.operands) != len(line.operands):
        roles.append("shows an operand" if len(flipped.operands) > len(line.operands) else "hides an operand")
    else:
        pairs = enumerate(zip(line.operands, flipped.operands, strict=True), 1)
        roles += [f"operand {slot}" for slot, (mine, theirs) in pairs if mine != theirs]
    return ", ".join(roles) or ("scheduling, not printed" if bit in family.SCHEDULING_BITS else "not printed")


def _at_address_zero(answer: oracle.Answer, relative: bool) -> str | None:
    """Flips stand at other addresses than the word, which moves a branch's target."""
    if not (answer.text and relative):
        return answer.text
    return _TARGET.sub(lambda target: hex(int(target[0], 16) - answer.address), answer.text)


def _examine(arch: Arch, word: int, notebook: tasks.Notebook) -> tasks.Task[tuple[str, list[Effect]]]:
    yield from notebook.ask([word])
    text = notebook[word].text
    if text is None:
        raise Error(f"nvdisasm refuses {word:032x} for {arch}")
    found = yield from flip_all(notebook, 0, word)
    relative = any(field.kind == "target" for field in found.all_fields())
    texts = {bit: _at_address_zero(notebook[word ^ 1 << bit], relative) for bit in found.flips}
    roles = {
        bit: _role(bit, found.line, split_line(other) if other else None) for bit, other in texts.items()
    }
    # The word hides fields that hold a default, such as an offset of zero. A word that shows all has them.
    richest = yield from survey(notebook, family.KEY_MASK, word)
    in_fields = {
        bit: _field_role(roles[field.bits[0][0]], field)
        for field in richest.all_fields()
        if all(texts[bit] != text for bit in positions(field.bits))
        for bit in positions(field.bits)
    }
    for slot, row in enumerate(found.fields):
        for field in filter(None, row):
            role = _field_role(f"operand {slot}" if slot else "guard", field)
            in_fields.update(dict.fromkeys(positions(field.bits), role))

    def kind(bit: int) -> tuple[str, int]:
        """A bit that changes the text in its own way gets its own line."""
        alone = bit not in in_fields and texts[bit] not in (None, text)
        return in_fields.get(bit, roles[bit]), bit if alone else -1

    runs = [(role, list(bits)) for (role, _), bits in itertools.groupby(range(family.WORD_BITS), kind)]
    return text, [
        Effect(bits[0], bits[-1] + 1, role, None if texts[bits[0]] == text else texts[bits[0]])
        for role, bits in runs
    ]


def examine(arch: Arch, word: int) -> tuple[str, list[Effect]]:
    """nvdisasm's text for the word at address 0, and the effects of its bits from lowest to highest."""
    ((_, result),) = tasks.run(partial(oracle.ask, arch), {0: partial(_examine, arch, word)})
    return result
