// Kernels whose only purpose is to make the compiler use many kinds of instruction. check_roles.py reads them.
#include <cuda_fp16.h>

typedef unsigned long long u64;
#define KERNEL extern "C" __global__ void
#define HAS(feature) (__CUDA_ARCH__ >= feature)

KERNEL integers(long long *x, int *y, unsigned char *z) {
    long long a = x[threadIdx.x], b = x[threadIdx.x + 64];
    int c = y[threadIdx.x], d = y[blockIdx.x];
    x[0] = a * b + (long long)c * d, x[1] = min(a, b), x[2] = a < b ? a << c : a + b, x[3] = __popcll(a);
    y[0] = __mulhi(c, d) + __clz(c) + __brev(d) + abs(c) + __dp4a(c, d, c) + __sad(c, d, 1) + __byte_perm(c, d, c);
    y[1] = __ballot_sync(~0u, c > 1) + __match_any_sync(~0u, a) + __shfl_sync(~0u, c, d) + z[c] + clock64();
    y[2] = __syncthreads_count(c > 3);
}

KERNEL floats(double *x, float *y, __half2 *z, long long *n) {
    double a = x[threadIdx.x];
    float b = y[threadIdx.x];
    x[0] = fma(a, a, (double)b), x[1] = a > 2 ? rint(a) : (double)n[0], x[2] = a * n[1];
    y[0] = (float)a + __sinf(b) + fmaxf(b, 1) + (float)n[2], n[3] = (long long)a + (long long)b + (int)a;
    z[0] = __hfma2(z[1], z[2], __floats2half2_rn(b, b * b)), z[1] = __hgt2(z[3], z[4]);
}

KERNEL memory(int4 *x, u64 *y, float **z, int n) {
    __shared__ int4 tile[64];
    volatile int stack[8];
    stack[n] = n;
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[stack[n + 1]] = tile[n];
    y[1] = atomicCAS(y, y[2], y[3]) + atomicAdd(y + 4, 1) + atomicCAS((u64 *)tile, y[5], 1) + atomicMax(&tile[1].x, n);
    atomicAdd(z[0], *z[1]), atomicAdd(y + 9, 2), atomicOr((int *)z[2], n);
}

KERNEL predicates(int *x, int bits, int n) {
    bits ^= threadIdx.x;
#pragma unroll
    for (int i = 0; i < 7; i++)
        if (bits >> i & 1)
            x[i * n] = i;
}

KERNEL textures(cudaTextureObject_t t, cudaSurfaceObject_t s, float4 *x) {
    float4 a = x[threadIdx.x];
    x[0] = tex1Dfetch<float4>(t, threadIdx.x), x[1] = tex2D<float4>(t, a.x, a.y), x[2].x = tex3D<float>(t, a.x, a.y, a.z);
    x[3] = tex2DLayeredLod<float4>(t, a.x, a.y, 2, a.z), x[4] = tex2Dgather<float4>(t, a.x, a.y, 2);
    x[5] = tex2DGrad<float4>(t, a.x, a.y, {a.z, a.w}, {a.w, a.x}), x[6].y = texCubemap<float2>(t, a.x, a.y, a.z).y;
    asm("tex.level.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%0, %1}], %2, {%5, %5}, %3;"
        : "+f"(a.x), "+f"(a.y), "+f"(a.z), "+f"(a.w) : "l"(t), "r"(threadIdx.x));
    x[8] = a, x[7] = surf2Dread<float4>(s, threadIdx.x * 16, 3), surf3Dwrite(make_float2(a.x, a.y), s, 8, threadIdx.x, 5);
}

// Each instruction below takes its operands from r[], so that none is a constant.
#define IN(i) "r"(r[i])
#define IO(i) "+r"(r[i])
#define IO4(i) IO(i), IO(i + 1), IO(i + 2), IO(i + 3)
#define IN4(i) IN(i), IN(i + 1), IN(i + 2), IN(i + 3)
#define WITH_REGISTERS(name, ...)                                           \
    KERNEL name(unsigned *x, u64 a, u64 b, unsigned s, unsigned t) {        \
        unsigned r[16];                                                     \
        for (int i = 0; i < 16; i++) r[i] = x[threadIdx.x + 32 * i];        \
        __VA_ARGS__;                                                        \
        for (int i = 0; i < 16; i++) x[threadIdx.x + 32 * i] = r[i];        \
    }

