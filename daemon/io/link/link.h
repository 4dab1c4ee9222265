/* One client's conversation, whatever carries it: the hello, the token, and messages in and out. */
#ifndef DAEMON_IO_LINK_LINK_H
#define DAEMON_IO_LINK_LINK_H

#include "daemon/core/core.h"
#include "daemon/io/link/encode.h"
#include "daemon/io/link/journal.h"
#include "daemon/io/link/peer.h"
#include "proto/wire/incoming.h"

/* What all links share. */
struct links {
    struct core *core;
    struct server_hooks hooks;
    unsigned char instance[TOKEN_BYTES];
    struct arena arena;
    struct list all;
    struct journal journal;
};

struct link;

struct link_ops {
    /* Takes the whole message, setting `blocked` if it had to keep some. `fd` is to go ahead of it,
     * with `handle`, unless it is -1. False when the client has gone, or memory has run out. */
    bool (*send)(struct link *link, const struct outgoing *outgoing, int fd, uint64_t handle);

    /* Frees the transport's side, and the link with it. */
    void (*destroy)(struct link *link);
};

struct link {
    const struct link_ops *ops;
    struct links *links;
    struct list in_all;
    struct peer peer;
    struct journal_name name; /* The transport fills its `origin`. */
    bool local;
    bool has_records; /* The hello agreed on them. */
    bool blocked;     /* The transport clears it, and then calls link_flush. */
    struct session *session;
    unsigned char token[TOKEN_BYTES];
};

enum status links_init(struct links *links, struct core *core, const struct server_hooks *hooks,
                       struct error *error);
void links_fini(struct links *links);

/* Gives a turn to each session that has something to say. False when none had; else call it again
 * before sleeping. */
bool links_flush(struct links *links);

/* Ends every session, or those whose peer is no longer who it was. */
void links_end(struct links *links, const char *reason);
void links_reidentify(struct links *links);

void link_init(struct link *link, const struct link_ops *ops, struct links *links,
               const struct peer *peer, bool local);

/* These two return false when they have closed the link. */
bool link_receive(struct link *link, const struct incoming *incoming);
bool link_flush(struct link *link);

/* For a `send` that has no memory for the message: ends the session, and returns false. */
bool link_lack_memory(struct link *link);

/* Closes its session, and destroys it. link_refuse first tells the client why, and the log. */
void link_close(struct link *link);
void link_refuse(struct link *link, uint64_t id, const struct error *error);

#endif
