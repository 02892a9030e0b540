"""What differs between two tables of one SM, judged by what they print and not by how they are written."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpglass.isa.model import Form, Table
from warpglass.solver.probes import random_word
from warpglass.solver.support import witnesses

_BASES_A_FORM = 3
_TRIES_FOR_A_BASE = 200


class Change(NamedTuple):
    """A word of one key whose text differs. None is a word that a table refuses."""

    opcode: str
    word: int
    before: str | None
    after: str | None


def covering_words(form: Form, rng: random.Random) -> Iterator[int]:
    """Words that reach every template of a form, around a word that is legal if one can be found."""
    base = 0
    for _ in range(_TRIES_FOR_A_BASE):
        base = random_word(rng, form.mask, form.value)
        for part in form.parts:
            if part.template(base) is None:
                legal = zip(witnesses(part.selectors, base, form.mask), part.templates, strict=True)
                base = rng.choice(
                    [word for word, template in legal if word and template is not None] or [base]
                )
        if form.text(base, 0):
            break
    for part in form.parts:
        yield from filter(None, witnesses(part.selectors, base, form.mask))


def changes(before: Sequence[Form], after: Sequence[Form]) -> tuple[list[Change], int]:
    """An example for each key that prints differently, and how many more are only written differently."""
    old, new = Table(before), Table(after)
    found, rewritten = [], 0
    for key in sorted(old.by_key.keys() | new.by_key.keys()):
        forms = sorted({*old.by_key.get(key, ())} ^ {*new.by_key.get(key, ())}, key=repr)
        rng = random.Random(key)
        candidates = (
            Change(form.opcode, word, old.text(word), new.text(word))
            for form in forms * _BASES_A_FORM
            for word in covering_words(form, rng)
        )
        if change := next((change for change in candidates if change.before != change.after), None):
            found.append(change)
        else:
            rewritten += bool(forms)
    return found, rewritten
