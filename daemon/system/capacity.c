/* libuv has calls for some of this, but they read one cgroup, and its parents' limits bind too. */
#include "daemon/system/capacity.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "proto/base/host.h"

enum {
    USUAL_MAPPINGS = 65530
};

/* Fills `numbers` with those that follow `key` on a line of the file, and gives how many there are.
 * "No limit", which is written `max` or -1, is no number. */
static int read_numbers(const char *folder, const char *name, const char *key, uint64_t numbers[2])
{
    char path[PATH_MAX + NAME_MAX], line[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    int count = 0;
    while (count == 0 && fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        for (char *at = line + strlen(key); count < 2 && *at >= '0' && *at <= '9'; at += *at == ' ')
            numbers[count++] = strtoull(at, &at, 10);
    }
    fclose(file);
    return count;
}

static void limit_memory(struct capacity *capacity, const char *cgroup, const char *name,
                         const char *key)
{
    uint64_t limit[2];
    if (read_numbers(cgroup, name, key, limit) && limit[0] < capacity->memory_bytes) {
        capacity->memory_bytes = limit[0];
        capacity->memory_is_capped = true;
    }
}

static void limit_processors(struct capacity *capacity, uint64_t quota_us, uint64_t period_us)
{
    if (quota_us && period_us && howmany(quota_us, period_us) < (uint64_t)capacity->processors)
        capacity->processors = (int)howmany(quota_us, period_us);
}

static void read_cgroup(struct capacity *capacity, const char *cgroup)
{
    uint64_t quota[2], period[2];
    limit_memory(capacity, cgroup, "memory.max", "");
    limit_memory(capacity, cgroup, "memory.high", "");
    if (read_numbers(cgroup, "cpu.max", "", quota) == 2)
        limit_processors(capacity, quota[0], quota[1]);

    /* v1, which also tells of the parents that a container cannot see. */
    limit_memory(capacity, cgroup, "memory.limit_in_bytes", "");
    limit_memory(capacity, cgroup, "memory.stat", "hierarchical_memory_limit ");
    if (read_numbers(cgroup, "cpu.cfs_quota_us", "", quota) &&
        read_numbers(cgroup, "cpu.cfs_period_us", "", period))
        limit_processors(capacity, quota[0], period[0]);
}

/* `line` is ID:CONTROLLERS:PATH, with no controllers for v2. A container may have its own cgroup
 * mounted as the top, so the folders on the way up need not exist. */
static void read_hierarchy(struct capacity *capacity, const char *root, char *line)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":"), *path = strsep(&line, "\n");
    char cgroup[PATH_MAX];
    if (!path || snprintf(cgroup, sizeof cgroup, "%s/sys/fs/cgroup/%s%s", root, controllers,
                          path) >= PATH_MAX)
        return;
    const char *top = cgroup + strlen(cgroup) - strlen(path);
    read_cgroup(capacity, cgroup);
    for (char *slash; (slash = strrchr(top, '/'));) {
        *slash = '\0';
        read_cgroup(capacity, cgroup);
    }
}

struct capacity capacity_read(const char *root)
{
    uint64_t mappings[2] = {USUAL_MAPPINGS};
    read_numbers(root, "proc/sys/vm/max_map_count", "", mappings);
    struct capacity capacity = {
        .memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
        .processors = host_processors(), /* A cpuset shows in the affinity. */
        .mappings = mappings[0],
    };

    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *cgroups = fopen(line, "re");
    if (!cgroups)
        return capacity;
    while (fgets(line, sizeof line, cgroups))
        read_hierarchy(&capacity, root, line);
    fclose(cgroups);
    return capacity;
}
