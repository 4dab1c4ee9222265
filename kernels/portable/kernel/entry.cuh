/* An arithmetic's kernels, as they are loaded and started. */
#ifndef KERNELS_PORTABLE_KERNEL_ENTRY_CUH
#define KERNELS_PORTABLE_KERNEL_ENTRY_CUH

#include "kernels/portable/kernel/kernel.cuh"

namespace portable
{

struct Entry {
    void (*kernel)(portable_grid), (*without_sieve)(portable_grid); /* Often the same. */
    unsigned threads, shared_bytes;
};

struct Shapes {
    Entry entries[PORTABLE_SHAPE_COUNT];
};

/* Whether the mere code for a sieve slows the engine's loop, by the registers that it is given. */
template <typename Engine> constexpr bool minds_sieve = false;

template <typename Engine> constexpr Entry entry()
{
    return {multiply<Engine, true>, multiply<Engine, !minds_sieve<Engine>>, Engine::THREADS,
            SHARED_BYTES<Engine>};
}

template <template <int, int> class Engine> constexpr Shapes shapes()
{
    return {{entry<Engine<PORTABLE_LARGE_ROWS, PORTABLE_LARGE_COLS>>(),
             entry<Engine<PORTABLE_SMALL_ROWS, PORTABLE_SMALL_COLS>>()}};
}

template <template <typename, int, int> class Engine, typename Math> constexpr Shapes shapes()
{
    return {{entry<Engine<Math, PORTABLE_LARGE_ROWS, PORTABLE_LARGE_COLS>>(),
             entry<Engine<Math, PORTABLE_SMALL_ROWS, PORTABLE_SMALL_COLS>>()}};
}

/* Each half is compiled in a file of its own, so that they build side by side. */
extern const Shapes plain_kernels[ARITHMETIC_CODED_BF16];
extern const Shapes annexed_kernels[ARITHMETIC_UNGATED_COUNT - ARITHMETIC_CODED_BF16];

} // namespace portable

#endif
