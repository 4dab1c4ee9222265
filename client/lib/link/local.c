/* The client's end of the local channel that proto/wire/ring.h describes. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/lib/link/link.h"
#include "client/lib/memory/sizes.h"
#include "proto/base/limits.h"
#include "proto/base/list.h"
#include "proto/wire/pipe.h"

/* A region's memfd, which has come ahead of its Result. */
struct arrival {
    struct list node;
    uint64_t handle;
    int memfd;
};

struct local_link {
    struct link link;
    int socket;
    struct ring_pair *rings; /* NULL until the daemon's first packet. */
    struct pipe pipe;
    uint32_t committed_position; /* In the ring to the daemon. */
    atomic_bool blocked;         /* Part of a message waits for room. */
    struct list arrivals;
};

static struct local_link *local_of(const struct link *link)
{
    return container_of(link, struct local_link, link);
}

static void fail(struct local_link *local, enum status status, const char *reason)
{
    if (!local->link.failure.status)
        error_format(&local->link.failure, status, "lost the daemon at %s: %s",
                     local->link.target->endpoint, reason);
}

/* ---- The socket */

static void map_rings(struct local_link *local, int memfd)
{
    if (memfd < 0) {
        fail(local, STATUS_NO_MEMORY, "this process is out of file descriptors");
        return;
    }
    void *rings = mmap(NULL, sizeof *local->rings, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    close(memfd);
    if (rings == MAP_FAILED) {
        fail(local, STATUS_NO_MEMORY, "its rings cannot be mapped");
        return;
    }
    local->rings = rings;
    local->pipe = (struct pipe){.in = {.memory = &local->rings->to_client},
                                .out = {.memory = &local->rings->to_daemon},
                                .limits = &incoming_from_daemon,
                                .kept_bytes = 2 * (size_t)LIMIT_PAYLOAD_BYTES};
}

static void keep_region(struct local_link *local, uint64_t handle, int memfd)
{
    struct arrival *arrival = malloc(sizeof *arrival);
    if (!arrival) {
        close(memfd);
        return;
    }
    *arrival = (struct arrival){.handle = handle, .memfd = memfd};
    list_append(&local->arrivals, &arrival->node);
}

static ssize_t read_packet(int socket, struct packet *packet, int *memfd)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *memfd)];
    struct iovec body = {packet, sizeof *packet};
    struct msghdr header = {.msg_iov = &body,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    const ssize_t size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = size > 0 ? CMSG_FIRSTHDR(&header) : NULL;
    *memfd = -1;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof *memfd))
        memcpy(memfd, CMSG_DATA(rights), sizeof *memfd);
    return size;
}

static void local_check(struct link *link)
{
    struct local_link *local = local_of(link);
    for (;;) {
        struct packet packet;
        int memfd;
        const ssize_t size = read_packet(local->socket, &packet, &memfd);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size < 0 && errno == EINTR)
            continue;
        if (size <= 0) {
            /* A reset is reported once, ahead of the packets that were sent before it. */
            const bool reset = size < 0 && errno == ECONNRESET && !link->failure.status;
            fail(local, STATUS_DISCONNECTED, "it closed the connection");
            if (!reset)
                return;
        } else if (size == sizeof packet && !local->rings) {
            map_rings(local, memfd);
        } else if (size == sizeof packet && memfd >= 0) {
            keep_region(local, packet.handle, memfd);
        }
    }
}

static int local_take_region(struct link *link, uint64_t handle)
{
    local_check(link);
    list_for_each(struct arrival, arrival, &local_of(link)->arrivals, node) {
        if (arrival->handle != handle)
            continue;
        const int memfd = arrival->memfd;
        list_remove(&arrival->node);
        free(arrival);
        return memfd;
    }
    return -1;
}

/* ---- The rings */

static uint8_t *local_start(struct link *link, const uint8_t *envelope, size_t envelope_bytes,
                            size_t payload_bytes)
{
    return pipe_start(&local_of(link)->pipe, envelope, envelope_bytes, payload_bytes);
}

