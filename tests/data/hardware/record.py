"""Runs our sm_90 modules on a Hopper GPU, and prints what it reports as JSON.

    python tests/hardware_cases.py build/hardware                     # needs no GPU
    python tests/data/hardware/record.py build/hardware > h100.json

This needs NumPy and cuda-bindings, and nothing of Warpglass, so that its answers are independent of ours.
"""

import ctypes
import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from cuda.bindings import driver

HERE = Path(__file__).resolve().parent
WORDS_BEFORE_PARAMETERS = 0x210 // 4
MARKER = [0x11111111, 0x22222222, 0x33333333, 0x44444444]
LAUNCHES = [
    {"grid": [7, 11, 13], "block": [3, 5, 2], "cluster": None, "dynamic_shared_bytes": 1280},
    {"grid": [18, 10, 17], "block": [9, 4, 6], "cluster": [3, 2, 1], "dynamic_shared_bytes": 4608},
    {"grid": [5, 14, 12], "block": [33, 7, 3], "cluster": [1, 2, 4], "dynamic_shared_bytes": 0},
]


def call(function, *arguments):
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise SystemExit(f"{function.__name__}: {status}")
    return results[0] if len(results) == 1 else results


def functions(path):
    module = call(driver.cuModuleLoadData, path.read_bytes())
    found = call(driver.cuModuleEnumerateFunctions, call(driver.cuModuleGetFunctionCount, module), module)
    for function in found:
        call(driver.cuFuncLoad, function)
    return {call(driver.cuFuncGetName, function).decode(): function for function in found}


def describe(function):
    kinds = driver.CUfunction_attribute
    parameters = []
    while (answer := driver.cuFuncGetParamInfo(function, len(parameters)))[0] == driver.CUresult.CUDA_SUCCESS:
        parameters.append(answer[1:])
    return {
        "registers": call(driver.cuFuncGetAttribute, kinds.CU_FUNC_ATTRIBUTE_NUM_REGS, function),
        "shared_bytes": call(driver.cuFuncGetAttribute, kinds.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
        "local_bytes": call(driver.cuFuncGetAttribute, kinds.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function),
        "parameters": parameters,
    }


def launch(function, arguments, grid, block, cluster=None, dynamic_shared_bytes=0):
    """Lists go by pointer, and come back as lists; anything else is a NumPy value passed as it is."""
    buffers, values = [], []
    for argument in arguments:
        if isinstance(argument, list):
            host = np.array(argument)
            buffers.append((host, call(driver.cuMemAlloc, host.nbytes)))
            call(driver.cuMemcpyHtoD, buffers[-1][1], host.ctypes.data, host.nbytes)
            argument = np.uint64(int(buffers[-1][1]))
        values.append(np.array(argument))
    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = grid
    config.blockDimX, config.blockDimY, config.blockDimZ = block
    config.sharedMemBytes = dynamic_shared_bytes
    if cluster:
        attribute = driver.CUlaunchAttribute()
        attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z = cluster
        config.attrs, config.numAttrs = [attribute], 1
    pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
    call(driver.cuLaunchKernelEx, config, function, ctypes.addressof(pointers), 0)
    call(driver.cuCtxSynchronize)
    for host, pointer in buffers:
        call(driver.cuMemcpyDtoH, host.ctypes.data, pointer, host.nbytes)
        call(driver.cuMemFree, pointer)
    return [host.tolist() for host, _ in buffers]


def numbers(kind, count=256, low=1, high=9):
    return [*np.random.default_rng(count).uniform(low, high, count).astype(kind)]


def launches():
    """By a kernel's name: its arguments, grid and block. No result depends on the order of warps."""
    floats, doubles, n = numbers(np.float32), numbers(np.float64), np.int32
    whole, ints, halves = (
        [*np.float32(numbers(np.int32, 1024))],
        numbers(np.int32),
        [*np.float16(numbers(np.float32, 512, -1, 1)).view(np.uint32)],
    )
    one, warp, two_warps = [1, 1, 1], [32, 1, 1], [64, 1, 1]
    tiny = [np.float32(1e-41), np.float32(3e38), *floats]  # These take the slow path of a division.
    table = {
        "divide": ([tiny, floats], one, two_warps),
        "first": ([[np.float32(2), *numbers(np.float32, 9, 0, 0.9)], floats], one, one),
        "tiles": ([floats, floats, floats, n(16)], [2, 2, 1], [8, 8, 1]),
        "doubles": ([doubles, n(30)], one, one),
        "functions": ([floats, [np.uint32(0)] * 64, np.uint32(7)], one, warp),
        "halves": ([halves, numbers(np.uint64), n(7)], one, warp),
        "copies": ([numbers(np.int32, 1024), [n(0), *ints], n(2)], one, two_warps),
        "d884": ([doubles], one, warp),
        "nested": ([doubles, np.int64(40)], one, one),
        "spills": ([doubles], one, one),
        "uniform_pointer": ([doubles, n(3)], one, one),
        "shuffles": ([[n(2)] * 64, np.uint32(0xFFFFFFFF)], one, two_warps),
        "divergent": ([[n(1), *ints]], one, one),
        "uniform": ([ints, n(1)], one, one),
        "called": ([ints], one, one),
        "_Z5saxpyifPKfPf": ([n(100), np.float32(3), floats, floats], [2, 1, 1], two_warps),
        "_Z3sumiPKfPf": ([n(1000), whole, [np.float32(0)]], [2, 1, 1], two_warps),
        "_Z9interpretPKhiPf": ([[*np.uint8([0, 1, 6, 2, 3, 4, 6, 5, 1])], n(9), tiny], one, two_warps),
    }
    for name in ("print", "choose", "recurse", "pointers", "methods", "together", "second"):
        table[name] = ([floats, floats], one, two_warps)
    for name in ("decoys", "mutual", "frames"):
        table[name] = ([ints], one, one)
    for name in ("h1688_16", "h16816_16", "i8816", "i16816", "i16832", "bits"):
        table[name] = ([halves, halves], one, warp)
    for name in ("h1688_32", "h16816_32", "b1688", "b16816", "t1684", "t1688"):
        table[name] = ([floats, halves], one, warp)
    return table


def check_fresh(name, function):
    """Whether a kernel that was written from nothing gives what NumPy does."""
    x, y = np.float32(numbers(np.int32, 1000)), np.float32(numbers(np.float32, 1000))
    if name == "saxpy":
        out = launch(function, [np.int32(999), np.float32(2), [*x], [*y]], [8, 1, 1], [128, 1, 1])[1]
        return out == [*(2 * x + y)[:999].tolist(), y[999]]
    if name == "block_sum":
        out = launch(function, [[*x], [np.float32(-1)] * 4, np.int32(1000)], [4, 1, 1], [256, 1, 1])[1]
        return out == [x[at : at + 256].sum() for at in range(0, 1000, 256)]
    out = launch(function, [[*x], [*y], [*y], np.int32(250)], [2, 1, 1], [32, 1, 1])[2]
    return out == (x + y).tolist()


def open_device():
    call(driver.cuInit, 0)
    device = call(driver.cuDeviceGet, 0)
    call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, device))
    return device