WITH_REGISTERS(turing_mma,
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1},{%2,%3},{%4},{%0,%1};" : IO(0), IO(1) : IN(4), IN(5), IN(6));
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1},{%2},{%3},{%0,%1};" : IO(2), IO(3) : IN(7), IN(8));
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3},[%4];" : IO4(12) : IN(9)))

#if HAS(800)
WITH_REGISTERS(ampere,
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};" : IO4(0) : IN4(4), IN(8), IN(9));
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};" : IO4(0) : IN4(4), IN(8), IN(9));
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};" : IO4(0) : IN4(4), IN(8), IN(9));
    asm volatile("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9,%10,%11},{%0,%1,%2,%3},%12,0;" : IO4(0) : IN4(4), IN4(8), IN(12));
    asm volatile("cp.async.cg.shared.global [%0],[%1],16,%2; cp.async.wait_all;" :: IN(13), "l"(x + r[14]), IN(15));
    r[15] = __reduce_add_sync(~0u, r[15]))
#endif

#if HAS(900)
WITH_REGISTERS(hopper,
    asm volatile("mbarrier.init.shared.b64 [%0],1; mbarrier.arrive.expect_tx.shared.b64 _,[%0],%1;" :: "r"(s), IN(0));
    asm volatile("cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [%0],[%1,{%2,%2}],[%2];" :: "r"(s), "l"(a), "r"(t));
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint [%1,{%2,%2,%0}],[%0],%3;" :: "r"(s), "l"(a), "r"(t), "l"(b));
    asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0],[%1],%2,[%2];" :: "r"(s), "l"(a), "r"(t));
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p,[%1],%0; selp.u32 %0,1,2,p;}" : IO(1) : "r"(s));
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%4],{%0,%1,%2,%3};" :: IN4(4), IN(8)))
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
WITH_REGISTERS(warpgroup,
    asm volatile("wgmma.fence.sync.aligned;"
        "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7},%12,%13,1,1,1,0,0;"
        "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7},{%8,%9,%10,%11},%13,1,1,1,0;"
        "wgmma.mma_async.sp.sync.aligned.m64n16k32.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7},%12,%13,%14,0,1,1,1,0,0;"
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : IO4(0), IO4(4) : IN4(8), "l"(a), "l"(b), IN(12)))
#endif

#if HAS(1000)
WITH_REGISTERS(blackwell,
    asm volatile("ld.global.v8.u32 {%0,%1,%2,%3,%4,%5,%6,%7},[%8];" : IO4(0), IO4(4) : "l"(x + r[15]));
    asm volatile("st.global.v8.u32 [%8],{%0,%1,%2,%3,%4,%5,%6,%7};" :: IN4(4), IN4(8), "l"(x + r[14]));
    asm volatile("{.reg .b64 p, q; mov.b64 p,{%0,%1}; mov.b64 q,{%2,%3}; fma.rn.f32x2 p,p,q,q; mov.b64 {%0,%1},p;}" : IO4(12)))
#endif

#if defined(__CUDA_ARCH_FEAT_SM100_ALL) || defined(__CUDA_ARCH_FEAT_SM103_ALL) || defined(__CUDA_ARCH_FEAT_SM110_ALL)
WITH_REGISTERS(tensor_memory,
    asm volatile("tcgen05.st.sync.aligned.32x32b.x4.b32 [%4],{%0,%1,%2,%3};" :: IN4(0), "r"(s));
    asm volatile("tcgen05.mma.cta_group::1.kind::f16 [%0],%1,%2,%3,{%0,%3,%0,%3},1;" :: "r"(s), "l"(a), "l"(b), "r"(t));
    asm volatile("tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale [%0],[%3],%2,%3,[%0],[%3],1;" :: "r"(s), "l"(a), "l"(b), "r"(t));
    asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [%0];" :: "r"(t));
    asm volatile("tcgen05.ld.sync.aligned.16x256b.x2.b32 {%0,%1,%2,%3,%4,%5,%6,%7},[%8];" : IO4(4), IO4(8) : "r"(s)))
#endif

#if defined(__CUDA_ARCH_FEAT_SM120_ALL) || defined(__CUDA_ARCH_FEAT_SM121_ALL)
WITH_REGISTERS(block_scale,
    asm volatile("mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.f32.e4m3.e2m1.f32.ue8m0 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3},%10,{0,0},%11,{0,1};" : IO4(0) : IN4(4), IN4(8)))
#endif
