// Inlined calls, nested scopes, a callee with a frame, and a division that calls the compiler's own code.
struct Pair {
    float a, b;
};
__device__ float scale = 3;
extern __device__ float outside(float x);

__device__ __forceinline__ float inner(float x) { return x * x + scale; }

__device__ __forceinline__ float outer(Pair p) {
    float sum = inner(p.a);
    if (p.b > 2) {
        float extra = inner(p.b);
        sum += extra;
    }
    return sum;
}

__device__ __noinline__ int count(int n) { return n < 2 ? n : count(n - 1) + count(n - 2); }

extern "C" __global__ void first(const float *x, float *out) {
    __shared__ float seen[32];
    float total = 0;
#pragma unroll 1
    for (int i = 0; i < (int)x[0]; i++) {
        Pair p = {x[i], x[i + 1]};
        if (p.a < 0) goto done;
        total += outer(p);
    }
done:
    seen[threadIdx.x] = total;
    out[threadIdx.x] = seen[0] / x[1] + count((int)total);
}

extern "C" __global__ void second(const float *x, float *out) {
    float value = inner(x[threadIdx.x]);
#ifdef __CUDACC_RDC__
    value = outside(value);
#endif
    out[threadIdx.x] = fabsf(value);
}
