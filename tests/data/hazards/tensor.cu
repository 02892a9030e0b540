// Dependent chains of each tensor instruction: the compiler's stalls and scoreboards show what each needs.
#define CHAIN(name, type, kind, count, text)                                                        \
    extern "C" __global__ void name(type *p, const unsigned *q) {                                   \
        type c0 = p[0], c1 = p[1], c2 = p[2], c3 = p[3];                                            \
        unsigned a = q[threadIdx.x], b = q[32], e = q[33], f = q[34];                               \
        _Pragma("unroll") for (int i = 0; i < count; i++)                                           \
            asm volatile("mma.sync.aligned." text ";" : "+" kind(c0), "+" kind(c1), "+" kind(c2), "+" kind(c3) \
                         : "r"(a), "r"(b), "r"(e), "r"(f));                                         \
        p[threadIdx.x] = c0 * c1 + c2 * c3;                                                         \
    }
#define TWO(a, b) " {%0,%1}, " a ", " b ", {%0,%1}"
#define FOUR(a, b) " {%0,%1,%2,%3}, " a ", " b ", {%0,%1,%2,%3}"
#define A1 "{%4}"
#define A2 "{%4,%5}"
#define A4 "{%4,%5,%6,%7}"

CHAIN(h1688_16, unsigned, "r", 3, "m16n8k8.row.col.f16.f16.f16.f16" TWO(A2, A1))
CHAIN(h1688_32, float, "f", 3, "m16n8k8.row.col.f32.f16.f16.f32" FOUR(A2, A1))
CHAIN(i8816, int, "r", 3, "m8n8k16.row.col.s32.s8.s8.s32" TWO(A1, A1))
#if __CUDA_ARCH__ >= 800
CHAIN(h16816_16, unsigned, "r", 3, "m16n8k16.row.col.f16.f16.f16.f16" TWO(A4, A2))
CHAIN(h16816_32, float, "f", 3, "m16n8k16.row.col.f32.f16.f16.f32" FOUR(A4, A2))
CHAIN(b1688, float, "f", 3, "m16n8k8.row.col.f32.bf16.bf16.f32" FOUR(A2, A1))
CHAIN(b16816, float, "f", 3, "m16n8k16.row.col.f32.bf16.bf16.f32" FOUR(A4, A2))
CHAIN(t1684, float, "f", 3, "m16n8k4.row.col.f32.tf32.tf32.f32" FOUR(A2, A1))
CHAIN(t1688, float, "f", 3, "m16n8k8.row.col.f32.tf32.tf32.f32" FOUR(A4, A2))
CHAIN(i16816, int, "r", 3, "m16n8k16.row.col.s32.s8.s8.s32" FOUR(A2, A1))
CHAIN(i16832, int, "r", 3, "m16n8k32.row.col.s32.s8.s8.s32" FOUR(A4, A2))
#if __CUDA_ARCH__ < 1000
CHAIN(bits, int, "r", 3, "m16n8k256.row.col.s32.b1.b1.s32.and.popc" FOUR(A4, A2))
#endif

extern "C" __global__ void d884(double *p) {
    double c0 = p[0], c1 = p[1], a = p[threadIdx.x];
#pragma unroll
    for (int i = 0; i < 3; i++)
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%2}, {%0,%1};"
                     : "+d"(c0), "+d"(c1) : "d"(a));
    p[threadIdx.x] = c0 * c1;
}
#endif
#if __CUDA_ARCH__ == 890 || __CUDA_ARCH__ >= 1200
CHAIN(q16832, float, "f", 3, "m16n8k32.row.col.f32.e4m3.e4m3.f32" FOUR(A4, A2))
#endif
