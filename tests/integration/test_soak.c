/* Many clients that are killed, stopped and cancelled at random. GEMMD_TEST_SOAK_SECONDS sets how
 * long: by default a minute, or a few seconds on a GPU. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/errand.h"
#include "tests/support/footprint.h"
#include "tests/support/offspring.h"
#include "tests/support/placement.h"

enum {
    CLIENTS = 200,
    STRIKE_US = 20000,
    LONGEST_REST_US = 400000, /* Between a client's turns, so that a small host keeps up. */
    LONGEST_STOP_S = 5,       /* Longer, and the lease may end: such a client is only killed. */
    MOST_IN_FLIGHT = 3,
    SLACK_BYTES = 48 << 20
};

/* Shared with the clients. */
struct tally {
    atomic_bool closing;
    atomic_long right[TRANSPORT_COUNT], right_errands[ERRAND_KIND_COUNT], cancelled;
};

struct client {
    pid_t pid;
    time_t stopped_at; /* 0 while it runs. */
};

struct soak {
    struct test_daemon daemon;
    struct tally *tally;
    struct random random;
    struct client clients[CLIENTS];
    long killed, stopped;
};

static long soak_seconds(void)
{
    const char *text = getenv("GEMMD_TEST_SOAK_SECONDS");
    return text ? strtol(text, NULL, 10) : test_device_is_gpu() ? 4 : 60;
}

/* Now and then it is large enough to travel in chunks. */
static struct recipe draw_recipe(struct random *random)
{
    if (!random_one_in(random, 20))
        return recipe_random(random, (int)random_between(random, 0, RECIPE_KIND_COUNT - 1), 24);
    struct recipe recipe = recipe_plain(ELEMENT_F32, random_between(random, 1, 4), 600, 600);
    recipe.seed = random_next(random);
    recipe_shuffle_places(&recipe, random);
    return recipe;
}

/* Whether the call gave a result. It is freed. */
static bool succeeds(gemmd_call *call, bool is_unwanted, struct tally *tally)
{
    const gemmd_status status = gemmd_call_wait(call, -1);
    if (is_unwanted && status == GEMMD_CANCELLED)
        tally->cancelled++;
    else
        assert_ok(status);
    gemmd_call_free(call);
    return status == GEMMD_OK;
}

/* A client on tcp is no administrator. */
static enum errand_kind draw_errand(struct random *random, enum transport transport)
{
    const enum errand_kind kind = random_between(random, 0, ERRAND_KIND_COUNT - 1);
    return kind == ERRAND_LOADED && transport == TRANSPORT_TCP ? ERRAND_MOE : kind;
}

/* Some products, and an errand behind them. */
static void take_turn(gemmd *connection, enum transport transport, struct random *random,
                      struct tally *tally)
{
    struct request requests[MOST_IN_FLIGHT];
    gemmd_call *calls[MOST_IN_FLIGHT + 1];
    const int count = (int)random_between(random, 1, MOST_IN_FLIGHT);
    for (int i = 0; i < count; i++) {
        const struct recipe recipe = draw_recipe(random);
        request_init(&requests[i], connection, &recipe);
    }
    for (int i = 0; i < count; i++)
        assert_ok(gemmd_matmul(connection, &requests[i].problem, 1, &calls[i]));
    struct errand errand;
    const enum errand_kind kind = draw_errand(random, transport);
    errand_start(&errand, connection, kind, random);
    calls[count] = errand.call;
    const int unwanted = (int)random_between(random, 0, MOST_IN_FLIGHT + 1);
    if (unwanted <= count)
        gemmd_call_cancel(calls[unwanted]);
    /* Strikes come at any moment, but few moments have work in flight. */
    if (random_one_in(random, 50) && !tally->closing)
        raise(SIGKILL);

    for (int i = 0; i < count; i++) {
        if (succeeds(calls[i], i == unwanted, tally)) {
            request_check(&requests[i]);
            tally->right[transport]++;
        }
        request_fini(&requests[i]);
    }
    if (succeeds(errand.call, unwanted == count, tally)) {
        errand_check(&errand);
        tally->right_errands[kind]++;
    }
    errand_fini(&errand);
}

static _Noreturn void be_client(const struct test_daemon *daemon, struct random random,
                                struct tally *tally)
{
    while (!tally->closing) {
        const enum transport transport = random_between(&random, 0, TRANSPORT_COUNT - 1);
        gemmd *connection = offspring_connect(daemon, transport);
        do {
            usleep((useconds_t)random_between(&random, 0, LONGEST_REST_US));
            take_turn(connection, transport, &random, tally);
        } while (!tally->closing && !random_one_in(&random, 10));
        gemmd_close(connection);
    }
    _exit(0);
}

