#include "daemon/core/fair.h"

static double service_of(struct list *link)
{
    return container_of(link, struct fair_node, link)->service;
}

void fair_queue_init(struct fair_queue *queue)
{
    list_init(&queue->nodes);
    queue->clock = 0;
}

void fair_node_init(struct fair_node *node)
{
    list_init(&node->link);
    node->service = 0;
}

/* A newcomer belongs near the front and a charged node near the back, so each searches from there.
 */

void fair_join(struct fair_queue *queue, struct fair_node *node)
{
    if (list_is_linked(&node->link))
        return;
    if (node->service < queue->clock)
        node->service = queue->clock;
    struct list *next = queue->nodes.next;
    while (next != &queue->nodes && service_of(next) <= node->service)
        next = next->next;
    list_append(next, &node->link);
}

void fair_charge(struct fair_queue *queue, struct fair_node *node, double service)
{
    queue->clock = service_of(queue->nodes.next);
    node->service += service;
    list_remove(&node->link);
    struct list *previous = queue->nodes.previous;
    while (previous != &queue->nodes && service_of(previous) > node->service)
        previous = previous->previous;
    list_append(previous->next, &node->link);
}

void fair_leave(struct fair_node *node)
{
    list_remove(&node->link);
}

struct fair_node *fair_first(struct fair_queue *queue)
{
    return list_first(&queue->nodes, struct fair_node, link);
}
