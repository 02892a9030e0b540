import random

import pytest
from byte_edits import build, code, flipped, renamed, text, with_words, words

import warpglass
from warpglass.containers.image import Image, Source
from warpglass.example import FOLDER
from warpglass.gpus.archs import Arch
from warpglass.isa.roles import uses
from warpglass.program.diff.code import Code
from warpglass.program.diff.instructions import compare_code
from warpglass.program.kernel import kernels_in

EXAMPLE = (FOLDER / "example.sm_86.cubin").read_bytes()
SM_86 = Arch(86)


def compared(old, new, name):
    return compare_code(*(Code(warpglass.load(cubin).kernel(name)) for cubin in (old, new)))


def raw(words):
    data = memoryview(code(words))
    return Code(kernels_in(Image("words", SM_86, Source("raw"), len(data), lambda: data))[0])


def shown(result):
    return [((row.new or row.old).text, *row.changes) for row in result.rows if row.changes]


def index_of(cubin, name, start):
    return next(n for n, word in enumerate(words(cubin, name)) if text(word).startswith(start))


@pytest.mark.parametrize(
    ("name", "start", "bits", "change"),
    [
        ("saxpy", "MOV R5, 0x4", 1 << 35, "text"),
        ("saxpy", "ISETP.GE", 1 << 76, "text"),
        ("saxpy", "@P0 EXIT", 1 << 15, "text"),
        ("saxpy", "FFMA", 1 << 24, "data_flow"),
        ("saxpy", "@P0 EXIT", 1 << 12, "data_flow"),
        ("saxpy", "LDG", 1 << 33, "data_flow"),  # The descriptor's register, which the text leaves out.
        ("saxpy", "FFMA", 1 << 105, "control"),
        ("saxpy", "FFMA", 1 << 121, "control"),
        ("saxpy", "MOV R5, 0x4", 1 << 64, "hidden_bits"),
        ("interpret", "@!P0 BRA", 1 << 36, "destination"),
        ("interpret", "BSSY", 1 << 36, "destination"),
    ],
)
def test_each_kind_of_change_is_one_line(name, start, bits, change):
    index = index_of(EXAMPLE, name, start)
    result = compared(EXAMPLE, flipped(EXAMPLE, name, index, bits), name)
    assert [(row.new.instruction.address, row.changes) for row in result.rows if row.changes] == [
        (16 * index, (change,))
    ]


def test_a_nan_with_another_payload():
    nan = words(EXAMPLE, "interpret")[index_of(EXAMPLE, "interpret", "FADD R0, R0, 1")] | 0x7FC00000 << 32
    assert text(nan) == text(nan ^ 1 << 32)
    assert shown(compare_code(raw([nan]), raw([nan ^ 1 << 32]))) == [("FADD R0, R0, +QNAN", "hidden_bits")]


def test_no_flipped_bit_goes_unreported():
    old = words(EXAMPLE, "saxpy")[:15]
    for index in (3, 10, 13):
        for bit in range(128):
            new = [word ^ (n == index) << bit for n, word in enumerate(old)]
            assert shown(compare_code(raw(old), raw(new))), (index, bit)


def test_a_reader_with_the_same_text_is_shown_when_its_source_moved():
    index, new = index_of(EXAMPLE, "saxpy", "MOV R5"), words(EXAMPLE, "saxpy")
    new[index] = renamed(new[index], {5: 9})
    assert shown(compared(EXAMPLE, with_words(EXAMPLE, "saxpy", new), "saxpy")) == [
        ("MOV R9, 0x4", "result"),
        ("IMAD.WIDE R2, R4, R5, c[0x0][0x168]", "data_flow"),
        ("IMAD.WIDE R4, R4, R5, c[0x0][0x170]", "data_flow"),
    ]


@pytest.mark.parametrize("name", ["saxpy", "sum", "interpret"])
def test_a_consistent_renaming_shows_no_line(name):
    old = words(EXAMPLE, name)
    new = [renamed(word, {n: n + 32 for n in range(2, 32)}) for word in old]
    result = compared(EXAMPLE, with_words(EXAMPLE, name, new), name)
    assert (shown(result), result.renamed) == ([], sum(a != b for a, b in zip(old, new, strict=True)))


