/* The client's end of the local channel that proto/wire/ring.h describes. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/lib/api.h"
#include "client/lib/buffer.h"
#include "client/lib/link.h"
#include "proto/limits.h"
#include "proto/list.h"
#include "proto/wire/ring.h"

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
    struct ring out, in;
    struct list arrivals;

    struct buffer outbox;
    size_t outbox_bytes, flushed_bytes;
    atomic_bool blocked; /* Part of the outbox waits for room. */

    struct frame frame;
    struct buffer inbox;
    size_t frame_read_bytes, inbox_read_bytes;
};

static struct local_link *local_of(const struct link *link)
{
    return container_of(link, struct local_link, link);
}

static void fail(struct local_link *local, enum status status, const char *reason)
{
    if (!local->link.failure.status)
        error_format(&local->link.failure, status, "lost the daemon at %s: %s",
                     local->link.options->endpoint, reason);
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
    local->out = (struct ring){.memory = &local->rings->to_daemon};
    local->in = (struct ring){.memory = &local->rings->to_client};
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
    struct local_link *local = local_of(link);
    const struct frame frame = {(uint32_t)envelope_bytes, (uint32_t)payload_bytes};
    const size_t size_bytes = sizeof frame + envelope_bytes + payload_bytes;
    if (!buffer_reserve(&local->outbox, size_bytes))
        return NULL;
    memcpy(local->outbox.data, &frame, sizeof frame);
    memcpy(local->outbox.data + sizeof frame, envelope, envelope_bytes);
    local->outbox_bytes = size_bytes;
    local->flushed_bytes = 0;
    return local->outbox.data + sizeof frame + envelope_bytes;
}

static bool local_flush(struct link *link)
{
    struct local_link *local = local_of(link);
    if (!local->rings)
        return false;
    if (local->flushed_bytes == local->outbox_bytes)
        return true;
    const ssize_t count = ring_write(&local->out, local->outbox.data + local->flushed_bytes,
                                     local->outbox_bytes - local->flushed_bytes);
    if (count < 0) {
        fail(local, STATUS_DISCONNECTED, "the ring to it is corrupt");
        return false;
    }
    if (count > 0 && ring_commit_write(&local->out))
        doorbell_ring(local->socket);
    local->flushed_bytes += (size_t)count;
    const bool blocked = local->flushed_bytes < local->outbox_bytes;
    atomic_store_explicit(&local->blocked, blocked, memory_order_relaxed);
    return !blocked;
}

/* Continues a read of `size_bytes`. True when it is whole. */
static bool read_more(struct local_link *local, void *data, size_t size_bytes, size_t *read_bytes)
{
    const ssize_t count =
        ring_read(&local->in, (char *)data + *read_bytes, size_bytes - *read_bytes);
    if (count < 0) {
        fail(local, STATUS_DISCONNECTED, "the ring from it is corrupt");
        return false;
    }
    *read_bytes += (size_t)count;
    return *read_bytes == size_bytes;
}

static bool read_message(struct local_link *local, struct message *message)
{
    if (!read_more(local, &local->frame, sizeof local->frame, &local->frame_read_bytes))
        return false;
    const struct frame frame = local->frame;
    if (frame.envelope_bytes > LIMIT_REPLY_ENVELOPE_BYTES ||
        frame.payload_bytes > LIMIT_OUTPUT_WINDOW_BYTES) {
        fail(local, STATUS_DISCONNECTED, "it sent a message past the limits");
        return false;
    }
    const size_t size_bytes = (size_t)frame.envelope_bytes + frame.payload_bytes;
    if (!buffer_reserve(&local->inbox, size_bytes)) {
        fail(local, STATUS_NO_MEMORY, "there is no memory for its message");
        return false;
    }
    if (!read_more(local, local->inbox.data, size_bytes, &local->inbox_read_bytes))
        return false;
    local->frame_read_bytes = local->inbox_read_bytes = 0;
    *message = (struct message){local->inbox.data, local->inbox.data + frame.envelope_bytes,
                                frame.envelope_bytes, frame.payload_bytes};
    return true;
}

static bool local_receive(struct link *link, struct message *message)
{
    struct local_link *local = local_of(link);
    if (!local->rings || !ring_is_readable(&local->in))
        return false;
    const bool whole = read_message(local, message);
    if (ring_commit_read(&local->in))
        doorbell_ring(local->socket);
    return whole;
}

static bool local_is_ready(const struct link *link)
{
    const struct local_link *local = local_of(link);
    return ring_is_readable(&local->in) ||
           (atomic_load_explicit(&local->blocked, memory_order_relaxed) &&
            ring_is_writable(&local->out));
}

static bool local_arm(struct link *link, struct pollfd descriptors[LINK_DESCRIPTORS])
{
    struct local_link *local = local_of(link);
    descriptors[0] = (struct pollfd){.fd = local->socket, .events = POLLIN};
    descriptors[1] = (struct pollfd){.fd = -1};
    if (!local->rings ||
        (ring_sleep_read(&local->in) && (!local->blocked || ring_sleep_write(&local->out))))
        return true;
    ring_wake_read(&local->in);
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
    free(local->outbox.data);
    free(local->inbox.data);
    free(local);
}

enum status link_explain_ipc(const struct options *options, int number, struct error *error)
{
    if (number == EACCES || number == EPERM)
        return failure(error, STATUS_DENIED,
                       "this user may not connect to %s: is it in the socket's group?",
                       options->endpoint);
    if (number == EMFILE || number == ENFILE)
        return failure(error, STATUS_NO_MEMORY, "cannot connect to %s: %s", options->endpoint,
                       strerror(number));
    return failure(error, STATUS_DISCONNECTED,
                   "no daemon at %s (%s): start gemmd, or set GEMMD_ENDPOINT", options->endpoint,
                   strerror(number));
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

enum status link_open_local(const struct options *options, struct link **link, struct error *error)
{
    static const struct link_methods methods = {
        .start = local_start,
        .flush = local_flush,
        .receive = local_receive,
        .arm = local_arm,
        .check = local_check,
        .end = local_end,
        .is_ready = local_is_ready,
        .take_region = local_take_region,
    };
    const int descriptor = connect_socket(options_ipc_path(options));
    if (descriptor < 0)
        return link_explain_ipc(options, errno, error);
    struct local_link *local = calloc(1, sizeof *local);
    if (!local) {
        close(descriptor);
        return out_of_memory(error);
    }
    /* With half a ring in each message, the daemon reads one while the next is written. */
    local->link =
        (struct link){.methods = &methods, .options = options, .batch_bytes = RING_BYTES / 2};
    local->socket = descriptor;
    list_init(&local->arrivals);
    *link = &local->link;
    return STATUS_OK;
}
