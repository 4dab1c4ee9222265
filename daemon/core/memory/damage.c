#include "daemon/core/memory/damage.h"

#include <stdlib.h>
#include <sys/param.h>

static bool is_empty(struct extent extent)
{
    return extent.first >= extent.end;
}

bool damage_is_empty(const struct damage *damage)
{
    return damage->count == 0 && is_empty(damage->overflow);
}

static bool append(struct damage *damage, const struct patch *patch)
{
    struct patch *patches = damage->count < DAMAGE_PATCHES
                                ? realloc(damage->patches, (damage->count + 1) * sizeof *patches)
                                : NULL;
    if (!patches)
        return false;
    damage->patches = patches;
    patches[damage->count++] = *patch;
    return true;
}

/* Drops the patches of this view, and those with nothing left. */
static void forget(struct damage *damage, const struct matrix *view)
{
    size_t kept = 0;
    for (size_t i = 0; i < damage->count; i++)
        if (!is_empty(damage->patches[i].bytes) && !matrix_equals(&damage->patches[i].view, view))
            damage->patches[kept++] = damage->patches[i];
    damage->count = kept;
}

void damage_add(struct damage *damage, const struct patch *write)
{
    const struct extent old = damage->overflow, bytes = write->bytes;
    forget(damage, &write->view);
    if (is_empty(bytes) || append(damage, write))
        return;
    damage->overflow = is_empty(old)
                           ? bytes
                           : (struct extent){MIN(old.first, bytes.first), MAX(old.end, bytes.end)};
}

static void trim(struct extent *bytes, struct extent written)
{
    if (written.first <= bytes->first)
        bytes->first = MAX(bytes->first, written.end);
    else if (written.end >= bytes->end)
        bytes->end = MIN(bytes->end, written.first);
}

/* A write in the middle leaves two patches, where there is room for them. */
static void cut(struct damage *damage, size_t index, struct extent written)
{
    const struct patch whole = damage->patches[index];
    const struct patch after = {whole.view, {written.end, whole.bytes.end}};
    if (written.first > whole.bytes.first && !is_empty(after.bytes) && append(damage, &after))
        damage->patches[index].bytes.end = written.first;
    else
        trim(&damage->patches[index].bytes, written);
}

void damage_mend(struct damage *damage, const struct patch *write)
{
    const struct extent bytes = write->bytes;
    if (!is_empty(bytes) && matrix_bytes(&write->view) == (uint64_t)(bytes.end - bytes.first)) {
        for (size_t i = damage->count; i-- > 0;)
            cut(damage, i, bytes);
        trim(&damage->overflow, bytes);
    }
    forget(damage, &write->view);
}

void damage_fini(struct damage *damage)
{
    free(damage->patches);
}
