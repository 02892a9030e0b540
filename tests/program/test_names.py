import pytest

from warpglass.program.names import demangle, matches

REVERSE = "_ZN4demo7reverseIiEEvPT_i"
HIDDEN = "_ZN12_GLOBAL__N_14fillEPFviE"


@pytest.mark.parametrize(
    ("name", "declaration"),
    [  # As GNU c++filt prints them.
        (REVERSE, "void demo::reverse<int>(int*, int)"),
        (HIDDEN, "(anonymous namespace)::fill(void (*)(int))"),
        *((name, name) for name in ("saxpy", "f", "_Zbroken", "_Z1f" + "P" * 1_000_000 + "i")),
    ],
    ids=lambda value: value[:20],
)
def test_demangling(name, declaration):
    assert demangle(name) == declaration


@pytest.mark.parametrize(
    "pattern",
    [
        *(REVERSE, "reverse", "demo::reverse", "reverse<int>", "demo::reverse< int >", "rev*", "*7reverse*"),
        *("void demo::reverse<int>(int*, int)", "demo::reverse<int>(int *,int)", "demo::*", "*(int*, int)"),
    ],
)
def test_spellings_that_match(pattern):
    assert matches(REVERSE, pattern)


@pytest.mark.parametrize(
    "pattern", ["rev", "demo", "reverse<float>", "int", "demo::reverse<int>(int*)", "[", ""]
)
def test_spellings_that_do_not(pattern):
    assert not matches(REVERSE, pattern)


def test_brackets_within_brackets():
    assert matches(HIDDEN, "fill")
