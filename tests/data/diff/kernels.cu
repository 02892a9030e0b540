// Two builds for the tests of `diff` and `patch`. NEW adds one instruction to `moves`, which shifts every kind
// of code address, and changes `scale` and `offsets`.
#include <stdio.h>

#ifdef NEW
__constant__ int offsets[4] = {1, 2, 3, 5};
#else
__constant__ int offsets[4] = {1, 2, 3, 4};
#endif

extern "C" __global__ void scale(float a, float *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef NEW
    x[i] = a * x[i + 1] * x[i];
#else
    x[i] = a * x[i + 1];
#endif
}

extern "C" __global__ void moves(const int *choice, float *x) {
#ifdef NEW
    asm volatile("pmevent 1;");
#endif
    float value = x[offsets[choice[0]]];
    asm volatile("{ .reg .b32 i; mov.b32 i, %1; T: .branchtargets A, B, C; brx.idx i, T;"
                 "A: add.f32 %0, %0, 1.0; bra D; B: mul.f32 %0, %0, %0; bra D; C: sin.approx.f32 %0, %0; D: }"
                 : "+f"(value) : "r"(choice[1]));
    x[0] = value / x[1];
    printf("%d", choice[2]);
}
