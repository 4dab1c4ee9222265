/* Intrusive circular lists. A head, and a node that is in no list, point to themselves. */
#ifndef PROTO_LIST_H
#define PROTO_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct list {
    struct list *next, *previous;
};

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Visits each `type` whose `member` is in the list. The body may remove the current one only. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` declare a variable.
#define list_for_each(type, item, head, member)                                                    \
    for (type *item = list_item((head), (head)->next, offsetof(type, member)), *item##_next;       \
         item && (item##_next = list_item((head), item->member.next, offsetof(type, member)), 1);  \
         item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)

/* NULL when the list is empty. */
#define list_first(head, type, member)                                                             \
    ((type *)list_item((head), (head)->next, offsetof(type, member)))

static inline void *list_item(const struct list *head, struct list *node, size_t offset)
{
    return node == head ? NULL : (char *)node - offset;
}

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_is_linked(const struct list *node)
{
    return node->next != node;
}

/* Puts `node` last in the list of `head`; or, given a node as `head`, just before that node. */
static inline void list_append(struct list *head, struct list *node)
{
    node->next = head;
    node->previous = head->previous;
    head->previous->next = node;
    head->previous = node;
}

/* Does nothing to a node that is in no list. */
static inline void list_remove(struct list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}

/* Makes `to` the head of what was in `from`, which is left empty. */
static inline void list_move_all(struct list *to, struct list *from)
{
    list_append(from, to);
    list_remove(from);
}

#endif
