#include "daemon/start/preload.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/config/values.h"
#include "daemon/store/directory.h"
#include "daemon/store/loaded.h"
#include "daemon/system/capacity.h"

static enum status add_set(struct core *core, const struct set_name *name, bool published,
                           const char *path, struct content *content, struct error *error)
{
    const size_t count = content->index.count;
    const double size_mib = (double)content->size_bytes / (1 << 20);
    if (core_load_set(core, name, published, path, content, error))
        return failure(error, error->status, "set %s/%s: %s", name->tenant, name->set,
                       error->message);
    log_info("loaded %s/%s: %zu tensor%s, %.1f MiB", name->tenant, name->set, count,
             count == 1 ? "" : "s", size_mib);
    return STATUS_OK;
}

static enum status add_stored(void *core, const struct set_name *name, bool published,
                              struct content *content, struct error *error)
{
    return add_set(core, name, published, NULL, content, error);
}

static void report_file(void *core, const char *message)
{
    (void)core;
    log_error("%s", message);
}

static void warn(const char *message)
{
    log_warning("%s", message);
}

static enum status preload_checkpoint(struct core *core, const struct store *store,
                                      const char *text, struct error *error)
{
    struct set_name name;
    const char *path;
    struct content *content;
    char digest_path[PATH_MAX];
    if (value_parse_load(text, &name, &path, error))
        return error->status;
    if (loaded_open(path, (struct load_options){.warn = warn},
                    store ? directory_digest_path(store, &name, digest_path) : NULL, &content,
                    error))
        return failure(error, error->status, "cannot load %s: %s", name.set, error->message);
    return add_set(core, &name, true, path, content, error);
}

/* The size of the process's private memory, used or not, as RLIMIT_DATA counts it. */
static rlim_t data_bytes(void)
{
    char line[256];
    rlim_t size_kib = 0;
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmData:", 7) == 0)
            size_kib = strtoull(line + 7, NULL, 10);
    if (status)
        fclose(status);
    return size_kib << 10;
}

/* A cgroup kills the process that outgrows it, and systemd would start it again and again. Under
 * this limit the allocation fails instead, so the log can name the set. Gives the old limit. */
static struct rlimit confine_memory(void)
{
    const struct capacity capacity = capacity_read("");
    struct rlimit old = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_DATA, &old);
    const rlim_t most = data_bytes() + capacity.memory_bytes / 16 * 15;
    if (capacity.memory_is_capped)
        setrlimit(RLIMIT_DATA, &(struct rlimit){MIN(most, old.rlim_cur), old.rlim_max});
    return old;
}

/* Parsing a header takes ten times its size in small blocks. The allocator would keep those, and
 * merge them at some later request of the loop's. */
static void return_scratch(void)
{
    malloc_trim(0);
}

enum status preload_sets(struct core *core, struct store *store, const struct texts *load,
                         struct error *error)
{
    const struct rlimit limit = confine_memory();
    const struct store_visitor visitor = {core, add_stored, report_file};
    enum status status = store ? store_load(store, &visitor, error) : STATUS_OK;
    for (size_t i = 0; i < load->count && !status; i++)
        status = preload_checkpoint(core, store, load->items[i], error);
    setrlimit(RLIMIT_DATA, &limit);
    return_scratch();
    return status;
}

/* A pipe or a device could keep the worker for ever. */
static enum status read_live(const char *path, uint64_t most_bytes, struct content **content,
                             struct error *error)
{
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode)) {
        error_format(error, STATUS_INVALID, "it is neither a plain file nor a folder");
        return input_blame(path, error);
    }
    const struct load_options options = {.warn = warn, .most_bytes = most_bytes};
    const enum status status = loaded_open(path, options, NULL, content, error);
    return_scratch();
    return status;
}

static void report_live(const char *full_name, const char *path, const struct error *outcome)
{
    if (outcome->status)
        log_error("cannot %s %s: %s", path ? "load" : "unload", full_name, outcome->message);
    else if (path)
        log_info("loaded %s from %s", full_name, path);
    else
        log_info("unloaded %s", full_name);
}

const struct loader preload_loader = {read_live, report_live};

static bool has_line(const struct texts *load, const struct set_name *name)
{
    struct set_name other;
    const char *path;
    struct error ignored;
    for (size_t i = 0; i < load->count; i++)
        if (!value_parse_load(load->items[i], &other, &path, &ignored) &&
            strcmp(other.set, name->set) == 0)
            return true;
    return false;
}

/* Unloads come first, so that their memory serves the loads. */
void preload_follow(struct core *core, const struct texts *before, const struct texts *now)
{
    struct set_name name;
    const char *path;
    struct error ignored;
    for (size_t i = 0; i < before->count; i++)
        if (!value_parse_load(before->items[i], &name, &path, &ignored) && !has_line(now, &name))
            core_follow_path(core, &name, NULL);
    for (size_t i = 0; i < now->count; i++)
        if (!value_parse_load(now->items[i], &name, &path, &ignored))
            core_follow_path(core, &name, path);
}
