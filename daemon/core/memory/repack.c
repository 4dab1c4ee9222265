#include "daemon/core/memory/repack.h"

#include <sys/param.h>

/* Whoever may open a set chooses its views, but its tenant is charged. So a tensor's repacks are
 * limited in number, and those in use to a few times its size. */
enum {
    MOST_REPACKS = 1024,
    REPACK_FACTOR = 4,
    REPACK_SPARE_BYTES = 4096
};

static bool make_room_for_repack(struct replica *whole, uint64_t size_bytes)
{
    struct replica *oldest = list_first(&whole->repacks, struct replica, in_whole);
    if (whole->repack_bytes + size_bytes > REPACK_FACTOR * whole->size_bytes + REPACK_SPARE_BYTES)
        return false;
    if (whole->repack_count == MOST_REPACKS && oldest->users == 0)
        replica_destroy(oldest);
    return whole->repack_count < MOST_REPACKS;
}

static struct replica *create_repack(struct vault *vault, struct members *members,
                                     const struct replica_key *key, uint64_t size_bytes)
{
    struct replica *whole = replica_keep(vault, members, (uint32_t)key->member), *repack = NULL;
    if (whole && make_room_for_repack(whole, size_bytes))
        repack = replica_create(vault, key, size_bytes, whole);
    if (repack)
        whole->repack_count++;
    else if (whole)
        replica_unuse(whole);
    return repack;
}

/* A layout of one group starts with that of its first rows, so a growing tensor's can grow too. */
static struct replica_key key_of(struct members *members, uint32_t member, uint64_t offset_bytes,
                                 const struct matrix *from, const struct matrix *to)
{
    const int64_t has_groups = to->groups > 1;
    struct replica_key key = {
        members->volume,
        member,
        {(int64_t)offset_bytes, from->type, to->groups, to->rows, to->cols,
         .from_strides = {has_groups * from->group_stride, from->row_stride, from->col_stride},
         .to_strides = {has_groups * to->group_stride, to->row_stride, to->col_stride}}};
    if (volume_has_grown(members->volume, member) && !has_groups && to->col_stride == 1 &&
        to->row_stride >= to->cols)
        key.repack.rows = 0;
    return key;
}

struct replica *repack_use(struct vault *vault, struct members *members, uint32_t member,
                           uint64_t offset_bytes, const struct matrix *view,
                           const struct matrix *layout)
{
    const bool turns = matrix_is_column_major(layout);
    const struct matrix from = turns ? matrix_transposed(view) : *view;
    const struct matrix to = turns ? matrix_transposed(layout) : *layout;
    const struct replica_key key = key_of(members, member, offset_bytes, &from, &to);
    uint64_t size_bytes = layout_bytes(layout);
    struct replica *repack = replica_find(vault, &key, true, &size_bytes);
    if (!repack && !(repack = create_repack(vault, members, &key, size_bytes)))
        return NULL;
    repack->wanted = MAX(repack->wanted, (uint64_t)to.rows);
    if (repack->users++ == 0)
        repack->whole->repack_bytes += repack->size_bytes;
    list_remove(&repack->in_whole);
    list_append(&repack->whole->repacks, &repack->in_whole);
    return replica_count_use(repack);
}

static struct matrix matrix_of(const struct replica_view *view, int64_t rows,
                               const int64_t strides[3])
{
    return (struct matrix){
        NULL,      (enum element)view->type, view->groups, rows, view->cols, strides[0], strides[1],
        strides[2]};
}

struct copy repack_copy(const struct replica *replica, uint64_t first, uint64_t end,
                        int64_t *offset_bytes)
{
    const struct replica_view *view = &replica->key.repack;
    const int64_t skipped = (int64_t)(first * element_size(view->type));
    struct copy copy = {matrix_of(view, (int64_t)(end - first), view->to_strides),
                        matrix_of(view, (int64_t)(end - first), view->from_strides)};
    copy.to.data = replica->memory.data + skipped * copy.to.row_stride;
    *offset_bytes = view->offset_bytes + skipped * copy.from.row_stride;
    return copy;
}
