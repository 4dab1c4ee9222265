/* The gather, gate and combine of pass.h. A block takes strips of the output's rows, and each of
 * its threads a few columns of a strip, whose loads are in flight together. */
#include <algorithm>

#include "kernels/common/kernel/epilogue.cuh"
#include "kernels/common/kernel/pass.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int EACH = 4, SLOTS = 8;
constexpr int64_t STRIP_COLS = THREADS * EACH;
constexpr int64_t MOST_BLOCKS_DOWN = 4096;

/* A thread's part of a strip. */
struct share {
    int64_t row, col, end_col;

    /* Calls use(i, column) for each of its columns. */
    template <typename Use> __device__ __forceinline__ void for_each(Use use) const
    {
        epilogue::for_each<EACH>([&](int i) {
            if (col + i * THREADS < end_col)
                use(i, col + i * THREADS);
        });
    }
};

template <bool Wide = false, typename Use>
__device__ __forceinline__ void for_each_share(const matrix &to, Use use)
{
    grid_wait();
    for (int64_t row = blockIdx.y; row < to.rows; row += gridDim.y)
        use(share{row, blockIdx.x * STRIP_COLS + threadIdx.x * (Wide ? EACH : 1), to.cols});
}

__device__ __forceinline__ float load_real(const matrix &from, int64_t row, int64_t col)
{
    return from.type == ELEMENT_BF16  ? float(element_at<__nv_bfloat16>(from, row, col))
           : from.type == ELEMENT_F16 ? float(element_at<__half>(from, row, col))
           : from.type == ELEMENT_F64 ? float(element_at<double>(from, row, col))
                                      : element_at<float>(from, row, col);
}

__device__ __forceinline__ void store(const matrix &to, const share &at, const float (&v)[EACH])
{
    at.for_each([&](int i, int64_t col) {
        if (to.type == ELEMENT_BF16)
            element_at<__nv_bfloat16>(to, at.row, col) = __nv_bfloat16(v[i]);
        else if (to.type == ELEMENT_F16)
            element_at<__half>(to, at.row, col) = __half(v[i]);
        else
            element_at<float>(to, at.row, col) = v[i];
    });
}

template <typename Stored>
__device__ __forceinline__ void store_word_as(const matrix &to, const share &at,
                                              const float (&v)[EACH])
{
    struct alignas(EACH * sizeof(Stored)) word {
        Stored elements[EACH];
    };
    reinterpret_cast<word &>(element_at<Stored>(to, at.row, at.col)) = {
        {Stored(v[0]), Stored(v[1]), Stored(v[2]), Stored(v[3])}};
}

__device__ __forceinline__ void store_word(const matrix &to, const share &at,
                                           const float (&v)[EACH])
{
    if (to.type == ELEMENT_BF16)
        store_word_as<__nv_bfloat16>(to, at, v);
    else if (to.type == ELEMENT_F16)
        store_word_as<__half>(to, at, v);
    else
        store_word_as<float>(to, at, v);
}

/* Its matrices count words, not elements. A row has few, so a thread takes one of several rows. */
template <typename Word> __global__ void gather(const pass pass)
{
    const int64_t col = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    grid_wait();
    for (int64_t top = blockIdx.y * EACH; top < pass.to.rows && col < pass.to.cols;
         top += gridDim.y * EACH) {
        int64_t rows[EACH];
        Word words[EACH] = {};
        epilogue::for_each<EACH>(
            [&](int i) { rows[i] = index_at(pass.indices, min(top + i, pass.to.rows - 1), 0); });
        epilogue::for_each<EACH>([&](int i) {
            if (rows[i] >= 0 && rows[i] < pass.from.rows)
                words[i] = element_at<Word>(pass.from, rows[i], col);
        });
        epilogue::for_each<EACH>([&](int i) {
            if (top + i < pass.to.rows)
                element_at<Word>(pass.to, top + i, col) = words[i];
        });
    }
}

__global__ void apply_gate(const pass pass)
{
    for_each_share(pass.to, [&](const share &at) {
        float v[EACH] = {}, up[EACH] = {};
        at.for_each([&](int i, int64_t col) {
            v[i] = element_at<float>(pass.from, at.row, col);
            up[i] = element_at<float>(pass.factors, at.row, col);
        });
        epilogue::open_gate(pass.activation, pass.limit, v);
        epilogue::pass_gate(pass.limit, pass.offset, up, v);
        store(pass.to, at, v);
    });
}

