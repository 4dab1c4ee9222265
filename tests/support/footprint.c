#include "tests/support/footprint.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static const bool sanitized = true;
#else
static const bool sanitized = false;
#endif

static const char *proc_path(const struct test_daemon *daemon, const char *name)
{
    static char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)daemon->pid, name);
    return path;
}

/* Counts the lines that hold `text`, and reads the number after it in the last of them. */
static int64_t scan(const struct test_daemon *daemon, const char *name, const char *text,
                    int64_t *number)
{
    FILE *file = fopen(proc_path(daemon, name), "re");
    require(file, "cannot read %s", proc_path(daemon, name));
    int64_t count = 0;
    for (char line[512]; fgets(line, sizeof line, file);) {
        const char *found = strstr(line, text);
        if (!found)
            continue;
        count++;
        *number = strtoll(found + strlen(text) + 1, NULL, 10);
    }
    fclose(file);
    return count;
}

int64_t footprint_status_bytes(const struct test_daemon *daemon, const char *name)
{
    int64_t kib = 0;
    scan(daemon, "status", name, &kib);
    return kib * 1024;
}

double footprint_cpu_seconds(const struct test_daemon *daemon)
{
    clockid_t clock;
    struct timespec time = {0};
    require(clock_getcpuclockid(daemon->pid, &clock) == 0 && clock_gettime(clock, &time) == 0,
            "cannot read the daemon's CPU time");
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int64_t count_descriptors(const struct test_daemon *daemon)
{
    DIR *folder = opendir(proc_path(daemon, "fd"));
    require(folder, "cannot list the daemon's descriptors");
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static struct footprint measure(const struct test_daemon *daemon, gemmd *connection)
{
    int64_t unused;
    struct footprint footprint = {
        .descriptors = count_descriptors(daemon),
        .memfds = scan(daemon, "maps", "/memfd", &unused),
        .memory_bytes = footprint_status_bytes(daemon, "RssAnon"),
        .pool_bytes = stats_number(connection, "devices.0.pinned_pool_bytes"),
    };
    if (!test_device_is_gpu())
        footprint.pool_bytes += stats_number(connection, "devices.0.pool_bytes");
    return footprint;
}

static gemmd *await_rest(const struct test_daemon *daemon)
{
    static const char *const accounts[] = {
        "device_bytes",
        "region_bytes",
        "flight_bytes",
        "set_bytes",
        "tensor_bytes",
        "devices.0.pool_used_bytes",
        "devices.0.pinned_pool_used_bytes",
    };
    gemmd *connection = connection_open(daemon, TRANSPORT_RINGS);
    stats_await(connection, "sessions", 1);
    for (size_t i = 0; i < sizeof accounts / sizeof *accounts; i++)
        stats_await(connection, accounts[i], 0);
    return connection;
}

struct footprint footprint_at_rest(const struct test_daemon *daemon)
{
    gemmd *connection = await_rest(daemon);
    const struct footprint footprint = measure(daemon, connection);
    gemmd_close(connection);
    return footprint;
}

void footprint_await(const struct test_daemon *daemon, const struct footprint *before,
                     int64_t slack_bytes)
{
    gemmd *connection = await_rest(daemon);
    for (int turn = 0;;) {
        const struct footprint now = measure(daemon, connection);
        const int64_t most_bytes = before->memory_bytes + now.pool_bytes + slack_bytes;
        if (now.descriptors <= before->descriptors && now.memfds <= before->memfds &&
            (sanitized || now.memory_bytes <= most_bytes))
            break;
        require(test_pause(&turn),
                "descriptors went from %" PRId64 " to %" PRId64 ", memfds from %" PRId64
                " to %" PRId64 ", and memory from %" PRId64 " to %" PRId64 " with %" PRId64
                " in pools",
                before->descriptors, now.descriptors, before->memfds, now.memfds,
                before->memory_bytes, now.memory_bytes, now.pool_bytes);
    }
    gemmd_close(connection);
}
