/* A view's place, tied to the buffer that it names. */
#ifndef DAEMON_CORE_SESSION_BINDING_H
#define DAEMON_CORE_SESSION_BINDING_H

#include "daemon/core/memory/volume.h"
#include "daemon/core/session/session.h"

struct binding {
    enum buffer_kind kind;
    uint32_t member;
    struct buffer *buffer; /* It is held. NULL for a stream. */
    uint64_t offset_bytes;
};

/* What a request does with a place. */
struct claim {
    const char *name; /* In messages. */
    const struct matrix *view;
    bool writes;
    uint64_t stream_bytes; /* The size of the stream that it would lie in. */
};

/* The kind that a binding of the place would have. A place that names nothing is a stream here. */
static inline enum buffer_kind binding_kind_of(const struct session *session,
                                               const struct place *place)
{
    const struct buffer *buffer =
        place->kind == PLACE_HANDLE ? handles_find(&session->handles, place->handle) : NULL;
    return buffer ? buffer->kind : BUFFER_STREAM;
}

/* Checks that the session has the place, and that the view lies inside it. A binding that is zeroed
 * or has failed may be finished too. */
enum status binding_init(struct binding *binding, const struct session *session,
                         const struct place *place, const struct claim *claim, struct error *error);
void binding_fini(struct binding *binding);

/* The same, for a view whose extent is known. */
enum status binding_init_measured(struct binding *binding, const struct session *session,
                                  const struct place *place, const struct claim *claim,
                                  struct extent extent, struct error *error);

/* Where its view starts. Not for a stream, nor for a set's tensor. */
static inline char *binding_data(const struct binding *binding)
{
    return binding->buffer->data + binding->offset_bytes;
}

#endif
