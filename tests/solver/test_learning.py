"""The solver against a made-up disassembler, whose every answer is known."""

import random

import pytest
import toy_disassembler as toy

from warpglass.gpus.archs import Arch
from warpglass.isa.model import Field, Table, scatter
from warpglass.solver import family, learner, oracle, solve
from warpglass.solver.changes import changes
from warpglass.solver.journal import Journal
from warpglass.solver.probes import random_word

KEYS = [0x100, toy.LOAD, toy.RARE, toy.MULTIPLY, toy.CONVERT, toy.JUMP]
NAME = Arch(86)


def learn(folder, ask=toy.ask, keys=KEYS):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(oracle, "ask", lambda arch, words: ask(words))
        return solve.solve_shard([NAME], keys, {}, Journal(folder, 86, 0, 1))


@pytest.fixture(scope="module")
def solution(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("work"))


def awkward_words(key, count):
    rng = random.Random(key)
    for _ in range(count):
        word = random_word(rng, family.KEY_MASK, key, rng.choice(family.SWEEP_CONTROLS))
        for bits in (((24, 32),), ((64, 72),), ((32, 64),), ((40, 62),), ((64, 67),)):
            if rng.random() < 0.3:
                word = scatter(word, bits, rng.choice((0, -1, 1 << rng.randrange(32))))
        yield word


@pytest.mark.parametrize("key", KEYS, ids=hex)
def test_learnt_forms_print_and_refuse_as_the_disassembler_does(solution, key):
    table = Table(solution.forms)
    for word in awkward_words(key, 3000):
        assert table.text(word, 0x1230) == toy.text(word, 0x1230), hex(word)


def test_its_own_test_finds_nothing(solution):
    test = solution.agreement[NAME]
    assert (solution.given_up, test.disagreements) == ([], ())
    assert test.accepted > 100


@pytest.mark.parametrize(
    ("opcode", "field"),
    [
        ("JUMP", Field("target", ((16, 24), (34, 70)), shift=2, add=16)),
        ("LOAD", Field("signed", ((40, 62),), shift=2)),
        ("LOAD", Field("P", ((64, 67),), invert=7)),
        ("CONVERT", Field("f16", ((32, 48),))),
        ("CONVERT", Field("f32", ((32, 64),))),
    ],
)
def test_numbers_are_learnt_as_fields_and_not_as_tables(solution, opcode, field):
    assert field in [found for form in solution.forms if form.opcode == opcode for _, found in form.fields]


def test_a_key_is_learnt_alike_whatever_is_learnt_beside_it(solution, tmp_path):
    alone = learn(tmp_path, keys=[toy.JUMP, toy.LOAD]).forms
    assert set(alone) == {form for form in solution.forms if form.opcode in ("JUMP", "LOAD")}


def test_a_stopped_run_resumes_without_its_finished_keys(solution, tmp_path):
    journal = Journal(tmp_path, 86, 0, 1)

    def stopping(words):
        if journal.fraction() > 0.6:
            raise KeyboardInterrupt
        return toy.ask(words)

    with pytest.raises(KeyboardInterrupt):
        learn(tmp_path, stopping)
    with journal.path.open("a") as file:
        file.write('[897, [["LOAD", "  fix')
    finished = journal.open(dict)[1].keys()
    asked = []
    assert learn(tmp_path, lambda words: asked.extend(words) or toy.ask(words)).forms == solution.forms
    assert finished
    assert all(sum(word & 0xFFF == key for word in asked) < 100 for key in finished)


def test_a_key_that_cannot_be_learnt_is_reported_and_never_printed(tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "_MOST_WORDS", 1500)

    def scrambled(words):
        return [
            oracle.Answer(f"NOISE.M{hash((word >> 12,)) % 5} ;" if word & 0xFFF == toy.JUMP else None, 0)
            for word in words
        ]

    result = learn(tmp_path, scrambled, [toy.JUMP])
    assert result.given_up
    assert not result.forms


def test_changes_name_a_word_that_prints_differently(solution, tmp_path):
    def renamed(words):
        return [
            answer._replace(text=answer.text and answer.text.replace(".U8", ".S8"))
            for answer in toy.ask(words)
        ]

    (change,), rewritten = changes(solution.forms, learn(tmp_path, renamed).forms)
    assert (change.opcode, rewritten) == ("LOAD", 0)
    assert change.before == toy.text(change.word, 0)
    assert change.after == change.before.replace(".U8", ".S8")
    assert changes(solution.forms, solution.forms) == ([], 0)
