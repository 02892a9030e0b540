// A second compilation unit, with a function that the linker drops. With -G, each unit has its own fabsf.
__device__ __noinline__ float unused(float x) { return x + 7; }

__device__ float outside(float x) {
    float half = x / 2;
    return fabsf(half) * half;
}
