/* A sleeper stores its flag and then loads the position; the other end stores the position and then
 * loads the flag. All four are sequentially consistent, so one of the two sees the other. */
#include "proto/wire/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

ssize_t ring_read(struct ring *ring, void *data, size_t size_bytes)
{
    const uint32_t held = atomic_load(&ring->memory->written) - ring->position;
    if (held > RING_BYTES)
        return -1;
    const size_t count = smaller(size_bytes, held), start = ring->position % RING_BYTES;
    if (count == 0)
        return 0;
    const size_t before_wrap = smaller(count, RING_BYTES - start);
    memcpy(data, ring->memory->bytes + start, before_wrap);
    memcpy((char *)data + before_wrap, ring->memory->bytes, count - before_wrap);
    ring->position += (uint32_t)count;
    return (ssize_t)count;
}

ssize_t ring_write(struct ring *ring, const void *data, size_t size_bytes)
{
    const uint32_t held = ring->position - atomic_load(&ring->memory->read);
    if (held > RING_BYTES)
        return -1;
    const size_t count = smaller(size_bytes, RING_BYTES - held);
    if (count == 0)
        return 0;
    const size_t start = ring->position % RING_BYTES;
    const size_t before_wrap = smaller(count, RING_BYTES - start);
    memcpy(ring->memory->bytes + start, data, before_wrap);
    memcpy(ring->memory->bytes, (const char *)data + before_wrap, count - before_wrap);
    ring->position += (uint32_t)count;
    return (ssize_t)count;
}

void *ring_claim(struct ring *ring, size_t size_bytes)
{
    const uint32_t held = ring->position - atomic_load(&ring->memory->read);
    const size_t start = ring->position % RING_BYTES;
    if (held > RING_BYTES || size_bytes > smaller(RING_BYTES - held, RING_BYTES - start))
        return NULL;
    ring->position += (uint32_t)size_bytes;
    return ring->memory->bytes + start;
}

static bool take_flag(_Atomic uint32_t *flag)
{
    return atomic_load(flag) && atomic_exchange(flag, 0);
}

bool ring_commit_read(struct ring *ring)
{
    atomic_store(&ring->memory->read, ring->position);
    return take_flag(&ring->memory->writer_asleep);
}

bool ring_commit_write(struct ring *ring)
{
    atomic_store(&ring->memory->written, ring->position);
    return take_flag(&ring->memory->reader_asleep);
}

bool ring_is_readable(const struct ring *ring)
{
    return atomic_load(&ring->memory->written) != ring->position;
}

bool ring_is_writable(const struct ring *ring)
{
    return atomic_load(&ring->memory->written) - atomic_load(&ring->memory->read) != RING_BYTES;
}

bool ring_sleep_read(struct ring *ring)
{
    atomic_store(&ring->memory->reader_asleep, 1);
    return !ring_is_readable(ring);
}

bool ring_sleep_write(struct ring *ring)
{
    atomic_store(&ring->memory->writer_asleep, 1);
    return ring->position - atomic_load(&ring->memory->read) == RING_BYTES;
}

void ring_wake_read(struct ring *ring)
{
    take_flag(&ring->memory->reader_asleep);
}

void doorbell_ring(int socket)
{
    while (send(socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno == EINTR)
        continue;
}
