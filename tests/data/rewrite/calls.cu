// Calls that are harder to follow than those of addresses.cu.
#include <cstdio>
#include <cstdlib>

__device__ __noinline__ int mix(int a, int b, int c, int d) { return a * b + (c ^ d) * threadIdx.x; }

// One of these arguments is likely to equal a return address.
extern "C" __global__ void decoys(int *out) {
    out[0] = mix(0x60, 0x70, 0x80, 0x90);
    out[1] = mix(0xf0, 0x100, 0x110, 0x120);
    out[2] = mix(0x170, 0x180, 0x190, 0x1a0);
}

__device__ __noinline__ void stop(int *out) {
    out[1] = 1;
    __trap();
}
__device__ __noinline__ void leave(int *out) {
    out[2] = 2;
    asm volatile("exit;");
}

extern "C" __global__ void never(int *out) {
    if (out[0] == 1)
        stop(out);
    if (out[0] == 2)
        leave(out);
    out[3] = 3;
}

__device__ __noinline__ double inner(double x) { return sqrt(x) / (x + 1); }
__device__ __noinline__ double outer(double x) { return inner(x) + sin(x) * pow(x, inner(x + 2)); }

extern "C" __global__ void nested(double *out, long long n) {
    for (long long i = 0; i < n / (long long)out[0]; i++)
        out[i] = outer(out[i]) * 1.2345678912345;
}

__device__ __noinline__ float plus(float x) { return x + 1; }
__device__ __noinline__ float minus(float x) { return x - 1; }
__device__ __noinline__ float apply(float (*f)(float), float x) { return f(f(x)); }
__constant__ float (*fixed_table[2])(float) = {plus, minus};

extern "C" __global__ void uniform_pointer(double *out, int which) {
    for (int i = 0; i < which; i++)
        out[i] = fixed_table[which & 1](out[i]) * 1.2345678912345 + 9.87654321987;
}

extern "C" __global__ void passed_pointer(float *out, float (*f)(float)) {
    out[threadIdx.x] = apply(f, out[0]) + apply(plus, out[1]) + f(2);
}

extern "C" __global__ void stored_pointer(float (**out)(float)) { out[threadIdx.x] = threadIdx.x ? plus : minus; }

__device__ __noinline__ void say(int x) { printf("%d\n", x); }

extern "C" __global__ void heap(int **out, int n) {
    for (int i = 0; i < n; i++) {
        free(out[i]);
        out[i] = (int *)malloc(0x100);
        say(i);
    }
}

extern "C" __global__ void shuffles(int *out, unsigned mask) {
    int value = out[threadIdx.x];
    while (value & 1) {
        value += __shfl_sync(mask, value, 3) + __ballot_sync(mask, value > 2);
        value += __match_any_sync(mask, value);
        __syncwarp(mask);
        asm volatile("barrier.sync 1, 64;");
    }
    out[threadIdx.x] = value;
}

__device__ __noinline__ int odd(int n);
__device__ __noinline__ int even(int n) { return n ? odd(n - 1) : 1; }
__device__ __noinline__ int odd(int n) { return n ? even(n - 1) : 0; }

extern "C" __global__ void mutual(int *out) { out[threadIdx.x] = even(out[0]); }

// The return address is saved in a frame whose size is not fixed.
__device__ __noinline__ int grow(int n) {
    int *room = (int *)alloca(4 * n + 8);
    for (int i = 0; i <= n; i++)
        room[i] = i ^ n;
    return n ? grow(room[n / 2] % n) + room[n / 3] : 1;
}

extern "C" __global__ void frames(int *out) { out[threadIdx.x] = grow(out[0]); }

// So few registers that return addresses are spilled.
__device__ __noinline__ double crowded(const double *x) {
    double held[14], sum = 0;
#pragma unroll
    for (int i = 0; i < 14; i++)
        held[i] = ((const volatile double *)x)[i];
    sum = inner(held[0]) / held[1];
#pragma unroll
    for (int i = 0; i < 14; i++)
        sum = sum * held[i] + held[13 - i];
    return sum;
}

#ifndef __CUDACC_RDC__
extern "C" __global__ __maxnreg__(32) void spills(double *out) { out[threadIdx.x] = crowded(out) + crowded(out + 1); }
#endif
