/* Nothing here is shared with the kernels under test. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

extern "C" {
#include "tests/bench/gpu/gpu.h"
#include "tests/bench/kernels/probe.h"
}

namespace
{

constexpr int THREADS = 256, BLOCKS = 2048, WARP = 32, CORNERS = 4;

__device__ uint64_t scramble(uint64_t x)
{
    x = (x + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

__device__ float normal(uint64_t bits)
{
    const float radius = float((bits >> 40) + 1) * 0x1p-24f;
    const float turn = float(bits & 0xffffff) * 0x1p-23f - 1;
    return sqrtf(fabsf(2 * __logf(radius))) * __cosf(3.14159265f * turn);
}

template <typename T> __device__ T draw(uint64_t bits)
{
    return T(normal(bits));
}

template <> __device__ int8_t draw<int8_t>(uint64_t bits)
{
    return int8_t(bits);
}

/* The low bits of the mantissa are random too: power, and so the clock, depends on them. */
template <> __device__ double draw<double>(uint64_t bits)
{
    return normal(bits) * (1 + double(scramble(bits) >> 34) * 0x1p-52);
}

template <typename T> __global__ void fill(void *data, size_t count)
{
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += size_t(BLOCKS) * THREADS)
        static_cast<T *>(data)[i] = draw<T>(scramble(i));
}

template <typename T> __device__ T load(const matrix &m, int64_t row, int64_t col)
{
    return static_cast<const T *>(m.data)[row * m.row_stride + col * m.col_stride];
}

__device__ double element_at(const matrix &m, int64_t row, int64_t col)
{
    switch (m.type) {
    case ELEMENT_F16:
        return float(load<__half>(m, row, col));
    case ELEMENT_BF16:
        return float(load<__nv_bfloat16>(m, row, col));
    case ELEMENT_E4M3:
        return float(load<__nv_fp8_e4m3>(m, row, col));
    case ELEMENT_E5M2:
        return float(load<__nv_fp8_e5m2>(m, row, col));
    case ELEMENT_INT8:
        return load<int8_t>(m, row, col);
    case ELEMENT_INT32:
        return load<int32_t>(m, row, col);
    case ELEMENT_F32:
        return load<float>(m, row, col);
    default:
        return load<double>(m, row, col);
    }
}

__device__ void record(probe_verdict *verdict, const probe_verdict &wrong)
{
    if (atomicAdd(&verdict->wrong, 1) != 0)
        return;
    verdict->product = wrong.product;
    verdict->row = wrong.row;
    verdict->col = wrong.col;
    verdict->got = wrong.got;
    verdict->expected = wrong.expected;
}

__device__ double warp_sum(double value)
{
    for (int step = WARP / 2; step > 0; step /= 2)
        value += __shfl_xor_sync(~0u, value, step);
    return value;
}

__device__ double finish(const probe_check &check, double sum, int64_t row, int64_t col)
{
    if (check.c.data)
        sum += element_at(check.c, row, col);
    if (check.bias.data)
        sum += element_at(check.bias, 0, col);
    if (check.has_gelu)
        sum *= 0.5 + 0.5 * tanh(0.7978845608028654 * (sum + 0.044715 * sum * sum * sum));
    return sum;
}

/* One warp for each sample. */
__global__ void compare_samples(probe_check check, probe_verdict *verdict)
{
    const int sample = int(blockIdx.x * THREADS + threadIdx.x) / WARP, lane = threadIdx.x % WARP;
    const uint64_t bits = scramble(uint64_t(check.product) << 32 | unsigned(sample));
    const matrix &d = check.d;
    const int64_t row = sample < CORNERS ? sample / 2 * (d.rows - 1) : int64_t(bits >> 32) % d.rows;
    const int64_t col = sample < CORNERS ? sample % 2 * (d.cols - 1) : uint32_t(bits) % d.cols;

    double sum = 0, squares = 0;
    for (int64_t i = lane; i < check.a.cols; i += WARP) {
        const double term = element_at(check.a, row, i) * element_at(check.b, i, col);
        sum += term;
        squares += term * term;
    }
    sum = finish(check, warp_sum(sum), row, col);
    const double allowed = check.rounding * fabs(sum) + check.noise * sqrt(warp_sum(squares));
    const double got = element_at(d, row, col);
    if (lane == 0 && !(fabs(got - sum) <= allowed))
        record(verdict, {1, check.product, row, col, got, sum});
}

__global__ void find_nan(probe_check check, probe_verdict *verdict)
{
    for (int64_t row = blockIdx.x; row < check.d.rows; row += gridDim.x) {
        for (int64_t col = threadIdx.x; col < check.d.cols; col += THREADS) {
            const double got = element_at(check.d, row, col);
            if (isnan(got))
                record(verdict, {1, check.product, row, col, got, 0});
        }
    }
}

__device__ uint64_t clock_ns()
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__global__ void hold(const volatile uint32_t *word, uint32_t ticket, uint64_t timeout_ns)
{
    const uint64_t start_ns = clock_ns();
    while (*word != ticket && clock_ns() - start_ns < timeout_ns) {
    }
}

} // namespace

void probe_fill(CUstream_st *stream, void *data, enum element type, size_t count)
{
    const auto kernel = type == ELEMENT_F16    ? fill<__half>
                        : type == ELEMENT_BF16 ? fill<__nv_bfloat16>
                        : type == ELEMENT_E4M3 ? fill<__nv_fp8_e4m3>
                        : type == ELEMENT_E5M2 ? fill<__nv_fp8_e5m2>
                        : type == ELEMENT_INT8 ? fill<int8_t>
                        : type == ELEMENT_F32  ? fill<float>
                                               : fill<double>;
    kernel<<<BLOCKS, THREADS, 0, stream>>>(data, count);
    GPU(cudaGetLastError());
}

void probe_compare(CUstream_st *stream, const probe_check *check, probe_verdict *verdict)
{
    const int blocks = check->samples / (THREADS / WARP) + 1;
    compare_samples<<<blocks, THREADS, 0, stream>>>(*check, verdict);
    find_nan<<<BLOCKS, THREADS, 0, stream>>>(*check, verdict);
    GPU(cudaGetLastError());
}

void probe_hold(CUstream_st *stream, const volatile uint32_t *word, uint32_t ticket,
                double timeout_us)
{
    hold<<<1, 1, 0, stream>>>(word, ticket, uint64_t(timeout_us * 1e3));
    GPU(cudaGetLastError());
}
