// The kernels that `warpglass demo` reads. `python -m warpglass.example.build` compiles them again.

// y = a * x + y, one element a thread.
__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = a * x[i] + y[i];
}

// Adds up x: a grid-stride loop, shuffles within a warp, shared memory across warps, one atomic a block.
__global__ void sum(int n, const float *x, float *total) {
    __shared__ float of_block;
    if (threadIdx.x == 0)
        of_block = 0;
    __syncthreads();

    float mine = 0;
#pragma unroll 1
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        mine += x[i];
    for (int lanes = 16; lanes; lanes /= 2)
        mine += __shfl_down_sync(0xffffffff, mine, lanes);

    if (threadIdx.x % 32 == 0)
        atomicAdd(&of_block, mine);
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(total, of_block);
}

// Runs a small program on each element. The switch becomes a jump table, and the division a call.
__global__ void interpret(const unsigned char *program, int steps, float *x) {
    float value = x[threadIdx.x];
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        switch (program[step]) {
            case 0: value += 1; break;
            case 1: value *= value; break;
            case 2: value = __sinf(value); break;
            case 3: value = __expf(value); break;
            case 4: value = __shfl_xor_sync(0xffffffff, value, 1); break;
            case 5: value = floorf(value); break;
            case 6: value = 1 / value; break;
            case 7: value = x[step]; break;
        }
    }
    x[threadIdx.x] = value;
}
