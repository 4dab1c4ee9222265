/* Gives each of a request's views a binding, with its place: a tensor, a region or a stream. */
#ifndef CLIENT_LIB_API_ENCODER_H
#define CLIENT_LIB_API_ENCODER_H

#include "client/lib/api/connection.h"
#include "client/lib/api/given.h"
#include "proto/problem/overlap.h"

/* Start it with its connection, and the rest zero. */
struct encoder {
    gemmd *connection;
    struct request *request;
    struct given outputs[MOST_OUTPUTS]; /* Those in the caller's memory. */
    size_t output_count;
    struct overlap_search search;
};

/* Makes the request, with room for so many views. */
enum status encoder_begin(struct encoder *encoder, size_t view_count, gemmd_priority priority,
                          uint32_t deadline_ms, struct error *error);

/* Takes a view that given_read has passed, and points `field` to what is sent for it. The outputs
 * come first, and the rest are checked against them. */
enum status encoder_add(struct encoder *encoder, const struct given *given,
                        Gemmd__Wire__View **field, struct error *error);

/* Both steps, for a view that is used unless it is absent. */
enum status encoder_add_view(struct encoder *encoder, enum operand operand, const gemmd_view *view,
                             Gemmd__Wire__View **field, struct error *error);

/* Says in the message of a failure which of a list's views it is for. */
enum status encoder_blame_listed(enum operand operand, size_t index, struct error *error);

/* Submits the request if `status` says that it was encoded, and else fails the writes of `outputs`,
 * a list that ends with NULL. Then it leaves the connection. */
gemmd_status encoder_finish(struct encoder *encoder, enum status status,
                            const gemmd_view *const *outputs, gemmd_call **call,
                            struct error *error);

#define OUTPUTS(...) ((const gemmd_view *const[]){__VA_ARGS__, NULL})

#endif
