/* The crowd: many sessions, each doing one small product a second. This process holds them all. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/bench/common/sample.h"
#include "tests/bench/sharing/counters.h"
#include "tests/bench/sharing/suite.h"
#include "tests/bench/worker/values.h"

enum {
    CROWD_SESSIONS = 1000,
    NVIDIA_SMI_TIMEOUT_MS = 10000
};

static const double SESSION_KIB = 256, FIRST_RESULT_US = 5000;

struct member {
    gemmd *connection;
    gemmd_problem problem;
};

struct crowd {
    struct trial *trial;
    struct member members[CROWD_SESSIONS];
    double joins_us[CROWD_SESSIONS], products_us[CROWD_SESSIONS];
    int count;
    uint16_t *a, *d, *expected;
};

/* The memory in use on the first card, as its driver sees it. */
static double card_kib(void)
{
    char line[64];
    struct child smi = child_start((const char *[]){"nvidia-smi", "--query-gpu=memory.used",
                                                    "--format=csv,noheader,nounits", NULL});
    const bool heard = child_hear(&smi, line, sizeof line, NVIDIA_SMI_TIMEOUT_MS);
    child_stop(&smi, SIGKILL);
    return heard && line[0] >= '0' && line[0] <= '9' ? strtod(line, NULL) * 1024 : NAN;
}

static bool multiply(struct crowd *crowd, struct member *member)
{
    memset(crowd->d, 0xff, load_d_size(&crowd->trial->load));
    return gemmd_matmul(member->connection, &member->problem, 1, NULL) == GEMMD_OK;
}

static bool join(struct crowd *crowd, struct member *member)
{
    const struct load *load = &crowd->trial->load;
    gemmd_view b;
    if (connection_open(&load->address, &member->connection) != GEMMD_OK ||
        connection_open_weight(member->connection, load, 0, &b) != GEMMD_OK)
        return false;
    member->problem = connection_problem(load, crowd->a, b, crowd->d);
    return multiply(crowd, member);
}

/* Every session sends the same problem, so each must get the bits that the first was checked for.
 */
static bool time_each(struct crowd *crowd, bool (*step)(struct crowd *, struct member *),
                      double spacing_us, double times_us[])
{
    const double first_us = now_us();
    for (int i = 0; i < crowd->count; i++) {
        const double early_us = first_us + i * spacing_us - now_us();
        if (early_us > 0)
            usleep((useconds_t)early_us);
        const double start_us = now_us();
        if (!step(crowd, &crowd->members[i]))
            return false;
        times_us[i] = now_us() - start_us;
        if (memcmp(crowd->d, crowd->expected, load_d_size(&crowd->trial->load)) != 0)
            die("WRONG: session %d of the crowd has other bits than the first", i);
    }
    return true;
}

/* The first product also takes the weight to the device, which is no session's cost. */
static bool check_first(struct crowd *crowd)
{
    const struct load *load = &crowd->trial->load;
    struct member first = {0};
    values_fill_a(load, 0, crowd->a);
    const bool joined = join(crowd, &first);
    if (joined) {
        values_check(load, 0, 0, crowd->d);
        memcpy(crowd->expected, crowd->d, load_d_size(load));
    }
    gemmd_close(first.connection);
    return joined;
}

static bool measure(struct crowd *crowd)
{
    struct trial *trial = crowd->trial;
    const size_t count = (size_t)crowd->count;
    const double card_before = card_kib(), memory_before = site_memory_kib(trial->site);
    const double device_before = counters_read(trial->connection).device_bytes;
    if (!time_each(crowd, join, 0, crowd->joins_us) ||
        !time_each(crowd, multiply, 1e6 / CROWD_SESSIONS, crowd->products_us))
        return false;
    const double session_kib = (site_memory_kib(trial->site) - memory_before) / crowd->count;
    const double device_bytes = counters_read(trial->connection).device_bytes - device_before;

    struct row *row = &trial->row;
    row->ours = quantile(crowd->joins_us, count, 0.5);
    row->ratio = device_bytes <= 0 ? FIRST_RESULT_US / row->ours : 0;
    if (session_kib > 0)
        row->ratio = fmin(row->ratio, SESSION_KIB / session_kib);
    row_detail(row, "sessions", crowd->count);
    row_detail(row, "p99_us", quantile(crowd->joins_us, count, 0.99));
    row_detail(row, "product_us", quantile(crowd->products_us, count, 0.5));
    row_detail(row, "daemon_kib_each", session_kib);
    row_detail(row, "device_kib_each", device_bytes / 1024 / crowd->count);
    row_detail(row, "card_kib_each", (card_kib() - card_before) / crowd->count);
    return true;
}

/* One more process with a context of its own: no card holds a thousand. */
static void measure_peer(struct trial *trial)
{
    struct pool *pool = &trial->suite->pools[SIDE_PLAIN];
    if (!trial->sides[SIDE_PLAIN] || pool->started == POOL_MOST)
        return;
    const double card_before = card_kib(), start_us = now_us();
    if (!pool_load(pool, pool->started, 1, &trial->load))
        return;
    trial->row.peer = now_us() - start_us;
    trial->row.peer_name = pool->name;
    row_detail(&trial->row, "plain_card_kib_each", card_kib() - card_before);
}

static void allow_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

void crowd_run(struct trial *trial)
{
    struct crowd *crowd = allocate(1, sizeof *crowd);
    crowd->trial = trial;
    crowd->count = CROWD_SESSIONS / trial->suite->options.scale;
    crowd->a = allocate(1, load_a_size(&trial->load));
    crowd->d = allocate(1, load_d_size(&trial->load));
    crowd->expected = allocate(1, load_d_size(&trial->load));
    allow_descriptors();
    if (!check_first(crowd) || !measure(crowd))
        trial_fail(trial, "serve the crowd");
    for (int i = 0; i < crowd->count; i++)
        gemmd_close(crowd->members[i].connection);
    measure_peer(trial);
    trial_report(trial);
    free(crowd->expected);
    free(crowd->d);
    free(crowd->a);
    free(crowd);
}
