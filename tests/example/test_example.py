import re

import pytest

from warpglass.example import ARCHS, SOURCE, cubin_path
from warpglass.example.build import compile_cubin


@pytest.mark.parametrize("arch", ARCHS)
def test_no_folder_is_named_inside(arch):
    assert not re.search(rb"/(home|tmp|work|usr|opt|root)/|site-packages", cubin_path(arch).read_bytes())


def test_the_cubin_is_what_the_source_compiles_to():
    path_hash = re.compile(rb"(?<=_INTERNAL_)[0-9a-f]{8}")  # nvcc makes it from the source's folder.
    built, shipped = compile_cubin(SOURCE, "sm_90"), cubin_path("sm_90").read_bytes()
    assert path_hash.sub(b"", built) == path_hash.sub(b"", shipped)
