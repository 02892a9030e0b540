"""Reads a line against a form: which template each part must print, and where each field's value stands."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from warpglass.isa.encoder.values import PATTERNS
from warpglass.isa.model import Field, Form, Part, split_template

_LOOSE_SPACE = re.compile(r" (?!\w)|(?<!\w) ")
_SUBTRACTED = re.compile(r"(\[[^\[\]]{0,40}\w)-(?=[0-9])")
_SEPARATOR, _SPACE = ", ", " "

Piece = str | Field


def squeeze(text: str) -> str:
    """In lower case, with a space only between two words, and ending in a semicolon."""
    text = _LOOSE_SPACE.sub("", " ".join(text.lower().split())).rstrip(";")
    return _SUBTRACTED.sub(r"\1+-", text) + ";"


class Choice(NamedTuple):
    """One way for a part to print, and the indices of its templates that do so."""

    part: Part
    pieces: tuple[Piece, ...]
    indices: tuple[int, ...]
    template: str


class Reading(NamedTuple):
    """A choice for every part, and the span of text that each printed field takes."""

    form: Form
    fill: int
    choices: tuple[Choice, ...]
    spans: tuple[tuple[Field, int, int], ...]


Wanted = dict[int, dict[Piece, None]]
"""By position in a line, what some form looked for there and did not find."""


def _pieces(template: str, fields: dict[str, Field]) -> tuple[Piece, ...]:
    pieces: list[Piece] = [_SEPARATOR] if template.startswith(",") else []
    for index, text in enumerate(split_template(template.removeprefix(","))):
        pieces += [fields[text]] if index & 1 else filter(None, re.split("( )", text.lower()))
    return tuple(pieces)


def _choices(part: Part, fields: dict[str, Field]) -> list[Choice]:
    groups: dict[str, list[int]] = {}
    for index, template in enumerate(part.templates):
        if template is not None:
            groups.setdefault(template.replace(" ;", ";"), []).append(index)
    # Of two optional operands that look alike, a lone one is the first: so the empty choice comes last.
    ordered = sorted(groups.items(), key=lambda group: not group[0])
    return [
        Choice(part, _pieces(template, fields), tuple(indices), template) for template, indices in ordered
    ]


class Matcher:
    def __init__(self, form: Form, fill: int) -> None:
        self.form, self.fill = form, fill
        self.parts = [_choices(part, dict(form.fields)) for part in form.parts]

    def readings(self, text: str, wanted: Wanted | None = None) -> Iterator[Reading]:
        """Every way to read squeezed text as this form. Whether some word prints so is not yet known."""
        stack: list[tuple[int, bool, tuple[Choice, ...], tuple[tuple[Field, int, int], ...]]]
        stack = [(0, False, (), ())]
        while stack:
            start, had_operand, chosen, had_spans = stack.pop()
            if len(chosen) == len(self.parts):
                if start == len(text):
                    yield Reading(self.form, self.fill, chosen, had_spans)
                continue
            for choice in reversed(self.parts[len(chosen)]):
                at, operand, spans = start, had_operand, had_spans
                for piece in choice.pieces:
                    if piece is _SEPARATOR:
                        piece, operand = "," if operand else _SPACE, True
                    if piece == _SPACE:
                        if text[at : at + 1] == _SPACE:
                            at += 1
                        elif text[at - 1 : at + 1].replace("_", "a").isalnum():
                            break
                    elif isinstance(piece, str):
                        if not text.startswith(piece, at):
                            break
                        at += len(piece)
                    elif match := PATTERNS[piece.kind].match(text, at):
                        spans, at = (*spans, (piece, at, match.end())), match.end()
                    else:
                        break
                else:
                    stack.append((at, operand, (*chosen, choice), spans))
                    continue
                if wanted is not None:
                    wanted.setdefault(at, {})[piece] = None
