/* The local channel: two byte rings in shared memory, and a socket beside them.
 *
 * A client of ipc://PATH connects a SOCK_SEQPACKET socket to PATH.local. The daemon's first packet
 * is a `struct packet` with handle 0 and the sealed memfd of a `struct ring_pair`. The session then
 * runs as it would over ZeroMQ, from Hello on, with each message written to a ring as a
 * `struct frame`, the envelope and the payload. A ring is a pipe, so a message may be longer.
 *
 * Later packets are doorbells (one byte, either way) and regions' memfds (a `struct packet`, from
 * the daemon). Closing the socket ends the session; read the ring dry first, for the reason.
 *
 * Neither end trusts the memory: each keeps its own position, checks the other's, and copies bytes
 * out before it looks at them.
 */
#ifndef PROTO_WIRE_RING_H
#define PROTO_WIRE_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define LOCAL_SOCKET_SUFFIX ".local"

enum {
    RING_BYTES = 64 << 10,
    RING_LINE_BYTES = 128
};

struct packet {
    uint64_t handle;
};

struct frame {
    uint32_t envelope_bytes, payload_bytes;
};

/* Positions count bytes from the start, and wrap at 2^32. */
struct ring_memory {
    alignas(RING_LINE_BYTES) _Atomic uint32_t written;
    alignas(RING_LINE_BYTES) _Atomic uint32_t read;
    alignas(RING_LINE_BYTES) _Atomic uint32_t reader_asleep;
    _Atomic uint32_t writer_asleep;
    alignas(RING_LINE_BYTES) unsigned char bytes[RING_BYTES];
};

struct ring_pair {
    struct ring_memory to_daemon, to_client;
};

/* One end of one ring, in private memory. It starts at position 0. */
struct ring {
    struct ring_memory *memory;
    uint32_t position;
};

/* Copy as many bytes as there are, or as fit. -1 when the other end's position is impossible. The
 * other end sees the change after the matching commit. */
ssize_t ring_read(struct ring *ring, void *data, size_t size_bytes);
ssize_t ring_write(struct ring *ring, const void *data, size_t size_bytes);

/* Like a whole ring_write, but the caller fills the bytes. NULL unless there is room in one piece.
 */
void *ring_claim(struct ring *ring, size_t size_bytes);

/* True when the other end was asleep: the caller must then ring the doorbell. */
bool ring_commit_read(struct ring *ring);
bool ring_commit_write(struct ring *ring);

bool ring_is_readable(const struct ring *ring);

/* As of the last commit. It reads only the shared memory, so any thread may ask. */
bool ring_is_writable(const struct ring *ring);

/* Ask for a doorbell when there are bytes, or room. False when there already are: do not sleep. */
bool ring_sleep_read(struct ring *ring);
bool ring_sleep_write(struct ring *ring);

/* Takes back ring_sleep_read's request, to spare the other end a system call. */
void ring_wake_read(struct ring *ring);

/* Never blocks. A full socket already holds a doorbell, and a closed one is seen by its reader. */
void doorbell_ring(int socket);

#endif
