import pytest

from warpglass.containers.cubin import Parameter
from warpglass.program.constants import launch_constants, parameter_names


def test_another_layout_gets_no_names():
    assert launch_constants(90, 0x210)
    assert launch_constants(90, 0x160) == launch_constants(130, None) == ()


@pytest.mark.parametrize(
    ("declared", "expected"),
    [(["n", None], ["param.n", "param1"]), (["n"], ["param0", "param1"]), (None, ["param0", "param1"])],
)
def test_source_names_count_only_if_there_is_one_for_each_parameter(declared, expected):
    assert parameter_names([Parameter(0, 0, 4), Parameter(1, 8, 8)], declared) == expected