static bool local_flush(struct link *link)
{
    struct local_link *local = local_of(link);
    struct pipe *pipe = &local->pipe;
    if (!local->rings)
        return false;
    if (!pipe_flush(pipe)) {
        fail(local, STATUS_DISCONNECTED, "the ring to it is corrupt");
        return false;
    }
    if (pipe->out.position != local->committed_position && ring_commit_write(&pipe->out))
        doorbell_ring(local->socket);
    local->committed_position = pipe->out.position;
    atomic_store_explicit(&local->blocked, pipe_has_backlog(pipe), memory_order_relaxed);
    return !pipe_has_backlog(pipe);
}

static bool local_receive(struct link *link, struct incoming *message)
{
    struct local_link *local = local_of(link);
    if (!local->rings || !ring_is_readable(&local->pipe.in))
        return false;
    struct error error;
    const enum pipe_state state = pipe_receive(&local->pipe, message, &error);
    if (state == PIPE_BROKEN)
        fail(local, error.status == STATUS_NO_MEMORY ? STATUS_NO_MEMORY : STATUS_DISCONNECTED,
             error.message);
    if (ring_commit_read(&local->pipe.in))
        doorbell_ring(local->socket);
    return state == PIPE_MESSAGE;
}

static uint64_t local_quiet_ms(const struct link *link)
{
    (void)link;
    return UINT64_MAX;
}

static bool local_is_ready(const struct link *link)
{
    const struct local_link *local = local_of(link);
    return ring_is_readable(&local->pipe.in) ||
           (atomic_load_explicit(&local->blocked, memory_order_relaxed) &&
            ring_is_writable(&local->pipe.out));
}

static bool local_arm(struct link *link, struct pollfd descriptors[LINK_DESCRIPTORS])
{
    struct local_link *local = local_of(link);
    descriptors[0] = (struct pollfd){.fd = local->socket, .events = POLLIN};
    descriptors[1] = (struct pollfd){.fd = -1};
    if (!local->rings || (ring_sleep_read(&local->pipe.in) &&
                          (!local->blocked || ring_sleep_write(&local->pipe.out))))
        return true;
    ring_wake_read(&local->pipe.in);
    return false;
}

/* ---- Opening and ending */

static void local_end(struct link *link, enum link_end how)
{
    struct local_link *local = local_of(link);
    /* A child that has not reached its fork handler, or never will, still shares the socket. */
    if (how != LINK_ABANDON)
        shutdown(local->socket, SHUT_RDWR);
    close(local->socket);
    if (local->rings)
        munmap(local->rings, sizeof *local->rings);
    list_for_each(struct arrival, arrival, &local->arrivals, node) {
        close(arrival->memfd);
        free(arrival);
    }
    pipe_fini(&local->pipe);
    free(local);
}

/* -1, with errno, on failure. */
static int connect_socket(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (snprintf(address.sun_path, sizeof address.sun_path, "%s" LOCAL_SOCKET_SUFFIX, path) >=
        (int)sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    const int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0)
        return descriptor;
    const int number = errno;
    close(descriptor);
    errno = number;
    return -1;
}

enum status link_open_local(const struct target *target, struct link **link, struct error *error)
{
    static const struct link_methods methods = {
        .start = local_start,
        .flush = local_flush,
        .receive = local_receive,
        .arm = local_arm,
        .check = local_check,
        .quiet_ms = local_quiet_ms,
        .end = local_end,
        .is_ready = local_is_ready,
        .take_region = local_take_region,
    };
    const int descriptor = connect_socket(target->ipc_path);
    if (descriptor < 0)
        return target_explain_ipc(target, errno, error);
    struct local_link *local = calloc(1, sizeof *local);
    if (!local) {
        close(descriptor);
        return out_of_memory(error);
    }
    /* With half a ring in each message, the daemon reads one while the next is written. */
    local->link =
        (struct link){.methods = &methods, .target = target, .batch_bytes = RING_BYTES / 2};
    local->socket = descriptor;
    list_init(&local->arrivals);
    *link = &local->link;
    return STATUS_OK;
}
