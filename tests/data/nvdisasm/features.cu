// Rarer things: asserts, virtual calls, managed and external variables, surfaces, barriers, doubles.
#include <assert.h>

__managed__ int shared_total = 3;
__device__ const char *greeting = "hello";
__device__ int numbers[40] = {1, 2};
__device__ int *third = &numbers[2];
struct __attribute__((packed)) {
  char tag;
  int *unaligned;
} __device__ packed = {1, numbers};
__constant__ double scales[64];
static __device__ __noinline__ int depth(int n) { return n ? 3 * depth(n >> 1) ^ n : 0; }

struct Shape {
  virtual __device__ float area() const { return 0; }
};
struct Square : Shape {
  float side;
  __device__ float area() const override { return side * side; }
};

template <int N> __device__ __noinline__ float measure(const Shape *shape) { return N * shape->area(); }

template <typename T> __global__ void __launch_bounds__(128) checked(T *out, const Shape *other, int n) {
  assert(n > 0);
  Square square;
  square.side = n;
  out[threadIdx.x] = measure<2>(n & 1 ? &square : other) + depth(n) + *third + *packed.unaligned;
  out[n] += greeting[n] + numbers[n + 5];
  if (n == 77) __trap();
}
template __global__ void checked<float>(float *, const Shape *, int);

__global__ void surfaces(cudaSurfaceObject_t surface, unsigned short *flags, double *out, int n) {
  int local[16];
  for (int i = 0; i < 16; i++) local[i] = flags[i];
  surf2Dwrite(local[n & 15], surface, 4 * threadIdx.x, blockIdx.x);
  atomicCAS(flags, 1, n);
  atomicAdd_system(&shared_total, __ballot_sync(n, n > 3));
  out[n] = sqrt(out[0]) / scales[n] + scales[9];
  __nanosleep(n);
}

__global__ void waits(int *out) {
#if __CUDA_ARCH__ >= 800
  __shared__ unsigned long long barrier;
  unsigned at = __cvta_generic_to_shared(&barrier);
  asm volatile("mbarrier.init.shared.b64 [%0], 32;" ::"r"(at));
  __syncthreads();
  asm volatile("{ .reg .b64 s; mbarrier.arrive.shared.b64 s, [%0]; }" ::"r"(at));
#endif
  while (atomicExch(out, 1)) {}
}

__global__ void nothing() {}

// Two kernels that start and end on one line, and one inlined line that is reached through two calls.
__device__ __forceinline__ int mix(int x) { return x * x ^ x >> 3; }
template <typename T> __global__ void one_line(T *out) { out[0] = out[1] + 1; }
template __global__ void one_line<int>(int *);
template __global__ void one_line<float>(float *);
__global__ void mixes(int *out, int n) {
  n = mix(n);
  n = mix(n);
  switch (n) {  // Its jump table repeats targets.
    case 0: case 2: case 5: out[1] = 7; break;
    case 1: case 6: out[2] += n; break;
    case 3: atomicAdd(out, 2); break;
    case 4: case 8: out[9] ^= 1; break;
  }
}
