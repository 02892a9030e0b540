"""Against what Mesa 25.0.7 submitted and decoded, and the headers that people posted."""

import re

import pytest

import warpglass

CHIPS = ["nv50", "nva3", "nvc0", "nve4", "nvf0", "nv120", "nv140", "nv172"]


def packets(text):
    """For each packet: its header, and each method's line with those of its fields."""
    parts = re.split(r"(?m)^\[0x\w+\] ", re.sub(r"(?m)^\t\t//.*\n", "", text))[1:]
    return [[piece.strip().split("\n\t\t") for piece in part.split("\tmthd ")] for part in parts]


@pytest.mark.parametrize("name", [*CHIPS[2:], "nvk-nv172"])
def test_what_mesa_prints_we_print_alike(program, samples, name):
    decoded, chip = samples / "graphics" / f"{name}.decoded.txt", name.removeprefix("nvk-")
    source = decoded if chip != name else decoded.with_name(f"{name}.push")  # NVK's has no words beside it.
    status, out, _ = program("warpglass", "push", source, chip)
    theirs = packets(decoded.read_text())
    ours = zip(packets(out)[-len(theirs) :], list(warpglass.push(source, chip))[-len(theirs) :], strict=True)
    assert (status, len(theirs) > 100) == (0, True)
    for (header, *methods), ((our_header, *our_methods), record) in zip(theirs, ours, strict=True):
        assert header == our_header
        for (title, *fields), (our_title, *our_fields), method in zip(
            methods, our_methods, record["methods"], strict=True
        ):
            assert title in (our_title, f"{our_title[:4]} unknown method")
            # Mesa prints the word where it has no fields, and takes Kepler's for Fermi's compute class.
            assert (
                fields == [f".VALUE = {method['value']:#x}"]
                or [f for f in our_fields if f in fields] == fields
            )


@pytest.mark.parametrize("chip", CHIPS)
def test_every_sample_decodes_and_returns_to_its_words(program, samples, tmp_path, chip):
    sample = samples / "graphics" / f"{chip}.push"
    status, out, _ = program("warpglass", "push", sample, chip)
    (tmp_path / "text").write_text(out)
    assert program("warpglass", "push", tmp_path / "text", chip, "--encode", "-o", tmp_path / "words") == (
        0,
        "",
        "",
    )
    assert (status, (tmp_path / "words").read_bytes()) == (0, sample.read_bytes())
    assert out.count("unknown method") <= 3
    if chip not in CHIPS[:2]:
        macro_words = re.findall(r"// [0-9a-f]{4}  ((?:[0-9a-f]{8} )+)", out)
        assert len("".join(macro_words).split()) == out.count("LOAD_MME_INSTRUCTION_RAM\n") > 300
        assert (len(re.findall(r"// .* shader at", out)), "unknown_" in out, "warning" in out) == (
            5,
            False,
            False,
        )


def test_every_header_returns_bit_for_bit(program, samples, tmp_path):
    paths = [*samples.glob("graphics/*.bin"), *samples.glob("graphics/*.header")]
    assert len(paths) == 32
    for path in paths:
        (tmp_path / "text").write_text(program("warpglass", "header", path).out)
        assert program("warpglass", "header", tmp_path / "text", "--encode", "-o", tmp_path / "words") == (
            0,
            "",
            "",
        )
        assert (tmp_path / "words").read_bytes() == path.read_bytes()[: 128 if "nv172" in path.name else 80]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        (
            "vertex-shader.gk110",
            [
                "// vertex shader",
                "VERSION = 3",
                "SASS_VERSION = 2",
                "DOES_LOAD_OR_STORE = TRUE",
                "bits[25:26] = 1  // bit 25",
            ],
        ),
        (
            "tess-control-header.gm107",
            [
                "// tessellation control",
                "THREADS_PER_INPUT_PRIMITIVE = 3",
                "PER_PATCH_ATTRIBUTE_COUNT = 6",
                "bits[124:128] = 0x6  // 0x60000000 in word 3: the second copy of PER_PATCH",
            ],
        ),
    ],
)
def test_the_posted_headers(program, samples, tmp_path, name, lines):
    path = samples / "forum" / f"{name}.txt"
    out = program("warpglass", "header", path).out
    assert [line for line in lines if f"\n{line}" not in f"\n{out}"] == []
    (tmp_path / "text").write_text(out)
    program("warpglass", "header", tmp_path / "text", "--encode", "-o", tmp_path / "words")
    posted = b"".join(bytes.fromhex(word)[::-1] for word in re.findall(r"(?m)^0x(\w{8})", path.read_text()))
    assert (tmp_path / "words").read_bytes() == posted


@pytest.mark.parametrize("stage", ["vs", "tcs", "tes", "gs", "fs"])
def test_the_ampere_shaders_print_as_nvdisasm_prints_them(program, tool, samples, tmp_path, stage):
    path = samples / "graphics" / f"nv172_{stage}.bin"
    (tmp_path / "code").write_bytes(path.read_bytes()[128:])
    theirs = re.findall(r"/\*\w{4}\*/ +(.*;)", tool("nvdisasm -b SM86", tmp_path / "code"))
    assert [str(each) for each in warpglass.load(path, arch="sm_86").kernels[0].instructions] == theirs
    assert program("warpglass", "dis", path, "--arch", "sm_86")[::2] == (0, "")
    uploaded = program("warpglass", "push", path.with_name("nv172.push"), "GA102").out
    assert "\n".join(theirs) in "\n".join(re.findall(r"// /\*\w{4}\*/ (.*?;)", uploaded))
