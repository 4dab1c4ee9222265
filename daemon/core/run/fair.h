/* Start-time fair queueing: the node that has had the least service goes first. */
#ifndef DAEMON_CORE_FAIR_H
#define DAEMON_CORE_FAIR_H

#include "proto/base/list.h"

struct fair_node {
    struct list link;
    double service;
};

struct fair_queue {
    struct list nodes; /* Least service first. */
    double clock;      /* What the first node had had, when one was last served. */
};

void fair_queue_init(struct fair_queue *queue);
void fair_node_init(struct fair_node *node);

/* A node that joins keeps a debt, but earns nothing for the time that it was away. Joining twice is
 * the same as once. */
void fair_join(struct fair_queue *queue, struct fair_node *node);
void fair_leave(struct fair_node *node);

/* NULL when the queue is empty. */
struct fair_node *fair_first(struct fair_queue *queue);

/* Sets the clock, as the first node of a queue that has one is about to be served. */
void fair_tick(struct fair_queue *queue);

/* The node need not be in the queue, and `service` may be negative. */
void fair_add(struct fair_queue *queue, struct fair_node *node, double service);

#endif