def test_one_life_of_a_register_can_be_renamed_alone():
    new = words(EXAMPLE, "saxpy")
    for index in (2, 3):  # R3 holds the thread's index here, and half of an address later.
        new[index] = renamed(new[index], {3: 9})
    result = compared(EXAMPLE, with_words(EXAMPLE, "saxpy", new), "saxpy")
    assert (shown(result), result.renamed) == ([], 2)


def test_code_that_others_call_cannot_rename_what_it_is_handed():
    old = [words(EXAMPLE, "saxpy")[index_of(EXAMPLE, "saxpy", "FFMA")]]
    assert shown(compare_code(raw(old), raw([renamed(old[0], {2: 6})])))[0][1:] == ("data_flow",)


def test_the_arguments_of_a_call_cannot_be_renamed():
    old = build("old.sm_86")
    new = with_words(
        old, "moves", [renamed(w, {n: n + 32 for n in range(2, 32)}) for w in words(old, "moves")]
    )
    assert shown(compared(old, new, "moves")) == [("CALL.ABS.NOINC R44", "data_flow")]


def run_a_path(lines, seed):
    """Every value read along one path. A value is a hash of how it was made, and picks the branches."""
    held, reads, returns, index = {}, [], [], 0
    while len(reads) < 400:
        line = lines[index]
        instruction, found = line.instruction, uses(line.instruction, SM_86)
        index += 1
        if guard := instruction.guard:
            reads.append(value := held.get(guard.lstrip("!"), 0))
            if hash((seed, value)) >> 20 & 1 == guard.startswith("!"):
                continue
        values = tuple(held.get(name, 0) for use in found if use.reads for name in use.names)
        reads.append(values)
        for position, name in enumerate(name for use in found if use.writes for name in use.names):
            held[name] = hash((index, position, values))
        if instruction.opcode == "EXIT":
            break
        if instruction.opcode == "RET":
            index = returns.pop()
        elif instruction.opcode in ("BRA", "CALL"):
            returns += [index] * (instruction.opcode == "CALL")
            index = line.places[0] // 16
    return reads


def test_a_renaming_is_claimed_only_where_running_the_code_agrees():
    rng, claimed, refuted = random.Random(5), 0, 0
    for name in ["sum", "interpret"] * 100:
        old = words(EXAMPLE, name)
        start, (a, b) = rng.randrange(len(old)), rng.sample([0, *range(2, 16)], 2)
        span = range(start, start + rng.choice([2, 3, 5, 20, 200]))
        new = [renamed(word, {a: b, b: a}) if n in span else word for n, word in enumerate(old)]
        codes = [Code(warpglass.load(c).kernel(name)) for c in (EXAMPLE, with_words(EXAMPLE, name, new))]
        if shown(compare_code(*codes)):
            refuted += 1
        elif new != old:
            claimed += 1
            for seed in range(12):
                assert run_a_path(codes[0].lines, seed) == run_a_path(codes[1].lines, seed), (
                    name,
                    span,
                    a,
                    b,
                )
    assert claimed > 5 and refuted > 20


def test_an_insertion_among_lines_of_one_shape():
    add = words(EXAMPLE, "saxpy")[index_of(EXAMPLE, "saxpy", "FFMA")]
    old = [renamed(add, {7: 8 + n % 50}) for n in range(200)]
    assert shown(compare_code(raw(old), raw([*old[:70], add, *old[70:]]))) == [(text(add)[:-2], "added")]


def test_more_writes_than_are_followed():
    guarded = words(EXAMPLE, "saxpy")[index_of(EXAMPLE, "saxpy", "MOV R5")] & ~0xF000
    use = words(EXAMPLE, "saxpy")[index_of(EXAMPLE, "saxpy", "IMAD.WIDE R2")]
    old = [*(guarded | n % 6 << 12 for n in range(100)), use]
    new = [*old[:98], renamed(old[98], {5: 9}), *old[99:]]
    assert shown(compare_code(raw(old), raw(new)))[-1] == (text(use)[:-2], "data_flow")


@pytest.mark.parametrize("kind", ["sm_86", "sm_120", "rdc"])
def test_moved_addresses_are_not_changes(kind):
    result = compared(build(f"old.{kind}"), build(f"new.{kind}"), "moves")
    moved = [row for row in result.rows if row.old and row.new and row.old.places != row.new.places]
    assert {row.new.instruction.opcode for row in moved} >= {"BRA", "BRX", "MOV"}
    assert [row for row in moved if row.changes] == []
    assert ("PMTRIG 0x2", "added") in shown(result)
