import random
import re
import struct
import warnings

import lz4.block
import pytest
from byte_edits import build, flipped, grown, overwritten
from wrappers import EXIT, NOP, ar, coff, cubin, elf, entry, fatbin, recorded, wheel

import warpglass
from warpglass.containers import fatbin_writing
from warpglass.containers.image import Source, as_file
from warpglass.containers.search import Search

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RECORDED = ("mixed.fatbin", "lz4.fatbin", "concat.fatbin", "old.fatbin", "linked.o", "lib.a")
OLD, OTHER = build("old.sm_86"), recorded("sm_86.cubin")


def images(data):
    search = Search()
    search.add(memoryview(data), Source("file"))
    assert not search.problems
    return search.images


def contents(data):
    return [bytes(as_file(image)) for image in images(data)]


def stored(data):
    outer = (image.entry.parent or image.entry for image in images(data))
    return [bytes(e.header) + bytes(e.payload) for e in outer]


def library(*fatbins):
    return elf([(".nv_fatbin", b"".join(fatbins)), (".text", b"host code")])


def loosely_packed(plain, sm, kind=2):
    packed = lz4.block.compress(plain, mode="fast", acceleration=1000, store_size=False)
    return entry(packed, sm, kind, 0x2011, len(plain))


def warned(*arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warpglass.patch(*arguments, **options)
    return "\n".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("name", RECORDED)
def test_an_unchanged_cubin_gives_the_input_back(name):
    data = recorded(name)
    for image in images(data):
        if image.kind == "cubin":
            assert warpglass.patch(data, bytes(as_file(image))) == data


@pytest.mark.parametrize("name", RECORDED)
@pytest.mark.parametrize("edit", [flipped, lambda old: grown(old, 4000)], ids=["same size", "grown"])
def test_each_cubin_keeps_its_codec_and_the_others_their_bytes(name, edit):
    data = recorded(name)
    for index, image in enumerate(before := images(data)):
        if image.kind == "cubin":
            expected = contents(data)
            expected[index] = edit(expected[index])
            result = warpglass.patch(data, expected[index])
            assert contents(result) == expected
            assert [i.entry.flags for i in images(result)] == [i.entry.flags for i in before]
            own = stored(data)[index]
            assert all(a == b for a, b in zip(stored(data), stored(result), strict=True) if a != own)


@pytest.mark.parametrize(
    "wrap",
    [
        library,
        lambda data: coff([(".nv_fatb", data)], image=True),
        lambda data: coff([(".nv_fatb", data)], image=False),
        lambda data: elf([(".data", b"before" + data + b"after")]),
        lambda data: ar({"a.o": library(data)}, bsd=True),
    ],
    ids=["library", "dll", "obj", "data", "archive"],
)
@pytest.mark.parametrize("name", ["mixed.fatbin", "lz4.fatbin", "concat.fatbin"])
def test_nothing_outside_the_fatbin_changes_in_a_host(wrap, name):
    inner = recorded(name)
    host = wrap(inner)
    start, edited = host.index(inner), flipped(next(c for c in contents(inner) if c.startswith(b"\x7fELF")))
    result = warpglass.patch(host, edited)
    assert edited in contents(result)
    assert overwritten(result, start + 16, inner[16:]) == host


def test_several_cubins_at_once():
    data = fatbin(entry(OLD, 86)) + fatbin(entry(OTHER, 86), entry(build("old.sm_120"), 120))
    edited = [grown(old, 4000) for old in contents(data)]
    assert contents(warpglass.patch(data, *reversed(edited))) == edited


def test_too_large_says_by_how_much_and_what_helps():
    ptx = entry(random.Random(1).randbytes(4000), 86, kind=1)
    host, edited = library(fatbin(entry(OLD, 86), ptx)), grown(OLD, 2000)
    message = (
        "2,000 bytes too large; compress= stores it compressed; drop_ptx= removes the 4,064 bytes of PTX"
    )
    with pytest.raises(warpglass.Error, match=message):
        warpglass.patch(host, edited)
    packed, without = (
        warpglass.patch(host, edited, compress=True),
        warpglass.patch(host, edited, drop_ptx=True),
    )
    assert (contents(packed)[0], stored(packed)[1], images(packed)[0].entry.flags) == (edited, ptx, 0x2011)
    assert (contents(without), len(without), len(packed)) == ([edited], len(host), len(host))
    assert not images(warpglass.patch(host, flipped(OLD), compress=True))[0].entry.compressed


def test_neighbours_are_packed_tighter_only_as_far_as_needed():
    small = loosely_packed(b".version 8.0\n" * 50, 86, kind=1)
    host = library(fatbin(small, entry(OLD, 86), loosely_packed(build("old.sm_120"), 120)))
    edited = grown(OLD, 2000)
    result = warpglass.patch(host, edited)
    assert contents(result) == [contents(host)[0], edited, contents(host)[2]]
    assert (len(result), stored(result)[0], images(result)[2].entry.flags) == (len(host), small, 0x2011)


def test_room_that_one_patch_left_serves_the_next():
    host = library(fatbin(entry(grown(OLD, 4000), 86), entry(OTHER, 86)))
    result = warpglass.patch(warpglass.patch(host, OLD), grown(OTHER, 4000))
    assert (contents(result), len(result)) == ([OLD, grown(OTHER, 4000)], len(host))


def test_nothing_moves_beside_an_entry_of_an_unknown_kind():
    data = fatbin(entry(OLD, 86), loosely_packed(OTHER, 86), entry(b"an index", 0, kind=0x20))
    assert warpglass.patch(data, flipped(OLD)) == data.replace(OLD, flipped(OLD))
    with pytest.raises(warpglass.Error, match="2,000 bytes too large"):
        warpglass.patch(data, grown(OLD, 2000))


def test_a_bare_cubin_in_data():
    host = elf([(".data", b"before" + grown(OLD, 2000) + b"after")])
    assert warpglass.patch(host, OLD) == host.replace(grown(OLD, 2000), OLD + bytes(2000))
    with pytest.raises(warpglass.Error, match="8 bytes too large"):
        warpglass.patch(host, grown(OLD, 2008))


def test_ptx_is_dropped_from_a_concatenated_entry():
    data = recorded("concat.fatbin")
    assert contents(warpglass.patch(data, contents(data)[2], drop_ptx=True)) == contents(data)[2:]


def varied(seed, changed=0):
    """A kernel of 200 words, of which `changed` are others than in the rest of its seed."""
    return cubin({"k": bytes(16 * changed) + random.Random(seed).randbytes(16 * 200)[16 * changed :]})


def test_among_kernels_of_one_name_the_nearest_is_the_original():
    host = library(*(fatbin(entry(varied(seed), 86)) for seed in range(3)))
    assert contents(warpglass.patch(host, varied(1, 3))) == [varied(0), varied(1, 3), varied(2)]
    with pytest.raises(warpglass.Error, match=r"3 cubins .* choose with replace= from 2, 1, 3"):
        warpglass.patch(host, varied(1, 100))


def test_equal_originals_must_be_chosen(tmp_path):
    path, edited = tmp_path / "lib.so", varied(0, 1)
    path.write_bytes(library(*[fatbin(entry(varied(0), 86))] * 3))
    with pytest.raises(warpglass.Error, match="choose with replace= from 1, 2, 3"):
        warpglass.patch(path, edited)
    named = tmp_path / "lib.2.sm_86.cubin"
    named.write_bytes(edited)
    for source, choice, replaced in [
        (named, None, [2]),
        (named, 3, [3]),
        (edited, "1, 3", [1, 3]),
        (edited, ["out/lib.1.sm_86.cubin"], [1]),
    ]:
        result = contents(warpglass.patch(path, source, replace=choice))
        assert [number for number, held in enumerate(result, 1) if held == edited] == replaced


def test_members_of_an_archive_are_chosen_by_name():
    member = library(fatbin(entry(OLD, 86)))
    archive = ar({"a.o": member, "b.o": member})
    with pytest.raises(warpglass.Error, match=re.escape("name one of a.1.sm_86.cubin, b.1.sm_86.cubin")):
        warpglass.patch(archive, flipped(OLD), replace=1)
    assert contents(warpglass.patch(archive, flipped(OLD), replace="b.1.sm_86.cubin")) == [OLD, flipped(OLD)]


def test_warnings():
    mixed = recorded("mixed.fatbin")
    text = warned(mixed, flipped(contents(mixed)[2]))
    assert "the driver may choose the unedited sm_90a cubin beside it: 3" in text
    assert "the cubins beside it for sm_86, sm_100f, sm_103f are unedited" in text
    assert "the PTX beside it is unedited" in text
    assert "PTX" not in warned(mixed, flipped(contents(mixed)[2]), drop_ptx=True)
    assert warned(mixed, contents(mixed)[2]) == warned(fatbin(entry(OLD, 86)), flipped(OLD)) == ""

    copies = fatbin(entry(cubin({"k": EXIT, "j": EXIT}), 86)) + fatbin(entry(cubin({"k": EXIT}, 80), 80))
    assert "k is also in 1 other cubin for sm_80" in warned(copies, cubin({"k": NOP + EXIT, "j": EXIT}))
    assert warned(copies, cubin({"k": EXIT, "j": NOP + EXIT})) == ""

    linked = elf([("__nv_relfatbin", fatbin(entry(build("old.rdc"), 90)))])
    assert "is not run" in warned(linked, build("new.rdc"))
    dll = coff([(".nv_fatb", fatbin(entry(OLD, 86)))], image=True)
    assert warned(dll, flipped(OLD)) == ""
    assert "signature" in warned(overwritten(dll, 88 + 144, struct.pack("<II", 8, 8)), flipped(OLD))
    assert "the parameters of" in warned(dll, cubin({"scale": EXIT, "moves": EXIT}))


HOST = fatbin(entry(cubin({"a": EXIT, "b": EXIT}), 86))
EDITED = cubin({"a": NOP + EXIT, "b": EXIT})
REFUSED = {
    "it also holds b": (HOST, [cubin({"a": EXIT})], {}),
    "it does not hold c": (HOST, [cubin({"a": EXIT, "b": EXIT, "c": EXIT})], {}),
    "no sm_86 cubin of <bytes> holds z": (HOST, [cubin({"z": EXIT})], {}),
    "holds no machine code for sm_90": (HOST, [cubin({"a": EXIT}, 90)], {}),
    "it is for sm_86, not sm_90": (HOST, [cubin({"a": EXIT}, 90)], {"replace": 1}),
    "one of the two is relocatable": (HOST, [overwritten(EDITED, 16, b"\1")], {}),
    "has no such cubin; it has 1": (HOST, [EDITED], {"replace": 2}),
    "an original for each edited cubin": (HOST, [EDITED], {"replace": [1, 1]}),
    "<cubin 1> and <cubin 2> would both replace": (HOST, [EDITED, EDITED], {}),
    "no edited cubin": (HOST, [], {}),
    "<cubin 1>: is not a cubin": (HOST, [b"EXIT ;"], {}),
    "<cubin 1>: cut short": (HOST, [EDITED[:-9]], {}),
    "<bytes>: cut short": (HOST[:-9], [EDITED], {}),
    "<bytes>: is a cubin": (EDITED, [HOST], {}),
    "is a zip; unzip it and patch the member, such as lib.so": (wheel({"lib.so": HOST}), [EDITED], {}),
    "is a listing": (recorded("nvdisasm-hex.txt"), [EDITED], {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    container, cubins, options = REFUSED[message]
    with pytest.raises(warpglass.Error, match=message):
        warpglass.patch(container, *cubins, **options)


def test_a_result_that_reads_back_wrong_is_not_given_out(monkeypatch):
    data, pack = recorded("lz4.fatbin"), fatbin_writing.pack_lz4
    monkeypatch.setattr(
        fatbin_writing, "pack_lz4", lambda plain, effort: pack(flipped(plain, index=1), effort)
    )
    with pytest.raises(warpglass.Error, match="does not read back"):
        warpglass.patch(data, flipped(contents(data)[0]))


@pytest.mark.parametrize("name", RECORDED)
def test_damage_is_refused_or_does_no_harm(name):
    rng, data = random.Random(name), recorded(name)
    edited = grown(next(c for c in contents(data) if c.startswith(b"\x7fELF")), 2000)
    for _ in range(60):
        at = rng.choice([rng.randrange(400), rng.randrange(len(data)), len(data) - 1 - rng.randrange(1500)])
        try:
            result = warpglass.patch(overwritten(data, at, rng.randbytes(1)), edited)
        except warpglass.Error:
            continue
        assert warpglass.load(result, strict=False).kernels
