// Kernels whose schedules use every kind of wait. kernels.fatbin holds these and tensor.cu, from nvcc 13.5:
//   nvcc -fatbin -compress-mode=size -o kernels.fatbin kernels.cu \
//        $(for a in 75 80 86 90a 100 120; do echo -gencode arch=compute_$a,code=sm_$a; done)
#include "tensor.cu"
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void

KERNEL tiles(const float *a, const float *b, float *c, int n) {
    __shared__ float x[8][8], y[8][8];
    int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 8 + threadIdx.x;
    float sum = 0, other = 1;
#pragma unroll 1
    for (int k = 0; k < n; k += 8) {
        x[threadIdx.y][threadIdx.x] = a[row * n + k + threadIdx.x];
        y[threadIdx.y][threadIdx.x] = b[(k + threadIdx.y) * n + column];
        __syncthreads();
        for (int i = 0; i < 8; i++) {
            sum += x[threadIdx.y][i] * y[i][threadIdx.x];
            other += x[threadIdx.y][i] * y[i][threadIdx.y];
        }
        __syncthreads();
    }
    c[row * n + column] = sum * other;
}

KERNEL doubles(double *p, int n) {
    double sum = p[threadIdx.x];
#pragma unroll 1
    for (int i = 1; i < n; i++)
        sum = sum > 3.0 ? sum / p[i] : fma(sum, sum, (double)i);
    p[threadIdx.x] = sum;
}

KERNEL functions(float *p, unsigned *q, unsigned n) {
    float v = p[threadIdx.x];
    unsigned w = q[threadIdx.x] / n;
    v = __sinf(v) * __expf(v + 1) + __log2f(v) / v;
    for (int step = 16; step; step /= 2)
        v += __shfl_xor_sync(~0u, v, step);
    if (__ballot_sync(~0u, v > 1) & w)
        q[threadIdx.x] = atomicAdd(q + __popc(w), (unsigned)v);
    p[threadIdx.x] = v;
}

KERNEL halves(__half2 *p, unsigned long long *q, int n) {
    __half2 v = p[threadIdx.x];
    unsigned long long hash = q[blockIdx.x];
#pragma unroll 2
    for (int i = 0; i < n; i++) {
        v = __hfma2(v, __hadd2(v, p[i]), v);
        hash = (hash ^ hash >> 7) * 0x9e3779b97f4a7c15 + i * blockIdx.y;
        q[i + threadIdx.x] = hash;
    }
    p[threadIdx.x] = v;
}

#if __CUDA_ARCH__ >= 800
KERNEL copies(const int *p, int *out, int n) {
    __shared__ int stages[2][64];
    int sum = 0;
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        unsigned to = __cvta_generic_to_shared(&stages[i & 1][threadIdx.x]);
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group; cp.async.wait_group 1;"
                     :: "r"(to), "l"(p + i * 64 + threadIdx.x) : "memory");
        __syncthreads();
        sum += stages[~i & 1][63 - threadIdx.x] * out[i];
    }
    out[threadIdx.x] = sum;
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
KERNEL group(float *p, unsigned long long a, unsigned long long b) {
    float c0 = p[0], c1 = p[1], c2 = p[2], c3 = p[3];
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %5, 1, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3) : "l"(a), "l"(b) : "memory");
    p[threadIdx.x] = c0 * c1 + c2 * c3;
}
#endif
