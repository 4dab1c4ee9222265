/* Facts about the host that both ends ask for. */
#ifndef PROTO_HOST_H
#define PROTO_HOST_H

#include <stdint.h>
#include <sys/stat.h>

/* Monotonic. */
uint64_t host_now_ns(void);

static inline double host_now_s(void)
{
    return 1e-9 * (double)host_now_ns();
}

/* It moves with any write to the file, and unlike st_mtim cannot be set back. */
static inline int64_t host_changed_ns(const struct stat *info)
{
    return info->st_ctim.tv_sec * INT64_C(1000000000) + info->st_ctim.tv_nsec;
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
