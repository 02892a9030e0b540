// nvcc -cubin -arch=sm_90 probes.cu -o probes.sm_90.cubin

struct Words {
    unsigned at[4];
};

// Copies constant bank 0. The index runs from before the parameter, so no offset is assumed.
extern "C" __global__ void bank(const __grid_constant__ Words words, unsigned *out, int first, int count) {
    if (threadIdx.x + threadIdx.y + threadIdx.z + blockIdx.x + blockIdx.y + blockIdx.z == 0)
        for (int i = 0; i < count; i++)
            out[i] = words.at[first + i];
}

// Parameters of every alignment, shared memory and a stack frame, for the driver to report on.
extern "C" __global__ void resources(char a, double b, short c, Words d, float4 e, bool f, float *out) {
    __shared__ float tile[300];
    float frame[50];
    for (int i = 0; i < 50; i++)
        frame[(i * a) % 50] = b * i + e.y;
    tile[threadIdx.x] = frame[c];
    __syncthreads();
    out[threadIdx.x] = tile[d.at[1]] + f;
}
