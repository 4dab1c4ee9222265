/* The arrays of a put or an append: their bytes as the request's input, and their description. */
#ifndef CLIENT_LIB_API_INVENTORY_H
#define CLIENT_LIB_API_INVENTORY_H

#include "client/lib/memory/block.h"
#include "client/lib/session/request.h"

/* What the request's body points to. It is the request's own copy, since the caller's arguments may
 * be gone before it is sent. */
struct inventory {
    ProtobufCBinaryData name, version;
    Gemmd__Wire__TensorInfo **tensors;
    const char *listing; /* The same description, in the form for the stream. */
    size_t listing_bytes;
};

/* Checks the arguments, and adds a binding to the request for each array. `version` may be NULL. */
enum status inventory_init(struct inventory *inventory, const struct blocks *blocks,
                           struct request *request, const char *name, const char *version,
                           const gemmd_array *arrays, size_t count, struct error *error);

/* Ends the input with the listing, in one more binding. */
enum status inventory_add_listing(const struct inventory *inventory, struct request *request,
                                  struct error *error);

#endif
