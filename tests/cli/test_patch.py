"""The command, with cuobjdump, fatbinary, the linker and the loader as judges of what it writes."""

import os
import subprocess
import sys

import pytest
from byte_edits import BUILDS, build, flipped, grown, overwritten, words
from wrappers import DATA, recorded

import warpglass

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def extracted(tool, tmp_path):
    """The cubins that cuobjdump takes out of a file, in order, without padding."""

    def extract(path):
        names = [
            line.split()[-1]
            for line in tool(f"cuobjdump -all -xelf all {path}").splitlines()
            if "ELF" in line
        ]
        return [(tmp_path / name).read_bytes() for name in names]

    return extract


def test_the_command(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new, edited = tmp_path / "old.fatbin", tmp_path / "new.fatbin", tmp_path / "old.1.sm_86.cubin"
    old.write_bytes(recorded("old.fatbin"))
    old.chmod(0o751)
    program("warpglass", "extract", old)
    assert program("warpglass", "patch", old.name, edited.name, "-o", new) == (
        0,
        "",
        "warpglass: old.1.sm_86.cubin is the same as old.fatbin (cubin 1, sm_86)\n",
    )
    assert (new.read_bytes(), new.stat().st_mode) == (old.read_bytes(), old.stat().st_mode)

    edited.write_bytes(flipped(edited.read_bytes()))
    status, _, err = program("warpglass", "patch", old, edited, "-o", new)
    assert (status, " replaces " in err, "warpglass: warning: " in err) == (0, True, True)
    written, files = new.read_bytes(), sorted(os.listdir())  # noqa: PTH208
    for arguments in (["-o", old], ["-o", edited], ["-o", new, "--replace", "2"], []):
        status, out, err = program("warpglass", "patch", old, edited, *arguments)
        assert (status, out, err.count("\n")) == (2, "", 1)
    assert (old.read_bytes(), new.read_bytes()) == (recorded("old.fatbin"), written)
    assert sorted(os.listdir()) == files  # noqa: PTH208


@pytest.mark.parametrize(
    "name", ["mixed.fatbin", "lz4.fatbin", "concat.fatbin", "old.fatbin", "linked.o", "lib.a"]
)
def test_cuobjdump_reads_the_result(tool, extracted, tmp_path, name):
    expected = extracted(DATA / name)
    expected[0] = grown(expected[0], 4000)
    (tmp_path / name).write_bytes(warpglass.patch(DATA / name, expected[0]))
    assert extracted(name) == expected
    listed = tool(f"cuobjdump -lelf -lptx {DATA / name}").replace(str(DATA), str(tmp_path))
    assert tool(f"cuobjdump -lelf -lptx {name}") == listed
    if name == "lib.a":
        assert f"{words(expected[0], '')[0] % 2**64:#018x}" in tool(f"cuobjdump -sass -arch sm_86 {name}")


@pytest.mark.parametrize("flags", ["", "--ident kernels.cu"])
def test_headers_are_those_of_fatbinary(tool, tmp_path, flags):
    def packed(cubin):
        (tmp_path / "k.cubin").write_bytes(cubin)
        tool(f"fatbinary --create k.fatbin --image3=kind=elf,sm=120,file=k.cubin {flags}")
        return (tmp_path / "k.fatbin").read_bytes()

    old = build("old.sm_120")
    without_second_copy = overwritten(grown(old, 4000), 48, b"\4")
    assert warpglass.patch(packed(old), without_second_copy) == packed(without_second_copy)
    assert warpglass.patch(packed(without_second_copy), old) == packed(old)


def test_grown_objects_link_and_a_patched_library_loads(tool, extracted, tmp_path):
    """Each object hands out the size of its fatbin, through the same wrapper that nvcc's objects have."""
    cubins = {"a": build("old.sm_86"), "b": recorded("sm_86.cubin")}
    for name, cubin in cubins.items():
        (tmp_path / f"{name}.cubin").write_bytes(cubin)
        tool(f"fatbinary --create {name}.fatbin --image3=kind=elf,sm=86,file={name}.cubin")
        (tmp_path / f"{name}.c").write_text(
            f'asm(".section .nv_fatbin, \\"a\\"; .balign 8; fatbinData: .incbin \\"{name}.fatbin\\"; .text");'
            'extern const long fatbinData[] __attribute__((visibility("hidden")));'
            "struct { int magic, version; const long *data; } static volatile wrapper"
            ' __attribute__((section(".nvFatBinSegment"))) = {0x466243b1, 1, fatbinData};'
            f"long size_{name}(void) {{ return (int)wrapper.data[0] == 0xba55ed50 ? wrapper.data[1] : -1; }}"
        )
    tool("cc -c -fPIC a.c b.c")
    tool("ld -r a.o b.o -o both.o")
    tool("ar rcs both.a a.o b.o")
    edited = grown(cubins["a"], 2008)

    def sizes(library):
        script = f"import ctypes; l = ctypes.CDLL('./{library}'); print(l.size_a(), l.size_b())"
        return [int(size) - 64 for size in subprocess.check_output([sys.executable, "-c", script]).split()]

    for name in ("both.o", "both.a"):
        (tmp_path / f"new-{name}").write_bytes(warpglass.patch(name, edited))
        tool(f"cc -shared -u size_a -u size_b new-{name} -o linked.so")
        assert extracted("linked.so") == [edited, cubins["b"]]
        assert sizes("linked.so") == [len(edited), len(cubins["b"])]

    larger = grown(cubins["a"], 3000)
    (tmp_path / "new.so").write_bytes(warpglass.patch("linked.so", larger, compress=True))
    assert extracted("new.so") == [larger, cubins["b"]]
    assert sizes("new.so") == sizes("linked.so")


def test_nvlink_takes_an_edit_from_an_object_of_nvcc(tool, tmp_path):
    tool(f"nvcc -c -rdc=true -arch=sm_90 {BUILDS / 'kernels.cu'} -o old.o")
    (tmp_path / "new.o").write_bytes(warpglass.patch("old.o", build("new.rdc")))
    tool("nvlink -arch sm_90 new.o -o linked.cubin")
    assert "PMTRIG" in tool("cuobjdump -sass linked.cubin")
