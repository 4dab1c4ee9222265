/* A client of the rig's core, with no transport between. Its matrices are f32. */
#ifndef TESTS_UNIT_CORE_CALLER_H
#define TESTS_UNIT_CORE_CALLER_H

#include "daemon/core/core.h"
#include "tests/support/main.h"
#include "tests/unit/core/rig.h"

enum {
    CALLER_ANSWERS = 1024,
    STATUS_PENDING = -1
};

extern struct rig rig;

/* A case whose tests each have a new `rig`. Their callers are closed after them. */
TCase *rig_cases(Suite *suite);

/* Closes the callers and ends the rig, calls `between`, and makes a new one. */
void rig_restart(void (*between)(void));

struct answer {
    int status;
    struct error error;
    uint64_t handle, credit_bytes;
    uint64_t ended_ns;
};

struct caller {
    struct session *session; /* NULL once it is closed. */
    uint64_t last_id, received_bytes, ended_count;
    struct answer answers[CALLER_ANSWERS]; /* Of the latest requests, by id. */
};

struct caller *caller_open(const char *tenant);
void caller_close(struct caller *caller);

/* Gives the request its id, and sends it. The answer is filled in by caller_read. */
struct answer *caller_send(struct caller *caller, struct request request);
void caller_cancel(struct caller *caller, const struct answer *answer);

/* Takes the replies that wait. caller_settle first lets the device finish. */
void caller_read(struct caller *caller);
void caller_settle(struct caller *caller);

/* Sends, and settles. */
const struct answer *caller_ask(struct caller *caller, struct request request);

/* Each settles, and must succeed. A set has one tensor, of `values`. */
struct view caller_tensor(struct caller *caller, int64_t rows, int64_t cols);
struct view caller_region(struct caller *caller, int64_t rows, int64_t cols, float **data);
struct view caller_put(struct caller *caller, const char *name, int64_t rows, int64_t cols,
                       const float *values);

struct view view_in_stream(int64_t rows, int64_t cols);
struct view view_window(struct view view, int64_t row, int64_t col, int64_t rows, int64_t cols);

/* D = A·B */
struct request product_of(struct view a, struct view b, struct view d);

/* A product with no inputs and an output stream of this size. */
struct request zeros_of(int64_t size_bytes);

struct request tensor_of(int64_t size_bytes);

struct stats rig_stats(void);

#endif
