// Each kernel makes the compiler store code addresses in another way.
#include <cassert>
#include <cstdio>

extern "C" __global__ void divide(const float *x, float *out) {
    int i = threadIdx.x;
    out[i] = x[i] / x[i + 1] + (float)((double)x[i] / (double)x[i + 2]);
}

extern "C" __global__ void print(const float *x, float *out) {
    assert(out != nullptr);
    if (threadIdx.x == 3)
        printf("%d %f\n", 0x170, x[3]);
    out[threadIdx.x] = x[threadIdx.x] + 1;
}

extern "C" __global__ void choose(const float *x, float *out) {
    float value = x[threadIdx.x];
    for (int step = 0; step < (int)x[1] + 9; step++) {
        switch ((threadIdx.x + step) % 11) {
        case 0: value += 3; break;
        case 1: value *= x[2]; break;
        case 2: value = fabsf(value - x[5]); break;
        case 3: value = fminf(value, x[7]); break;
        case 4: out[64 + step] = 1; break;
        case 5: value = floorf(value); break;
        case 6: value = x[step] - value; break;
        case 7: value = value * value; break;
        case 8: value = -value + step; break;
        case 9: value = x[9] + x[10] * value; break;
        }
    }
    out[threadIdx.x] = value;
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

extern "C" __global__ void recurse(const float *x, float *out) { out[threadIdx.x] = fibonacci((int)x[threadIdx.x] % 9); }

__device__ __noinline__ float twice(float x) { return 2 * x; }
__device__ __noinline__ float square(float x) { return x * x; }
__device__ __noinline__ float third(float x) { return x / 3; }
__device__ float (*table[3])(float) = {twice, square, third};

extern "C" __global__ void pointers(const float *x, float *out) {
    float (*mine)(float) = x[threadIdx.x] > 8 ? twice : third;
    out[threadIdx.x] = table[threadIdx.x % 3](mine(x[threadIdx.x]));
}

struct Shape {
    __device__ virtual float area(float x) const { return x; }
};
struct Square : Shape {
    __device__ float area(float x) const override { return x * x + 1; }
};

extern "C" __global__ void methods(const float *x, float *out) {
    Shape shape;
    Square square;
    const Shape *volatile chosen = threadIdx.x & 1 ? &shape : &square;
    out[threadIdx.x] = chosen->area(x[threadIdx.x]);
}

extern "C" __global__ void together(const float *x, float *out) {
    __shared__ float partial[64];
    float value = x[threadIdx.x];
    if (threadIdx.x % 32 < 16)
        value += __shfl_xor_sync(0xffff, value, 1);
    partial[threadIdx.x] = value;
    __syncthreads();
    out[threadIdx.x] = partial[63 - threadIdx.x];
}
