import pytest

from warpglass.containers.dwarf import leb128, signed, unsigned


@pytest.mark.parametrize(("value", "text"), [(2, "02"), (127, "7f"), (128, "8001"), (12857, "b964")])
def test_unsigned_numbers(value, text):
    assert leb128(value).hex() == text
    assert unsigned(bytes.fromhex(text), 0) == (value, len(text) // 2)


@pytest.mark.parametrize(("value", "text"), [(-2, "7e"), (127, "ff00"), (-127, "817f"), (-129, "ff7e")])
def test_signed_numbers(value, text):
    assert leb128(value, sign=True).hex() == text
    assert signed(bytes.fromhex(text), 0) == (value, len(text) // 2)