/* Adds SLOTS slots from `first` to a thread's columns. All their loads are in flight together,
 * since a few tokens leave the GPU nothing else to do meanwhile. A lane looks one slot up for its
 * warp. */
template <bool Wide>
__device__ __forceinline__ void add_slots(const pass &pass, const share &at, int64_t first,
                                          float (&v)[EACH])
{
    const int64_t own = first + threadIdx.x % SLOTS;
    const bool exists = own < pass.indices.cols;
    const int32_t own_row = exists ? int32_t(index_at(pass.indices, at.row, own)) : -1;
    const float own_factor = exists ? load_real(pass.factors, at.row, own) : 0;
    int32_t rows[SLOTS];
    alignas(float4) float results[SLOTS][EACH] = {};
    epilogue::for_each<SLOTS>([&](int slot) {
        rows[slot] = __shfl_sync(~0u, own_row, slot);
        if (rows[slot] < 0)
            return;
        if (!Wide)
            at.for_each([&](int i, int64_t col) {
                results[slot][i] = element_at<float>(pass.from, rows[slot], col);
            });
        else if (at.col < at.end_col)
            reinterpret_cast<float4 &>(results[slot]) =
                reinterpret_cast<float4 &>(element_at<float>(pass.from, rows[slot], at.col));
    });
    epilogue::for_each<SLOTS>([&](int slot) {
        const float factor = __shfl_sync(~0u, own_factor, slot);
        if (rows[slot] >= 0)
            epilogue::for_each<EACH>(
                [&](int i) { v[i] = __fmaf_rn(factor, results[slot][i], v[i]); });
    });
}

/* With `Wide`, a thread's columns are adjacent, and make one aligned word of each operand. */
template <bool Wide> __global__ void combine(const pass pass)
{
    for_each_share<Wide>(pass.to, [&](const share &at) {
        float v[EACH] = {};
        for (int64_t first = 0; first < pass.indices.cols; first += SLOTS)
            add_slots<Wide>(pass, at, first, v);
        if (!Wide)
            store(pass.to, at, v);
        else if (at.col < at.end_col)
            store_word(pass.to, at, v);
    });
}

using kernel = void (*)(pass);

/* By the logarithm of a word's size. */
constexpr kernel gathers[] = {gather<uint8_t>, gather<uint16_t>, gather<uint32_t>, gather<uint64_t>,
                              gather<uint4>};

bool has_wide_words(const matrix &rows, int64_t per_word)
{
    return rows.col_stride == 1 && rows.cols % per_word == 0 && rows.row_stride % per_word == 0 &&
           reinterpret_cast<uintptr_t>(rows.data) % sizeof(uint4) == 0;
}

/* Makes the pass count the widest words that it can. */
kernel choose_gather(pass &pass)
{
    const size_t size = element_size(pass.to.type);
    const int64_t per_word = sizeof(uint4) / size;
    if (!has_wide_words(pass.to, per_word) || !has_wide_words(pass.from, per_word))
        return gathers[__builtin_ctzll(size)];
    for (matrix *rows : {&pass.to, &pass.from}) {
        rows->cols /= per_word;
        rows->row_stride /= per_word;
    }
    return gather<uint4>;
}

kernel choose_combine(const pass &pass)
{
    return has_wide_words(pass.to, EACH) && has_wide_words(pass.from, EACH) ? combine<true>
                                                                            : combine<false>;
}

} // namespace

int strips_load(void)
{
    cudaError_t result = cudaSuccess;
    for (const kernel each : gathers)
        result = result ? result : kernel_load(each);
    for (const kernel each : {apply_gate, combine<false>, combine<true>})
        result = result ? result : kernel_load(each);
    return result;
}

int strips_start(helper_stream on, const pass *given)
{
    pass pass = *given;
    const kernel chosen = pass.kind == PASS_GATHER ? choose_gather(pass)
                          : pass.kind == PASS_GATE ? apply_gate
                                                   : choose_combine(pass);
    const int64_t rows = pass.kind == PASS_GATHER ? EACH : 1, cols = STRIP_COLS / rows;
    const dim3 blocks(unsigned((pass.to.cols + cols - 1) / cols),
                      unsigned(std::min((pass.to.rows + rows - 1) / rows, MOST_BLOCKS_DOWN)));
    return kernel_start(chosen, {blocks, THREADS, 0, 1, on.early}, on.stream, pass);
}
