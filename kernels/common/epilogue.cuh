/* The epilogue of problem.h, for every kernel family. Each step is an intrinsic that the compiler
 * may not fuse with the next, so that the bits do not depend on where it is inlined. */
#ifndef KERNELS_COMMON_EPILOGUE_CUH
#define KERNELS_COMMON_EPILOGUE_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

extern "C" {
#include "kernels/tile.h"
}

/* `count` elements of one group of D: the first at (row, col), and each next a step further. */
struct element_run {
    int32_t group, row, col;
    int32_t row_step, col_step;
    int32_t count;
};

namespace epilogue
{

__device__ __forceinline__ float add(float a, float b)
{
    return __fadd_rn(a, b);
}

__device__ __forceinline__ double add(double a, double b)
{
    return __dadd_rn(a, b);
}

__device__ __forceinline__ int32_t add(int32_t a, int32_t b)
{
    return int32_t(uint32_t(a) + uint32_t(b));
}

__device__ __forceinline__ float multiply(float a, float b)
{
    return __fmul_rn(a, b);
}

__device__ __forceinline__ double multiply(double a, double b)
{
    return __dmul_rn(a, b);
}

template <typename Real> __device__ __forceinline__ Real relu(Real v)
{
    return v < 0 ? Real(0) : v;
}

/* v / (1 + e^-x). The f32 quotient is within 2 ulp, and needs no call of a slow path. */
__device__ __forceinline__ float gate(float v, float x)
{
    return __fdividef(v, add(1.0f, expf(-x)));
}

__device__ __forceinline__ double gate(double v, double x)
{
    return v / add(1.0, exp(-x));
}

/* Both forms of gelu avoid 1 + erf and 1 + tanh, which cancel for negative v. */
template <typename Real> __device__ __forceinline__ Real gelu(Real v)
{
    return multiply(multiply(Real(0.5), v), erfc(multiply(v, Real(-0.70710678118654752440))));
}

template <typename Real> __device__ __forceinline__ Real gelu_tanh(Real v)
{
    const Real cubic = multiply(v, fma(multiply(v, v), Real(0.044715), Real(1)));
    return gate(v, multiply(cubic, Real(1.59576912160573071176)));
}

template <int N, typename Function> __device__ __forceinline__ void for_each(Function function)
{
#pragma unroll
    for (int i = 0; i < N; i++)
        function(i);
}

template <typename Real, int N>
__device__ __forceinline__ void activate(int activation, Real (&v)[N])
{
    if (activation == ACTIVATION_NONE)
        return;
    if (activation == ACTIVATION_RELU)
        for_each<N>([&](int i) { v[i] = relu(v[i]); });
    else if (activation == ACTIVATION_GELU)
        for_each<N>([&](int i) { v[i] = gelu(v[i]); });
    else if (activation == ACTIVATION_GELU_TANH)
        for_each<N>([&](int i) { v[i] = gelu_tanh(v[i]); });
    else
        for_each<N>([&](int i) { v[i] = gate(v[i], v[i]); });
}

/* Calls function(i, element) for each element of the run. */
template <typename Stored, int N, typename Function>
__device__ __forceinline__ void visit(const task_view &view, const element_run &run,
                                      int64_t row_stride, int64_t col_stride, Function function)
{
    Stored *element = static_cast<Stored *>(view.data) + run.group * view.group_stride +
                      run.row * row_stride + run.col * col_stride;
    const int64_t step = run.row_step * row_stride + run.col_step * col_stride;
    __builtin_assume(__isGlobal(element));
    for_each<N>([&](int i) {
        if (i < run.count)
            function(i, element[i * step]);
    });
}

/* Which axes of D an operand varies along. */
enum axes {
    BY_ROW = 1,
    BY_COL = 2,
    BY_BOTH = 3
};

template <typename Stored, axes Axes, typename Value, int N>
__device__ __forceinline__ void load_as(const task_view &view, const element_run &run,
                                        Value (&v)[N])
{
    for_each<N>([&](int i) { v[i] = 0; });
    visit<Stored, N>(view, run, Axes & BY_ROW ? view.row_stride : 0,
                     Axes & BY_COL ? view.col_stride : 0,
                     [&](int i, const Stored &element) { v[i] = Value(element); });
}

template <axes Axes, typename Value, int N>
__device__ __forceinline__ void load(const task_view &view, int type, const element_run &run,
                                     Value (&v)[N])
{
    if constexpr (std::is_same_v<Value, float>) {
        if (type == ELEMENT_BF16)
            return load_as<__nv_bfloat16, Axes>(view, run, v);
        if (type == ELEMENT_F16)
            return load_as<__half, Axes>(view, run, v);
    } else if constexpr (std::is_same_v<Value, double>) {
        if (type == ELEMENT_F32)
            return load_as<float, Axes>(view, run, v);
    }
    load_as<Value, Axes>(view, run, v);
}

template <typename Stored, typename Value, int N>
__device__ __forceinline__ void store_as(const task_view &d, const element_run &run,
                                         const Value (&v)[N])
{
    visit<Stored, N>(d, run, d.row_stride, d.col_stride,
                     [&](int i, Stored &element) { element = Stored(v[i]); });
}

template <typename Value, int N>
__device__ __forceinline__ void store(const task &task, const element_run &run, const Value (&v)[N])
{
    if constexpr (std::is_same_v<Value, float>) {
        if (task.d_type == ELEMENT_BF16)
            return store_as<__nv_bfloat16>(task.d, run, v);
        if (task.d_type == ELEMENT_F16)
            return store_as<__half>(task.d, run, v);
    }
    store_as<Value>(task.d, run, v);
}

/* v = step(v, operand), where the operand is present. */
template <axes Axes, typename Value, int N, typename Step>
__device__ __forceinline__ void combine(const task_view &view, int type, const element_run &run,
                                        Value (&v)[N], Step step)
{
    if (!view.data)
        return;
    Value operand[N];
    load<Axes>(view, type, run, operand);
    for_each<N>([&](int i) { v[i] = step(v[i], operand[i]); });
}

template <typename Real, int N>
__device__ __forceinline__ void finish_real(const task &task, const element_run &run, bool summed,
                                            Real (&v)[N])
{
    const auto times = [](Real a, Real b) { return multiply(a, b); };
    if (summed) {
        const Real alpha = Real(task.alpha);
        for_each<N>([&](int i) { v[i] = multiply(v[i], alpha); });
        combine<BY_ROW>(task.scale_a, ELEMENT_F32, run, v, times);
        combine<BY_COL>(task.scale_b, ELEMENT_F32, run, v, times);
    }
    combine<BY_BOTH>(task.c, task.d_type, run, v,
                     [&](Real sum, Real c) { return fma(Real(task.beta), c, sum); });
    combine<BY_COL>(task.bias, task.bias_type, run, v, [](Real a, Real b) { return add(a, b); });
    activate(task.activation, v);
}

} // namespace epilogue

