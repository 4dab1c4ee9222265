#include "daemon/io/local/channel.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/core/memory/region.h"
#include "proto/wire/pipe.h"

enum {
    HOT_NS = 2000000,
    MESSAGES_PER_POLL = 4, /* So that neither the other clients nor the device wait long. */
    DOORBELLS_PER_POLL = 4,
    MAX_STRANGERS = 1024,
    KEPT_BYTES = 24 << 10, /* So that idle sessions stay small. */
};

struct channel {
    struct link link;
    struct channels *channels;
    struct list in_hot, in_strangers;
    uint64_t used_ns; /* 0 when it has only just become hot. */
    uv_poll_t watcher;
    int socket;
    struct ring_pair *rings;
    struct pipe pipe;
    uint32_t committed_position;
};

void channels_init(struct channels *channels, uv_loop_t *loop, struct links *links)
{
    *channels = (struct channels){.loop = loop, .links = links};
    list_init(&channels->hot);
    list_init(&channels->strangers);
}

static bool send_fd(int socket, int fd, uint64_t handle)
{
    struct packet packet = {handle};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.bytes = {0}};
    const struct msghdr message = {.msg_iov = &(struct iovec){&packet, sizeof packet},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};
    control.header.cmsg_len = CMSG_LEN(sizeof fd);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof packet;
}

static void heat(struct channel *channel)
{
    channel->used_ns = 0;
    if (list_is_linked(&channel->in_hot))
        return;
    ring_wake_read(&channel->pipe.in);
    list_append(&channel->channels->hot, &channel->in_hot);
}

static bool send_message(struct link *link, const struct outgoing *outgoing, int fd,
                         uint64_t handle)
{
    struct channel *channel = container_of(link, struct channel, link);
    if (fd >= 0 && handle && !send_fd(channel->socket, fd, handle))
        return false;
    uint8_t *payload = pipe_start(&channel->pipe, outgoing->envelope, outgoing->envelope_bytes,
                                  outgoing->payload_bytes);
    if (!payload)
        return link_lack_memory(link);
    encode_payload(outgoing, payload);
    if (!pipe_flush(&channel->pipe))
        return false;
    link->blocked = pipe_has_backlog(&channel->pipe);
    heat(channel); /* A client that gets an answer tends to ask again. */
    if (ring_commit_write(&channel->pipe.out))
        doorbell_ring(channel->socket);
    return true;
}

static void leave_strangers(struct channel *channel)
{
    channel->channels->stranger_count -= list_is_linked(&channel->in_strangers);
    list_remove(&channel->in_strangers);
}

static void on_closed(uv_handle_t *watcher)
{
    free(watcher->data);
}

static void destroy(struct link *link)
{
    struct channel *channel = container_of(link, struct channel, link);
    leave_strangers(channel);
    list_remove(&channel->in_hot);
    pipe_fini(&channel->pipe);
    munmap(channel->rings, sizeof *channel->rings);
    uv_close((uv_handle_t *)&channel->watcher, on_closed);
    close(channel->socket);
}

static void on_socket(uv_poll_t *watcher, int status, int events)
{
    struct channel *channel = watcher->data;
    ssize_t received = 1;
    char doorbell;
    (void)events;
    for (int i = 0; i < DOORBELLS_PER_POLL && received > 0; i++)
        received = recv(channel->socket, &doorbell, 1, MSG_DONTWAIT);
    if (status < 0 || received == 0 || (received < 0 && errno != EAGAIN && errno != EINTR))
        link_close(&channel->link);
    else
        heat(channel);
}

bool channels_drop_stranger(struct channels *channels)
{
    struct channel *oldest = list_first(&channels->strangers, struct channel, in_strangers);
    if (!oldest)
        return false;
    struct error reason;
    error_format(&reason, STATUS_DISCONNECTED, "it is the oldest of %zu that have said no Hello",
                 channels->stranger_count);
    journal_refusal(&channels->links->journal, oldest->link.name.origin, &reason);
    link_close(&oldest->link);
    return true;
}

/* Sessions need the other descriptors, and libzmq aborts when an accept finds none. */
static size_t most_strangers(void)
{
    return MIN(MAX_STRANGERS, (size_t)sysconf(_SC_OPEN_MAX) / 4);
}

