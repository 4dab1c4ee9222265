/* The runs that have a step ready in a lane, and whose turn it is.
 *
 * A lane is shared by time: among tenants by their shares, then among a tenant's sessions. A
 * session's steps go by priority, then in the order in which they became ready. A step is charged
 * its estimate when it is taken, and the difference from its measured time when it has ended.
 */
#ifndef DAEMON_CORE_RUN_QUEUE_H
#define DAEMON_CORE_RUN_QUEUE_H

#include "daemon/core/run/fair.h"
#include "daemon/core/session/session.h"

struct board;
struct run;

struct queue {
    struct fair_queue shares;
    uint64_t waiting_ns; /* The cost of the whole runs in it. */
};

/* A tenant's place on one device. */
struct share {
    struct list link;
    const struct tenant *tenant;
    struct share_lane {
        struct fair_node node;
        struct fair_queue flows;
    } lanes[LANE_COUNT];
};

/* A session's place on its device. */
struct flow {
    struct session *session;
    struct board *board;
    struct share *share;
    uint64_t passing_bytes; /* Streams and scratch of its admitted runs. */
    double device_ns;       /* What it has been charged in the compute lane. */
    struct flow_lane {
        struct fair_node node;
        struct list ready[PRIORITY_COUNT];
    } lanes[LANE_COUNT];
};

/* False when there is no memory. */
bool flow_init(struct flow *flow, struct session *session, struct tenant *tenant,
               struct board *board);

/* Puts the run in the lane's queue if it has a step ready there, and otherwise takes it out. */
void queue_update(struct run *run, enum lane lane);

/* NULL when it is empty. */
struct run *queue_first(struct queue *queue, enum lane lane);

/* Gives the next runs of each session, up to `each` of them and `capacity` in all, and counts them.
 * A session's are all of its highest priority. */
size_t queue_list_next(struct queue *queue, enum lane lane, size_t each, struct run **runs,
                       size_t capacity);

/* For the first, the run must be in the queue. */
void queue_charge(struct run *run, enum lane lane, uint64_t cost_ns);
void queue_correct(struct run *run, enum lane lane, double extra_ns);

/* The run has given its turn in the compute lane to another's step. It loses its place as if the
 * step had been its own, so that giving way cannot keep third parties waiting. */
void queue_yield(struct run *run, const struct run *taker, uint64_t cost_ns);

#endif