static void client_start(struct soak *soak, struct client *client)
{
    const struct random random = {random_next(&soak->random)};
    *client = (struct client){.pid = offspring_fork()};
    if (client->pid == 0)
        be_client(&soak->daemon, random, soak->tally);
}

static bool has_ended(const struct client *client)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)client->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid != 0;
}

static void strike(struct soak *soak, struct client *client)
{
    const bool may_resume = time(NULL) - client->stopped_at < LONGEST_STOP_S;
    if (has_ended(client) || random_one_in(&soak->random, 2) ||
        (client->stopped_at && !may_resume)) {
        offspring_kill(client->pid);
        soak->killed++;
        client_start(soak, client);
    } else if (client->stopped_at) {
        kill(client->pid, SIGCONT);
        client->stopped_at = 0;
    } else {
        kill(client->pid, SIGSTOP);
        client->stopped_at = time(NULL);
        soak->stopped++;
    }
}

/* The running clients finish while the stopped ones still hold whatever they held. */
static void close_clients(struct soak *soak)
{
    soak->tally->closing = true;
    for (const struct client *client = soak->clients; client < soak->clients + CLIENTS; client++) {
        int status = 0;
        if (client->stopped_at || waitpid(client->pid, &status, 0) < 0)
            continue;
        require(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL),
                "a client ended with wait status %#x", status);
    }
    for (const struct client *client = soak->clients; client < soak->clients + CLIENTS; client++)
        if (client->stopped_at)
            offspring_kill(client->pid);
}

static void note_name(void *name, const gemmd_set_info *info)
{
    snprintf(name, sizeof info->name, "%s", info->name);
}

/* Sets outlive their clients by design, and a kill can fall between a put and its removal. */
static void remove_sets(const struct test_daemon *daemon, enum transport transport)
{
    gemmd *connection = connection_open(daemon, transport);
    stats_await(connection, "sessions", 1);
    for (;;) {
        char name[sizeof(gemmd_set_info)] = "";
        assert_ok(gemmd_set_list(connection, note_name, name));
        if (!name[0])
            break;
        const bool is_loaded = strncmp(name, "system/", strlen("system/")) == 0;
        assert_ok(is_loaded ? gemmd_set_unload(connection, name, NULL)
                            : gemmd_set_remove(connection, name));
    }
    gemmd_close(connection);
}

START_TEST(answers_are_right_and_nothing_leaks)
{
    static struct soak soak;
    daemon_start(&soak.daemon, NULL);
    errand_write_checkpoint(soak.daemon.directory);
    soak.tally = offspring_share(sizeof *soak.tally);
    soak.random.state = random_test_seed();
    const struct footprint before = footprint_at_rest(&soak.daemon);

    for (int i = 0; i < CLIENTS; i++)
        client_start(&soak, &soak.clients[i]);
    for (const time_t end = time(NULL) + soak_seconds(); time(NULL) <= end; usleep(STRIKE_US))
        strike(&soak, &random_pick(&soak.random, soak.clients));
    close_clients(&soak);

    remove_sets(&soak.daemon, TRANSPORT_RINGS);
    remove_sets(&soak.daemon, TRANSPORT_TCP);
    footprint_await(&soak.daemon, &before, SLACK_BYTES);
    const struct footprint after = footprint_at_rest(&soak.daemon);
    const struct tally *tally = soak.tally;
    printf("%ld right, %ld cancelled, %ld kills, %ld stops; descriptors %d, then %d; "
           "memory %d MiB, then %d with %d in pools\n",
           tally->right[0] + tally->right[1] + tally->right[2], tally->cancelled + 0, soak.killed,
           soak.stopped, (int)before.descriptors, (int)after.descriptors,
           (int)(before.memory_bytes >> 20), (int)(after.memory_bytes >> 20),
           (int)(after.pool_bytes >> 20));
    fflush(stdout);
    for (int transport = 0; transport < TRANSPORT_COUNT; transport++)
        ck_assert_int_gt(tally->right[transport], 0);
    for (int kind = 0; kind < ERRAND_KIND_COUNT; kind++)
        require(tally->right_errands[kind] > 0, "no errand of kind %d succeeded", kind);
    daemon_stop(&soak.daemon);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("soak");
    TCase *cases = private_daemon_cases(suite);
    tcase_set_timeout(cases, (double)(TEST_TIMEOUT_S + soak_seconds()));
    tcase_add_test(cases, answers_are_right_and_nothing_leaks);
    return suite;
}