static struct ring_pair *share_rings(int socket)
{
    int fd;
    struct ring_pair *rings = region_map_sealed(sizeof *rings, &fd);
    if (!rings)
        return NULL;
    const bool sent = send_fd(socket, fd, 0);
    close(fd);
    if (!sent)
        munmap(rings, sizeof *rings);
    return sent ? rings : NULL;
}

void channels_adopt(struct channels *channels, int socket)
{
    static const struct link_ops ops = {send_message, destroy};
    struct ucred credentials;
    socklen_t length = sizeof credentials;
    if (channels->stranger_count >= most_strangers())
        channels_drop_stranger(channels);
    struct channel *channel = calloc(1, sizeof *channel);
    if (!channel || getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &length) < 0 ||
        !(channel->rings = share_rings(socket)) ||
        uv_poll_init(channels->loop, &channel->watcher, socket) < 0) {
        if (channel && channel->rings)
            munmap(channel->rings, sizeof *channel->rings);
        free(channel);
        close(socket);
        return;
    }
    const struct peer peer = {.kind = PEER_UID, .uid = credentials.uid};
    link_init(&channel->link, &ops, channels->links, &peer, true);
    snprintf(channel->link.name.origin, sizeof channel->link.name.origin, "pid %d",
             (int)credentials.pid);
    channel->channels = channels;
    channel->socket = socket;
    channel->pipe = (struct pipe){.in.memory = &channel->rings->to_daemon,
                                  .out.memory = &channel->rings->to_client,
                                  .limits = &incoming_from_client,
                                  .kept_bytes = KEPT_BYTES};
    channel->watcher.data = channel;
    uv_poll_start(&channel->watcher, UV_READABLE, on_socket);
    list_append(&channels->strangers, &channel->in_strangers);
    channels->stranger_count++;
    list_append(&channels->hot, &channel->in_hot);
}

/* These two return false when the channel has been closed. */

static bool read_messages(struct channel *channel)
{
    struct incoming incoming;
    struct error error;
    for (int i = 0; i < MESSAGES_PER_POLL; i++) {
        const enum pipe_state state = pipe_receive(&channel->pipe, &incoming, &error);
        if (state == PIPE_BROKEN)
            link_refuse(&channel->link, 0, &error);
        if (state == PIPE_BROKEN ||
            (state == PIPE_MESSAGE && !link_receive(&channel->link, &incoming)))
            return false;
        if (state == PIPE_EMPTY)
            break;
        leave_strangers(channel);
    }
    /* Saying how far it has read costs a cache miss, and matters only to a writer with no room. */
    if (channel->pipe.in.position - channel->committed_position < RING_BYTES / 4)
        return true;
    channel->committed_position = channel->pipe.in.position;
    if (ring_commit_read(&channel->pipe.in))
        doorbell_ring(channel->socket);
    return true;
}

static bool write_backlog(struct channel *channel, bool *moved)
{
    const uint32_t position = channel->pipe.out.position;
    if (!pipe_flush(&channel->pipe)) {
        link_close(&channel->link);
        return false;
    }
    if (channel->pipe.out.position == position)
        return true;
    *moved = true;
    if (ring_commit_write(&channel->pipe.out))
        doorbell_ring(channel->socket);
    channel->link.blocked = pipe_has_backlog(&channel->pipe);
    return link_flush(&channel->link);
}

static bool cool(struct channel *channel)
{
    if (!ring_sleep_read(&channel->pipe.in) ||
        (channel->link.blocked && !ring_sleep_write(&channel->pipe.out)))
        return false;
    list_remove(&channel->in_hot);
    return true;
}

bool channels_poll(struct channels *channels, uint64_t now_ns)
{
    bool any = false;
    list_for_each(struct channel, channel, &channels->hot, in_hot) {
        bool moved = ring_is_readable(&channel->pipe.in);
        const bool is_open = (!moved || read_messages(channel)) &&
                             (!channel->link.blocked || write_backlog(channel, &moved));
        any |= moved;
        if (is_open && (moved || channel->used_ns == 0))
            channel->used_ns = now_ns;
        else if (is_open && now_ns - channel->used_ns > HOT_NS)
            cool(channel);
    }
    return any;
}

bool channels_sleep(struct channels *channels)
{
    list_for_each(struct channel, channel, &channels->hot, in_hot)
        if (!cool(channel))
            return false;
    return true;
}
