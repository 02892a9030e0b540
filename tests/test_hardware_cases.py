"""The modules that wait for a GPU must still build, and each edit must still be one."""

import hardware_cases

import warpglass


def test_each_edit_changes_its_code_and_keeps_its_kernels():
    kernels = {
        key: {each.name: each.code for each in warpglass.load(data, arch="sm_90").kernels}
        for key, data in hardware_cases.modules().items()
        if not key.endswith("/fresh")
    }
    assert len(kernels) > 40
    for key, edited in kernels.items():
        original = kernels[key.partition("/")[0] + "/original"]
        assert (edited.keys(), edited == original) == (original.keys(), key.endswith("/original")), key
