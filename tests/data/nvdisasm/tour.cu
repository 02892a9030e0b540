// Kernels that between them make the compiler emit every kind of label, relocation and note.

extern "C" __device__ int printf(const char *, ...);

__device__ int counter = 7;
__device__ float table[8];
__constant__ float weights[4] = {0.5f, 1.5f, 2.5f, 3.5f};

__device__ __forceinline__ float square(float x) { return x * x; }
__device__ __forceinline__ float norm(float x, float y) { return square(x) + square(y + 1.0f); }
__device__ __noinline__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
__device__ __noinline__ int twice(int n) { return 2 * n; }
__device__ __noinline__ int thrice(int n) { return 3 * n; }
__device__ int (*operations[2])(int) = {twice, thrice};

extern "C" __global__ void divide(float *out, const float *a, const float *b) {
  int i = threadIdx.x;
  out[i] = norm(a[i], b[i]) / b[i];
}

extern "C" __global__ void report(const int *values) {
  if (values[threadIdx.x] > counter) printf("%d\n", fib(values[0]));
}

extern "C" __global__ void choose(int *out, int which) {
  int x = out[threadIdx.x];
  switch (which + x) {
    case 0: x = out[3] * 7; break;
    case 1: x = out[9] ^ 11; break;
    case 2: x = atomicAdd(&counter, x); break;
    case 3: x = __popc(x); out[1] = x; break;
    case 4: x = __clz(x); out[2] = x; break;
    case 5: x = table[x & 7]; break;
    case 6: x = weights[x & 3]; break;
    case 7: x = __brev(x); out[5] = 1; break;
  }
  out[threadIdx.x] = operations[which & 1](x);
}

extern "C" __global__ void gather(float *out, cudaTextureObject_t texture, int n) {
  __shared__ float tile[64];
  extern __shared__ float more[];
  tile[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x);
  __syncthreads();
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < n; i++) sum += tile[i & 63] * more[i];
  out[threadIdx.x] = __shfl_xor_sync(n, sum, 1);
}

extern "C" __global__ void __maxnreg__(24) spill(volatile float *data) {
  float held[24];
#pragma unroll
  for (int i = 0; i < 24; i++) held[i] = data[i];
#pragma unroll
  for (int i = 0; i < 24; i++) data[i] = held[23 - i];
}
