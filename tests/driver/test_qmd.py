"""Launch descriptors that tinygrad built."""

import json
from pathlib import Path

import pytest
from push_buffers import incrementing, pack, upload, words_of

import warpglass
from warpglass.driver import qmd
from warpglass.driver.classes import Classes

RECORDED = json.loads((Path(__file__).parents[1] / "data" / "driver" / "descriptors.json").read_text())
BY_LAYOUT = {each["layout"]: each for each in RECORDED["descriptors"]}
FAMILIES = {"C6C0": "AMPERE_A", "CEC0": "BLACKWELL_B"}
AMPERE = BY_LAYOUT["QMDV03_00"]


@pytest.mark.parametrize("layout", BY_LAYOUT)
def test_the_values_put_in_come_out_and_go_back(program, tmp_path, layout):
    case = BY_LAYOUT[layout]
    command = ["warpglass", "push", "--qmd", tmp_path / "in", FAMILIES[case["class"]]]
    (tmp_path / "in").write_bytes(bytes.fromhex(case["bytes"]))
    record = json.loads(program(*command, "--json").out)
    assert (record["layout"], {name: record["fields"][name] for name in case["fields"]}) == (
        layout,
        case["fields"],
    )
    (tmp_path / "in").write_text(program(*command).out)
    assert program(*command, "--encode", "-o", tmp_path / "out") == (0, "", "")
    assert (tmp_path / "out").read_bytes().hex() == case["bytes"]


def test_each_published_version_is_told_by_its_own_bits():
    layouts = qmd.Layouts(Classes().structures, 0)
    assert len(layouts.all) == 13
    for name in layouts.all:
        bits = (int(name[4:6]) << 4 | int(name[7:])) << (464 if name >= "QMDV05" else 576)
        assert qmd.Descriptor(bits.to_bytes(384, "little"), layouts).layout.name == name


def test_one_that_states_no_version_is_read_as_the_oldest_of_its_class(program, tmp_path):
    (tmp_path / "in").write_bytes(bytes(256))
    status, out, err = program("warpglass", "push", "--qmd", tmp_path / "in", "KEPLER")
    assert (status, "LAYOUT = QMDV00_06" in out, "states no published version" in err) == (0, True, True)


def test_the_layout_gives_the_version_unless_that_is_written(program, tmp_path):
    command = ["warpglass", "push", "--qmd", tmp_path / "in", "BLACKWELL", "--encode", "-o", tmp_path / "out"]
    (tmp_path / "in").write_text("my_kernel's descriptor\nLAYOUT = QMDV05_00\n")
    assert program(*command) == (0, "", "")
    assert int.from_bytes((tmp_path / "out").read_bytes(), "little") == 0x50 << 464
    (tmp_path / "in").write_text("LAYOUT = QMDV05_00\nQMD_MAJOR_VERSION = 0\n")
    assert "its version fields are not those of QMDV05_00" in program(*command).err


def launched(data):
    notes = [
        note
        for each in warpglass.push(data, "AMPERE_A")
        for m in each["methods"]
        for note in m.get("notes", ())
    ]
    return [note["fields"] for note in notes if note["kind"] == "descriptor"]


def test_a_descriptor_is_found_inline_and_in_uploaded_memory():
    data, launch = bytes.fromhex(AMPERE["bytes"]), incrementing(1, 0x2B4, 0x1234)
    inline = incrementing(1, 0x318, 0, 0x1234, *words_of(data))
    halves = upload(0x123480, data[128:] + b"\xff" * 16) + upload(0x123400, data[:128])
    for fields in (*launched(inline), *launched(halves + launch), None)[:2]:
        assert fields.items() >= AMPERE["fields"].items()
    (patched,) = launched(upload(0x123400, data) + upload(0x123430, pack(77)) + launch)
    assert patched["CTA_RASTER_WIDTH"] == 77
    assert launched(upload(0x123400, data[:252]) + launch) == []
