"""Rules that need several special values at once, as IMAD's aliases and R2P's default mask do."""

import random

import pytest

from warpglass.gpus.archs import Arch
from warpglass.isa.model import Table, gather, scatter
from warpglass.solver import family, learner, oracle, solve
from warpglass.solver.corners import corner_words, single_values
from warpglass.solver.journal import Journal

KEY = 0x824
A, B, FACTOR, MASK = ((24, 32),), ((64, 72),), ((32, 48),), ((48, 64),)
PLAIN = family.PLAIN_CONTROL | 0x07_1234_5678_0302_0000 | KEY
MOVE = scatter(scatter(PLAIN, A, 255), B, 255)
CORNERS = {
    "a move": (MOVE, "MUL.MOV R2, RZ, 0x5678, RZ, 0x1234 ;"),
    "no move under two reuse bits": (MOVE | 3 << 122, "MUL R2, RZ, 0x5678, RZ, 0x1234 ;"),
    "an omitted default": (scatter(PLAIN, MASK, 0xFF), "MUL R2, R3, 0x5678, R7 ;"),
}


def text(word):
    if word & family.KEY_MASK != KEY:
        return None
    d, a, b = (f"R{gather(word, bits)}".replace("R255", "RZ") for bits in (((16, 24),), A, B))
    alias = ".MOV" * (a == b == "RZ" and word >> 122 & 3 != 3)
    mask = gather(word, MASK)
    return f"MUL{alias} {d}, {a}, {gather(word, FACTOR):#x}, {b}{f', {mask:#x}' * (mask != 0xFF)} ;"


def learn(folder, *, corners):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(oracle, "ask", lambda arch, words: [oracle.Answer(text(word), 0) for word in words])
        if not corners:
            patch.setattr(learner.Learner, "_corners", lambda *_: [])
        return solve.solve_shard([Arch(86)], [KEY], {}, Journal(folder, 86, 0, 1)).forms


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("work"), corners=True)


@pytest.mark.parametrize("name", CORNERS)
def test_a_corner_is_learnt(forms, name):
    word, expected = CORNERS[name]
    assert Table(forms).text(word) == expected


def test_random_words_alone_miss_those_corners(tmp_path):
    table = Table(learn(tmp_path, corners=False))
    missed = [name for name, (word, expected) in CORNERS.items() if table.text(word) != expected]
    assert missed == ["no move under two reuse bits", "an omitted default"]


def test_corner_words_stay_in_their_form_and_follow_the_seed(forms):
    (form,) = forms
    words = corner_words(form, random.Random(1), [PLAIN], 400)
    assert len(set(words)) > 300
    assert words == corner_words(form, random.Random(1), [PLAIN], 400)
    assert {word & form.mask for word in words + single_values(form, PLAIN)} == {form.value}
