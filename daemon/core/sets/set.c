#include "daemon/core/sets/set.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "daemon/core/content/growth.h"
#include "daemon/core/memory/replica.h"

/* Without these, tensors of no elements would take memory outside any quota. */
enum {
    TENSOR_BYTES = 1024,
    PIECE_BYTES = 256 /* For each append to one. */
};

struct set_charge set_charge_of(const struct checkpoint *index, uint64_t filed_bytes)
{
    const uint64_t count = MAX(index->count, index->listed_count);
    return (struct set_charge){index->size_bytes - filed_bytes + index->listing_bytes +
                                   (count + 1) * TENSOR_BYTES,
                               filed_bytes};
}

enum verdict set_check_charge(struct tenant *tenant, struct set_charge charge, struct error *error)
{
    const struct charge all = {tenant, RESOURCE_SETS, false,
                               charge.memory_bytes + charge.filed_bytes};
    if (charge_check_quota(&all, error) == VERDICT_REFUSED)
        return VERDICT_REFUSED;
    return heaps_check_mapping(&(struct charge){tenant, RESOURCE_SETS, false, charge.memory_bytes},
                               error);
}

void set_format_name(const struct set_name *name, char full_name[sizeof(struct set_name)])
{
    snprintf(full_name, sizeof *name, "%s/%s", name->tenant, name->set);
}

static void run_destroy(struct work *work)
{
    struct volume *volume = container_of(work, struct volume, work);
    content_drop(volume->content);
    volume->content = NULL;
}

/* The trip to a worker and back is also how it waits for the loop's next turn. */
static void finish_destroy(struct work *work)
{
    struct volume *volume = container_of(work, struct volume, work);
    if (replicas_destroy(volume))
        free(volume);
    else
        host_defer(work->host, work, run_destroy, finish_destroy);
}

static void destroy_volume(struct volume *volume)
{
    replicas_destroy(volume);
    set_charge_change(volume->owner, &volume->charge, (struct set_charge){0});
    host_defer(volume->owner->ledger->host, &volume->work, run_destroy, finish_destroy);
}

static void destroy(struct buffer *buffer)
{
    struct set *set = container_of(buffer, struct set, members.buffer);
    volume_drop(set->members.volume);
    free(set);
}

struct set *set_create(struct tenant *tenant, const struct set_name *name, bool published,
                       struct content *content)
{
    struct volume *volume = malloc(sizeof *volume);
    struct set *set = volume ? malloc(sizeof *set) : NULL;
    if (!set) {
        free(volume);
        return NULL;
    }
    *volume = (struct volume){
        .references = 1, .destroy = destroy_volume, .owner = tenant, .content = content};
    list_init(&volume->replicas);
    list_init(&volume->fills);
    set_format_name(name, volume->name);
    *set = (struct set){.members = {{BUFFER_MEMBER, 1, destroy, NULL, 0}, volume, 0},
                        .name = *name,
                        .published = published};
    set_format_name(name, set->full_name);
    return set;
}

void set_settle(struct set *set)
{
    struct volume *volume = set->members.volume;
    const struct content *content = volume->content;
    set->members.edition = content->edition;
    set->size_bytes = content->size_bytes;
    memcpy(set->version, content->version, sizeof set->version);

    struct set_charge charge = set_charge_of(&content->index, content->index.size_bytes);
    charge.filed_bytes = content_is_filed(content) ? content->size_bytes : 0;
    charge.memory_bytes +=
        content->size_bytes - charge.filed_bytes + content->later_count * PIECE_BYTES;
    set_charge_change(volume->owner, &volume->charge, charge);
}

void set_continue(struct set *present, struct set *rows)
{
    growth_commit(set_content(present), set_content(rows));
    volume_drop(rows->members.volume);
    rows->members.volume = present->members.volume;
    rows->members.volume->references++;
    rows->published = present->published;
    set_settle(rows);
}

void set_swap_contents(struct set *a, struct set *b)
{
    struct content *content = set_content(a);
    a->members.volume->content = set_content(b);
    b->members.volume->content = content;
    set_settle(a);
    set_settle(b);
}

uint64_t set_origin(const char *path)
{
    return path ? XXH3_64bits(path, strlen(path)) : 0;
}
