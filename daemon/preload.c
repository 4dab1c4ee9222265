#include "daemon/preload.h"

#include "daemon/config_values.h"
#include "proto/files/load.h"

static enum status add_set(void *core, const struct set_name *name, bool published,
                           struct checkpoint *content, struct error *error)
{
    const size_t count = content->count;
    const double size_mib = (double)content->size_bytes / (1 << 20);
    if (core_load_set(core, name, published, content, error))
        return failure(error, error->status, "set %s/%s: %s", name->tenant, name->set,
                       error->message);
    log_info("loaded %s/%s: %zu tensor%s, %.1f MiB", name->tenant, name->set, count,
             count == 1 ? "" : "s", size_mib);
    return STATUS_OK;
}

static void report_file(void *core, const char *message)
{
    (void)core;
    log_error("%s", message);
}

enum status preload_stored(struct core *core, struct store *store, struct error *error)
{
    return store_load(store, &(struct store_visitor){core, add_set, report_file}, error);
}

static enum status preload_checkpoint(struct core *core, const char *text, struct error *error)
{
    struct set_name name;
    const char *path;
    struct checkpoint content = {0};
    if (value_parse_load(text, &name, &path, error))
        return error->status;
    if (load_checkpoint(path, NULL, &content, error))
        return failure(error, error->status, "cannot load %s: %s", name.set, error->message);
    return add_set(core, &name, true, &content, error);
}

enum status preload_checkpoints(struct core *core, const struct texts *load, struct error *error)
{
    for (size_t i = 0; i < load->count; i++)
        if (preload_checkpoint(core, load->items[i], error))
            return error->status;
    return STATUS_OK;
}
