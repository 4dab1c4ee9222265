#include "tests/emulator/tma.hpp"

namespace emulator
{
namespace
{

constexpr int MOST_RANK = 4, CHUNK_BYTES = 16;

struct tensor_map {
    char *base;
    uint64_t extents[MOST_RANK], strides_bytes[MOST_RANK];
    int line_length, lines;
    int rank, span_bytes;
    bool rounds_to_tf32;

    int element_bytes() const
    {
        return int(strides_bytes[0]);
    }

    int box_bytes() const
    {
        return lines * line_length * element_bytes();
    }

    /* Calls use(element, its place in the box); the element is NULL outside the tensor. */
    template <typename Use> void visit(int4 at, uint32_t address, uint8_t *box, Use use) const
    {
        for (int i = 0; i < lines * line_length; i++) {
            const int64_t place[] = {at.x + i % line_length, at.y + i / line_length, at.z, at.w};
            char *element = base;
            bool is_inside = true;
            for (int axis = 0; axis < rank; axis++) {
                is_inside &= uint64_t(place[axis]) < extents[axis];
                element += place[axis] * strides_bytes[axis];
            }
            use(is_inside ? element : nullptr,
                box + (swizzle(address + i * element_bytes(), span_bytes) - address));
        }
    }
};

static_assert(sizeof(tensor_map) <= sizeof(CUtensorMap) && sizeof(mbarrier) == sizeof(uint64_t));

tensor_map open_map(const void *bytes, int rank, int4 at, uint32_t address)
{
    tensor_map map;
    memcpy(&map, bytes, sizeof map);
    demand(map.rank == rank, "a tensor copy has another rank than its map");
    demand(address % 128 == 0, "a box is not aligned in shared memory");
    demand(at.x * int64_t(map.element_bytes()) % CHUNK_BYTES == 0, "a box's line is not aligned");
    return map;
}

void round_to_tf32(uint8_t *element)
{
    uint32_t &bits = *reinterpret_cast<uint32_t *>(element);
    if ((bits & 0x7f800000) != 0x7f800000)
        bits = (bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffU;
}

} // namespace

void mbarrier::count(int arrivals, int more_bytes)
{
    demand(pending >= arrivals, "a barrier has too many arrivals");
    pending -= arrivals;
    bytes += more_bytes;
    if (pending == 0 && bytes == 0) {
        pending = expected;
        phase ^= 1;
    }
}

void mbarrier::wait(int parity) const
{
    demand(phase <= 1, "a barrier has not been made");
    wait_while(&phase, uint8_t(parity));
}

CUresult encode_map(CUtensorMap *bytes, CUtensorMapDataType type, cuuint32_t rank, void *base,
                    const cuuint64_t *extents, const cuuint64_t *strides_bytes,
                    const cuuint32_t *box, const cuuint32_t *, CUtensorMapInterleave,
                    CUtensorMapSwizzle swizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill)
{
    const unsigned size = type == CU_TENSOR_MAP_DATA_TYPE_UINT8    ? 1
                          : type == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? 2
                                                                   : 4;
    tensor_map map = {static_cast<char *>(base),
                      {},
                      {size},
                      int(box[0]),
                      int(box[1]),
                      int(rank),
                      swizzle ? CHUNK_BYTES << swizzle : 0,
                      type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32};
    bool is_valid = rank <= MOST_RANK && (uintptr_t(base) | box[0] * size) % CHUNK_BYTES == 0 &&
                    (!swizzle || int(box[0] * size) == map.span_bytes);
    for (unsigned axis = 0; axis < rank && is_valid; axis++) {
        map.extents[axis] = extents[axis];
        is_valid = extents[axis] - 1 < 1ULL << 32 && box[axis] - 1 < (axis < 2 ? 256 : 1);
        if (axis > 0) {
            const uint64_t stride = map.strides_bytes[axis] = strides_bytes[axis - 1];
            is_valid &= stride % CHUNK_BYTES == 0 && stride < 1ULL << 40;
        }
    }
    memcpy(bytes, &map, sizeof map);
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void tma_load(uint32_t to, const void *bytes, int rank, int4 at, uint32_t barrier)
{
    const tensor_map map = open_map(bytes, rank, at, to);
    uint8_t *box = shared_pointer(to);
    memset(box, POISON, map.box_bytes());
    in_background([=, &loaded = mbarrier::at(barrier)] {
        map.visit(at, to, box, [&](const char *element, uint8_t *place) {
            for (int i = 0; i < map.element_bytes(); i++)
                place[i] = element ? element[i] : 0;
            if (map.rounds_to_tf32)
                round_to_tf32(place);
        });
        loaded.count(0, -map.box_bytes());
    });
}

void tma_store(const void *bytes, int4 at, uint32_t from)
{
    const tensor_map map = open_map(bytes, MOST_RANK, at, from);
    self->copies.push_back([=] {
        map.visit(at, from, shared_pointer(from), [&](char *element, const uint8_t *place) {
            if (element)
                memcpy(element, place, map.element_bytes());
        });
    });
}

} // namespace emulator