def run_module(path):
    """Prints a line for each kernel: its name, and a digest of all that five launches left in memory."""
    open_device()
    table = launches()
    for name, function in sorted(functions(path).items()):
        if path.name.startswith("fresh"):
            print(name, "right" if check_fresh(name, function) else "wrong", flush=True)
        elif name in table:
            results = repr([launch(function, *table[name]) for _ in range(5)])
            print(name, hashlib.sha256(results.encode()).hexdigest()[:8], flush=True)


def record_module(path):
    """In a process of its own, since a fault ends the context."""
    command = [sys.executable, __file__, str(path)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=20, check=False)
        output, fault = done.stdout.splitlines(), done.stderr.strip()[-200:]
    except subprocess.TimeoutExpired:
        output, fault = [], "it did not end"
    edit, fingerprint = path.name.split(".")
    return f"{path.parent.name}/{edit}", {
        "fingerprint": fingerprint,
        "output": sorted(set(output)),
        "fault": fault,
    }


def main():
    folder = Path(sys.argv[1])
    if folder.is_file():
        run_module(folder)
        return
    with ThreadPoolExecutor(12) as pool:
        modules = dict(pool.map(record_module, sorted(folder.glob("*/*"))))
    device = open_device()
    probes = functions(HERE / "probes.sm_90.cubin")
    count = WORDS_BEFORE_PARAMETERS + len(MARKER)
    arguments = [
        np.uint32(MARKER),
        [np.uint32(0)] * count,
        np.int32(-WORDS_BEFORE_PARAMETERS),
        np.int32(count),
    ]
    banks = [
        {**shape, "bank": np.uint32(launch(probes["bank"], arguments, **shape)[0]).tobytes().hex()}
        for shape in LAUNCHES
    ]
    sms = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
    reserved = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK
    recording = {
        "gpu": call(driver.cuDeviceGetName, 100, device).partition(b"\0")[0].decode(),
        "driver_api": call(driver.cuDriverGetVersion),
        "sm_count": call(driver.cuDeviceGetAttribute, sms, device),
        "reserved_shared_bytes": call(driver.cuDeviceGetAttribute, reserved, device),
        "kernels": {name: describe(function) for name, function in sorted(probes.items())},
        "launches": banks,
        **modules,
    }
    print(
        "{\n"
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in recording.items())
        + "\n}"
    )


if __name__ == "__main__":
    main()
