import pytest

from warpglass.cli.flags import Flag, parse
from warpglass.errors import Error

FLAGS = (Flag("c", "print-code", ""), Flag("cfg", "graph", ""), Flag("fun", "function", "", "N"))


def test_values_follow_a_space_or_an_equals_sign_and_add_up():
    arguments = ["-fun", "1,2", "a", "--function=3", "--print-code", "-fun=4", "-"]
    assert parse("tool", FLAGS, arguments) == ({"fun": ["1", "2", "3", "4"], "c": []}, ["a", "-"])


@pytest.mark.parametrize("argument", ["-cf", "-cc", "--print", "--c", "-fun3", "-c=1", "-fun", "-fun="])
def test_nothing_is_guessed(argument):
    with pytest.raises(Error, match=argument.partition("=")[0]):
        parse("tool", FLAGS, [argument])
