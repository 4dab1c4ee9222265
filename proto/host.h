/* Facts about the host that both ends ask for. */
#ifndef PROTO_HOST_H
#define PROTO_HOST_H

#include <stdint.h>

/* Monotonic. */
uint64_t host_now_ns(void);

static inline double host_now_s(void)
{
    return 1e-9 * (double)host_now_ns();
}

/* The processors that this process may use; at least 1. */
int host_processors(void);

/* For each turn of a polling loop, so that it leaves the core's other thread room to work. */
static inline void host_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
