#include "daemon/core/run/fair.h"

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

/* Puts it after all that have had no more, searching from the end that it is nearer to. */
static void insert(struct fair_queue *queue, struct fair_node *node)
{
    struct list *head = &queue->nodes, *next = head->next;
    if (!list_is_empty(head) &&
        2 * node->service >= service_of(next) + service_of(head->previous)) {
        for (next = head; next->previous != head && service_of(next->previous) > node->service;)
            next = next->previous;
    } else {
        while (next != head && service_of(next) <= node->service)
            next = next->next;
    }
    list_append(next, &node->link);
}

void fair_join(struct fair_queue *queue, struct fair_node *node)
{
    if (list_is_linked(&node->link))
        return;
    if (node->service < queue->clock)
        node->service = queue->clock;
    insert(queue, node);
}

void fair_tick(struct fair_queue *queue)
{
    queue->clock = service_of(queue->nodes.next);
}

void fair_add(struct fair_queue *queue, struct fair_node *node, double service)
{
    node->service += service;
    if (!list_is_linked(&node->link))
        return;
    list_remove(&node->link);
    insert(queue, node);
}

void fair_leave(struct fair_node *node)
{
    list_remove(&node->link);
}

struct fair_node *fair_first(struct fair_queue *queue)
{
    return list_first(&queue->nodes, struct fair_node, link);
}
