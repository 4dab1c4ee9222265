/* The epilogue of problem.h, for every kernel family. Each step is an intrinsic that the compiler
 * may not fuse with the next, so that the bits do not depend on where it is inlined. */
#ifndef KERNELS_COMMON_KERNEL_EPILOGUE_CUH
#define KERNELS_COMMON_KERNEL_EPILOGUE_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <type_traits>

extern "C" {
#include "kernels/common/tile.h"
}

template <typename To, typename From> __device__ __forceinline__ To same_bits(From from)
{
    To to;
    memcpy(static_cast<void *>(&to), &from, sizeof to);
    return to;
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

/* v / (1 + e^-x), within 2 ulp. It has the bits of __fdividef, without that one's steps for a tiny
 * divisor. */
__device__ __forceinline__ float gate(float v, float x)
{
    float factor = add(1.0f, expf(-x));
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(factor));
#else
    factor = 1 / factor;
#endif
    return multiply(v, factor);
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
    else {
        const Real slope = activation == ACTIVATION_SILU ? Real(1) : Real(1.702);
        for_each<N>([&](int i) { v[i] = gate(v[i], multiply(v[i], slope)); });
    }
}

/* It keeps a NaN. */
__device__ __forceinline__ float clamp(float value, float least, float most)
{
    return value < least ? least : value > most ? most : value;
}

/* The two steps of struct gate. `v` holds the gate's sums at first, and the results at last. */
template <int N>
__device__ __forceinline__ void open_gate(int activation, float limit, float (&v)[N])
{
    if (limit < INFINITY)
        for_each<N>([&](int i) { v[i] = clamp(v[i], -INFINITY, limit); });
    activate(activation, v);
}

template <int N>
__device__ __forceinline__ void pass_gate(float limit, float offset, float (&up)[N], float (&v)[N])
{
    if (limit < INFINITY)
        for_each<N>([&](int i) { up[i] = clamp(up[i], -limit, limit); });
    for_each<N>([&](int i) { v[i] = multiply(v[i], add(up[i], offset)); });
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

/* The steps, in their order. They leave int32 for such a D, and else the holder's `real` type.
 *
 * `sums` holds some elements of the tile, in whatever layout suits its kernel:
 *   add_whole(view)                         adds an m×n operand of the sums' own type
 *   combine<Axes, Value>(view, type, step)  v = step(v, operand), unless the operand is absent
 *   make_real()                             turns int32 sums into f32
 *   scale(alpha), activate(activation)
 *   same(x)                                 gives x, which all the tile's threads agree on */
template <typename Holder>
__device__ __forceinline__ void finish(const task &task, const tile &tile, Holder &sums)
{
    using Real = typename Holder::real;
    const auto plus = [](auto a, auto b) { return add(a, b); };
    const auto times = [](Real a, Real b) { return multiply(a, b); };
    sums.add_whole(task.carry);

    /* Not nested, and with one exit: else the int8 wgmma kernel spills its sums. */
    constexpr bool integer = std::is_same_v<typename Holder::sum, int32_t>;
    const bool real = !integer || Holder::same(task.d_type != ELEMENT_INT32);
    const bool blank = Holder::same(tile.blank);
    if constexpr (integer) {
        if (!real && !blank) {
            sums.add_whole(task.c);
            sums.template combine<BY_COL, int32_t>(task.bias, ELEMENT_INT32, plus);
        }
        if (real)
            sums.make_real();
    }
    if (!real || blank)
        return;
    /* One jump over all three, since each that lands in cold code waits for its instructions. */
    if (Holder::same(tile.depth > 0 &&
                     (task.alpha != 1 || task.scale_a.data || task.scale_b.data))) {
        sums.scale(Real(task.alpha));
        sums.template combine<BY_ROW, Real>(task.scale_a, ELEMENT_F32, times);
        sums.template combine<BY_COL, Real>(task.scale_b, ELEMENT_F32, times);
    }
    const Real beta = Real(task.beta);
    sums.template combine<BY_BOTH, Real>(task.c, task.d_type,
                                         [=](Real v, Real c) { return fma(beta, c, v); });
    sums.template combine<BY_COL, Real>(task.bias, task.bias_type, plus);
    sums.activate(task.activation);
}

/* A holder for one thread's run of elements. */
template <typename Sum, int N> struct run_holder {
    using sum = Sum;
    using real = std::conditional_t<std::is_same_v<Sum, int32_t>, float, Sum>;

    const element_run &run;
    Sum (&sums)[N];
    real converted[N]; /* Of int32 sums only. */

    static __device__ __forceinline__ bool same(bool value)
    {
        return value;
    }

    template <typename Value> __device__ __forceinline__ auto &values()
    {
        if constexpr (std::is_same_v<Value, Sum>)
            return sums;
        else
            return converted;
    }

    template <axes Axes, typename Value, typename Step>
    __device__ __forceinline__ void combine(const task_view &view, int type, Step step)
    {
        if (!view.data)
            return;
        Value operand[N], (&v)[N] = values<Value>();
        load<Axes>(view, type, run, operand);
        for_each<N>([&](int i) { v[i] = step(v[i], operand[i]); });
    }

    __device__ __forceinline__ void add_whole(const task_view &view)
    {
        combine<BY_BOTH, Sum>(view, ELEMENT_NONE, [](Sum a, Sum b) { return add(a, b); });
    }

    __device__ __forceinline__ void make_real()
    {
        for_each<N>([&](int i) { converted[i] = real(sums[i]); });
    }

    __device__ __forceinline__ void scale(real alpha)
    {
        for_each<N>([&](int i) { values<real>()[i] = multiply(values<real>()[i], alpha); });
    }

    __device__ __forceinline__ void activate(int activation)
    {
        epilogue::activate(activation, values<real>());
    }
};

} // namespace epilogue

/* Finishes and stores a run of at most N elements of `tile`, from their sums over k: float, double
 * or int32_t, and 0 where the tile has no depth. Each test of the task is made once for the run, so
 * N = 4 or 8 is much faster than N = 1. The code is long: call it from a rolled loop. */
template <typename Sum, int N>
__device__ __forceinline__ void epilogue_run(const task &task, const tile &tile,
                                             const element_run &run, Sum (&sums)[N])
{
    epilogue::run_holder<Sum, N> holder = {run, sums};
    epilogue::finish(task, tile, holder);
    if (std::is_same_v<Sum, int32_t> && task.d_type != ELEMENT_INT32)
        epilogue::store(task, run, holder.converted);
    else
        epilogue::store(task, run, sums);
}

#endif
