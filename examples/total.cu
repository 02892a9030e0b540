// The kernel that docs/editing.md edits. Each thread adds up every 32nd element of a and of b.
extern "C" __global__ void total(const int *a, const int *b, int n, int *out) {
    int sum = 0;
#pragma unroll 1
    for (int i = threadIdx.x; i < n; i += 32)
        sum += a[i] + b[i];
    out[threadIdx.x] = sum;
}
