#include "tests/emulator/tensor_cores.hpp"

#include <deque>
#include <unordered_map>

#include "tests/emulator/threads.hpp"
#include "tests/emulator/tma.hpp"

extern "C" {
#include "proto/problem/number.h"
}

namespace emulator
{
namespace
{

constexpr int MOST_DEPTH = 32, MOST_LINES = 256, WARP_LINES = 16;

/* Indexed by k, and then by line. */
using operand = double[MOST_DEPTH][MOST_LINES];
operand first, second;

struct wgmma_queue {
    std::deque<wgmma_lane> instructions;
    std::deque<int> group_sizes;
    int open_size = 0;
};

std::unordered_map<const thread *, wgmma_queue> queues;

int word_bytes(element type)
{
    return type == ELEMENT_F64 ? 8 : 4;
}

int word_depth(element type)
{
    return word_bytes(type) / int(element_size(type));
}

double load(element type, const void *from)
{
    if (type == ELEMENT_F32 || type == ELEMENT_BF16) {
        const uint32_t bits = type == ELEMENT_F32 ? *static_cast<const uint32_t *>(from) & ~0x1fffU
                                                  : *static_cast<const uint16_t *>(from) << 16;
        return __builtin_bit_cast(float, bits);
    }
    return number_load(type, from);
}

void load_word(operand &to, element type, const void *word, int line, int place)
{
    for (int i = 0; i < word_depth(type); i++)
        to[place * word_depth(type) + i][line] =
            load(type, static_cast<const char *>(word) + i * element_size(type));
}

/* Lane 4g + t has words t and t + 4 of lines g and g + 8. */
void load_first(element type, const void *words, int lane)
{
    for (int i = 0; i < 4; i++)
        load_word(first, type, static_cast<const char *>(words) + i * word_bytes(type),
                  lane / 4 + i % 2 * 8, lane % 4 + i / 2 * 4);
}

void load_described(operand &to, const wgmma_lane &op, int side, int first_line, int lines)
{
    const uint64_t descriptor = op.descriptors[side];
    const auto field = [&](int shift) { return uint32_t(descriptor >> shift & 0x3fff) * 16; };
    const uint32_t start = field(0), leading = field(16), stride = field(32);
    const int size = int(element_size(op.types[side]));
    demand(descriptor >> 62 == 1, "only the 128-byte swizzle is emulated");
    for (int line = first_line; line < first_line + lines; line++) {
        for (int k = 0; k < 32 / size; k++) {
            const uint32_t offset =
                op.transposed[side]
                    ? line / 64 * leading + line % 64 * size + k / 8 * stride + k % 8 * 128
                    : line / 8 * stride + line % 8 * 128 + k * size;
            to[k][line - first_line] =
                load(op.types[side], shared_pointer(swizzle(start + offset, 128)));
        }
    }
}

void add(element type, void *sums, int index, double product, bool accumulate)
{
    const auto to = [&](auto *all, auto value) {
        all[index] = (accumulate ? all[index] : 0) + value;
    };
    if (type == ELEMENT_INT8)
        to(static_cast<uint32_t *>(sums), uint32_t(int32_t(product)));
    else if (type == ELEMENT_F64)
        to(static_cast<double *>(sums), product);
    else
        to(static_cast<float *>(sums), product);
}

/* Sum 4j + 2h + i of lane 4g + t is that of lines g + 8h and 8j + 2t + i. */
template <typename Sums> void multiply(element type, int lines, bool accumulate, Sums sums_of)
{
    for (int line = 0; line < WARP_LINES; line++) {
        double products[MOST_LINES];
        std::fill_n(products, lines, 0);
        for (int k = 0; k < 8 * word_depth(type); k++)
            for (int i = 0; i < lines; i++)
                products[i] += first[k][line] * second[k][i];
        for (int i = 0; i < lines; i++)
            add(type, sums_of(line % 8 * 4 + i % 8 / 2), i / 8 * 4 + line / 8 * 2 + i % 2,
                products[i], accumulate);
    }
}

void run_oldest(offers<wgmma_queue *> lanes)
{
    const wgmma_lane *all[WARP_LANES];
    for (int lane = 0; lane < WARP_LANES; lane++)
        all[lane] = &lanes[lane]->instructions.front();
    const wgmma_lane &op = *all[0];
    for (int lane = 0; lane < WARP_LANES && op.registers; lane++)
        load_first(op.types[0], all[lane]->registers, lane);
    if (!op.registers)
        load_described(first, op, 0, self->index.x / WARP_LANES % 4 * WARP_LINES, WARP_LINES);
    load_described(second, op, 1, 0, op.rows);
    multiply(op.types[0], op.rows, op.accumulate, [&](int lane) { return all[lane]->sums; });
    for (int lane = 0; lane < WARP_LANES; lane++)
        lanes[lane]->instructions.pop_front();
}

} // namespace

void mma(element type, const mma_lane &own)
{
    for_whole_warp(&own, [&](offers<const mma_lane *> lanes) {
        for (int lane = 0; lane < WARP_LANES; lane++) {
            load_first(type, lanes[lane]->a, lane);
            for (int i = 0; i < 2; i++)
                load_word(second, type, lanes[lane]->b[i], lane / 4, lane % 4 + 4 * i);
        }
        multiply(type, 8, true, [&](int lane) { return lanes[lane]->sums; });
    });
}

void wgmma_start(const wgmma_lane &own)
{
    wgmma_queue &queue = queues[self];
    queue.instructions.push_back(own);
    queue.open_size++;
}

void wgmma_commit()
{
    wgmma_queue &queue = queues[self];
    queue.group_sizes.push_back(queue.open_size);
    queue.open_size = 0;
}

void wgmma_wait(int pending_groups)
{
    wgmma_queue &queue = queues[self];
    int due = 0;
    for (; int(queue.group_sizes.size()) > pending_groups; queue.group_sizes.pop_front())
        due += queue.group_sizes.front();
    for_whole_warp(&queue, [&](offers<wgmma_queue *> lanes) {
        while (due-- > 0)
            run_oldest(lanes);
    });
}

} // namespace emulator
