// A second compilation unit, with a function that the linker drops.
__device__ __noinline__ float unused(float x) { return x + 7; }

__device__ float outside(float x) {
    float half = x / 2;
    return half * half;
}
