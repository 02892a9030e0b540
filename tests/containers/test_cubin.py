"""Expected values are what `cuobjdump -elf` 13.5 prints for the recorded cubins."""

import io

import pytest
import wrappers
from elftools.elf.elffile import ELFFile
from wrappers import EXIT, NOP, recorded

from warpglass import Error, load
from warpglass.containers.cubin import Cubin

REVERSE = "_ZN4demo7reverseIiEEvPT_i"


def function(cubin, name):
    return next(function for function in cubin.functions if function.name == name)


@pytest.mark.parametrize("name", ["sm_86.cubin", "rdc.cubin", "old50.cubin"])
def test_sections_and_symbols_agree_with_pyelftools(name):
    cubin, reference = Cubin(recorded(name)), ELFFile(io.BytesIO(recorded(name)))
    assert [(s.name, s.offset, s.size, s.link, s.info) for s in cubin.sections] == [
        (s.name, s["sh_offset"], s["sh_size"], s["sh_link"], s["sh_info"]) for s in reference.iter_sections()
    ]
    assert [(s.name, s.value, s.size) for s in cubin.symbols] == [
        (s.name, s["st_value"], s["st_size"]) for s in reference.get_section_by_name(".symtab").iter_symbols()
    ]


def test_arch_is_read_from_either_abi():
    old = [kernel._cubin for kernel in load(recorded("old.fatbin")).kernels]
    new = [kernel._cubin for kernel in load(recorded("lz4.fatbin")).kernels]
    assert [(c.abi, str(c.arch), c.virtual_sm) for c in old] == [(7, "sm_86", 50), (7, "sm_90a", 50)]
    assert [(c.abi, str(c.arch), c.virtual_sm) for c in new] == [(8, "sm_86", 80), (8, "sm_90a", 80)]


@pytest.mark.parametrize(
    ("name", "base", "layout"),
    [
        ("saxpy", 0x160, [(0, 0, 4), (1, 4, 4), (2, 8, 8), (3, 16, 8)]),
        ("_Z5largec5LargePi", 0x1A80, [(0, 0, 1), (1, 4, 0x12C0), (2, 0x12C8, 8)]),
    ],
)
def test_parameters_in_both_of_their_encodings(name, base, layout):
    cubin = Cubin(recorded("sm_86.cubin"))
    assert cubin.parameters(function(cubin, name)) == layout
    assert cubin.parameter_base(function(cubin, name)) == base


def test_resources():
    cubin = Cubin(recorded("sm_86.cubin"))
    assert cubin.resources(function(cubin, REVERSE)) == (12, 16, 256, 0, {0: 364}, 1)


def test_relocations_with_and_without_addends():
    cubin = Cubin(recorded("rdc.cubin"))
    found = [(r.offset, r.symbol.name, r.addend) for r in cubin.relocations(function(cubin, REVERSE).section)]
    assert found[1:4] == [(0x1C0, "counter", 0), (0x190, "_Z5twicef", 0), (0x180, REVERSE, 0x1A0)]
    cubin = Cubin(recorded("sm_86.cubin"))
    (address,) = cubin.relocations(cubin.section(".nv.constant4"))
    assert (address.offset, address.symbol.name, address.addend) == (0, "counter", None)


def test_more_sections_than_the_header_can_count():
    cubin = Cubin(wrappers.cubin({"first": NOP, "last": EXIT}, spare_sections=66_000))
    assert [(f.name, f.symbol.section, f.code) for f in cubin.functions] == [
        ("first", 66_005, NOP),
        ("last", 66_006, EXIT),
    ]


def test_names_that_share_a_long_tail_cannot_multiply_memory():
    symbols = b"".join(offset.to_bytes(4, "little") + bytes(20) for offset in range(1000))
    tables = [(".strtab", b"a" * 100_000 + b"\0", 3, 0, 0, 0), (".symtab", symbols, 2, 0, 2, 0)]
    with pytest.raises(Error, match="names do not fit"):
        _ = Cubin(wrappers.elf(tables, 190)).symbols
