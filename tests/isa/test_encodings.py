"""The committed tables against nvdisasm: its recorded answers, and a seeded sample of live ones."""

import random
from pathlib import Path

import pytest

import warpglass
from warpglass.errors import Error
from warpglass.gpus.archs import Arch, parse_arch
from warpglass.isa import tablefile
from warpglass.isa.model import Table
from warpglass.solver import family
from warpglass.solver.probes import random_word
from warpglass.solver.selftest import compare, flip_bits

RECORDED = Path(__file__).parents[1] / "data" / "encodings"
# docs/accuracy.md: the tables refuse a few legal modifiers of F2FP with a uniform source.
MISSED = {0x100FC204BC893234EED28766AF6AEC3E, 0x000FE37ADD6141F7729DFC67CF7CAC3E}
SMS = sorted({arch.sm for arch in tablefile.read_archs()})


@pytest.fixture(scope="module")
def forms():
    return tablefile.read_forms()


def recorded(name):
    lines = [line for line in (RECORDED / name).read_text().splitlines() if line and line[0] != "#"]
    for arch, address, word, text in (line.split(" ", 3) for line in lines):
        yield parse_arch(arch), int(address, 16), int(word, 16), None if text == "refused" else text


def compiled(arch, word, address):
    (instruction,) = warpglass.decode(word.to_bytes(16, "little"), arch=str(arch), address=address)
    return str(instruction) if instruction.known else None


@pytest.mark.parametrize(("name", "least"), [("cases.txt", 30), ("probes.txt", 2000)])
def test_both_decoders_print_what_nvdisasm_did(forms, name, least):
    tables = {sm: Table(tablefile.forms_of(forms, sm)) for sm in SMS}
    cases = list(recorded(name))
    assert len(cases) >= least
    for arch, address, word, text in cases:
        text = None if word in MISSED else text
        assert tables[arch.sm].text(word, address) == text, f"{arch} {word:032x}"
        assert compiled(arch, word, address) == text, f"{arch} {word:032x}"


@pytest.mark.usefixtures("nvdisasm")
@pytest.mark.parametrize("sm", SMS)
def test_random_words_print_as_live_nvdisasm_prints_them(forms, sm):
    rng, arch = random.Random(sm), Arch(sm)
    # sm_75's attribute loads and stores are left to the recorded cases: random ones stop nvdisasm.
    mine = [form for form in tablefile.forms_of(forms, sm) if sm > 75 or form.opcode not in ("ALD", "AST")]
    words = [random_word(rng, family.KEY_MASK, form.value & family.KEY_MASK) for form in mine * 2]
    words += [flip_bits(rng, word) for word in words]
    result = compare(arch, words, lambda word, address: compiled(arch, word, address))
    assert result.accepted > len(words) / 2
    assert list(map(str, result.disagreements)) == []


@pytest.mark.parametrize("sm", SMS)
def test_no_two_forms_claim_one_word(forms, sm):
    for rivals in Table(tablefile.forms_of(forms, sm)).by_key.values():
        for place, first in enumerate(rivals):
            assert all((first.value ^ other.value) & first.mask & other.mask for other in rivals[:place])


def test_the_files_are_as_the_solver_writes_them(forms, tmp_path):
    tablefile.write_tables(tmp_path, tablefile.read_archs(), forms)
    written = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert written == {path.name: path.read_text() for path in tablefile.ENCODINGS.iterdir()}


@pytest.mark.parametrize("line", ['  part   72  -> ""', "  field  a  R", "  fxied  0:12=0x1"])
def test_a_damaged_table_names_its_file_and_form(tmp_path, line):
    (tmp_path / "NOP.txt").write_text(f"# tables\n\nform NOP  archs sm_86\n{line}\n")
    with pytest.raises(Error, match=r"NOP\.txt: form NOP"):
        tablefile.read_forms(tmp_path)
