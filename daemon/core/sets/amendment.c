#include "daemon/core/sets/amendment.h"

#include <string.h>

#include "daemon/core/content/digest.h"
#include "daemon/core/content/growth.h"

static bool has_rows(const struct checkpoint *index)
{
    for (size_t i = 0; i < index->count; i++)
        if (index->arrays[i].shape.sides[0] > 0)
            return true;
    return false;
}

static bool is_expected(struct amendment *amendment, const struct set *present)
{
    struct change *change = &amendment->change;
    if (!amendment->expected[0] || (present && strcmp(present->version, amendment->expected) == 0))
        return true;
    if (present)
        error_format(&change->outcome, STATUS_STALE, "set %s has other content now, of version %s",
                     change->full_name, present->version);
    else
        error_format(&change->outcome, STATUS_STALE, "there is no set %s", change->full_name);
    return false;
}

/* An append to no set is a put. */
static bool appends(const struct amendment *amendment)
{
    return amendment->kind == REQUEST_SET_APPEND && amendment->present;
}

/* Rows go to the end of a set's file, which cannot change the label at its start. */
static enum status check_published(const struct amendment *amendment, struct error *error)
{
    if (amendment->upload.deed.published && !amendment->present->published)
        return failure(error, STATUS_INVALID, "it is not published, and only a put can publish it");
    return STATUS_OK;
}

bool amendment_begin(struct change *change, struct set *present)
{
    struct amendment *amendment = container_of(change, struct amendment, change);
    struct error *outcome = &change->outcome;
    amendment->present = present;
    amendment->upload.deed.present = present ? set_content(present) : NULL;
    if (amendment->kind == REQUEST_SET_REMOVE)
        return change_finds(change, present);
    if (!is_expected(amendment, present) || (present && amendment->if_absent))
        return false;
    if (!appends(amendment))
        return true;
    const struct checkpoint *rows = &set_content(change->set)->index;
    if (!check_published(amendment, outcome) &&
        !growth_prepare(set_content(present), rows, outcome))
        return has_rows(rows);
    error_format(outcome, outcome->status, "cannot append to %s: %s", change->full_name,
                 outcome->message);
    return false;
}

static enum status keep(struct amendment *amendment, struct deed *deed, struct error *error)
{
    const struct keeper *keeper = &amendment->change.sets->keeper;
    if (!deed->given)
        return keeper->remove(keeper->context, deed, error);
    return (appends(amendment) ? keeper->append : keeper->save)(keeper->context, deed, error);
}

enum status amendment_apply(struct change *change, struct error *error)
{
    struct amendment *amendment = container_of(change, struct amendment, change);
    struct deed *deed = &amendment->upload.deed;
    if (deed->given && upload_place(&amendment->upload, error))
        return error->status;
    if (change->sets->keeper.save) {
        const enum status status = keep(amendment, deed, error);
        change->changed = deed->changed;
        return status;
    }
    if (deed->given && digest_content(deed->given, NULL, error))
        return error->status;
    change->changed = true;
    return STATUS_OK;
}

void amendment_settle(struct change *change)
{
    struct amendment *amendment = container_of(change, struct amendment, change);
    if (change->changed && appends(amendment))
        set_continue(amendment->present, change->set);
    else if (change->changed && change->set)
        set_settle(change->set);
}