/* Finishes and stores a run of at most N elements of `tile`, from their sums over k: float, double
 * or int32_t, and 0 where the tile has no depth. Each test of the task is made once for the run, so
 * N = 4 or 8 is much faster than N = 1. The code is long: call it from a rolled loop. */
template <typename Sum, int N>
__device__ __forceinline__ void epilogue_run(const task &task, const tile &tile,
                                             const element_run &run, Sum (&sums)[N])
{
    using namespace epilogue;
    constexpr bool integer = std::is_same_v<Sum, int32_t>;
    constexpr int sum_type = std::is_same_v<Sum, float> ? ELEMENT_F32 : ELEMENT_NONE;
    const auto plus = [](Sum a, Sum b) { return add(a, b); };
    combine<BY_BOTH>(task.carry, sum_type, run, sums, plus);

    if constexpr (integer) {
        if (task.d_type == ELEMENT_INT32) {
            if (!tile.blank) {
                combine<BY_BOTH>(task.c, ELEMENT_INT32, run, sums, plus);
                combine<BY_COL>(task.bias, ELEMENT_INT32, run, sums, plus);
            }
            return store(task, run, sums);
        }
    }
    std::conditional_t<integer, float, Sum> v[N];
    for_each<N>([&](int i) { v[i] = sums[i]; });
    if (!tile.blank)
        finish_real(task, run, tile.depth > 0, v);
    store(task, run, v);
}

#endif
