// Kernels for the container tests: every kind of memory, a template, and a callee.
__constant__ float weights[8];
__device__ int counter;

__device__ __noinline__ float twice(float x) { return x * weights[1] + x; }

extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

#ifndef SAXPY_ONLY
namespace demo {
template <class T> __global__ void reverse(T *p, int k) {
    __shared__ T tile[64];
    volatile T own[4];
    own[k] = p[threadIdx.x];
    tile[threadIdx.x] = own[1];
    __syncthreads();
    p[threadIdx.x] = twice(tile[63 - threadIdx.x]);
    counter = k;
}
template __global__ void reverse<float>(float *, int);
template __global__ void reverse<int>(int *, int);
}

struct Large { int values[1200]; };
__global__ void large(char c, Large table, int *out) { *out = table.values[c]; }
#endif
