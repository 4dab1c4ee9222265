/* A private gemmd for a test, on an ipc socket and a loopback port of its own. It dies with the
 * thread that started it. A function that cannot do its job fails the test.
 *
 * It runs on the device GEMMD_TEST_DEVICE, by default cpu, and with the portable kernels when
 * GEMMD_TEST_PORTABLE is set.
 */
#ifndef TESTS_SUPPORT_DAEMON_H
#define TESTS_SUPPORT_DAEMON_H

#include <stdbool.h>
#include <sys/types.h>

#include "tests/support/main.h"

/* Every member may be left zero. */
struct daemon_options {
    const char *config;           /* Text for its config file. */
    const char *const *arguments; /* More flags, ending in NULL; they must outlive the daemon. */
    const char *device;           /* Whatever the environment says. */
    bool secure;                  /* No --insecure, so `config` needs a secret_key_file. */
    bool durable;                 /* With a state directory, `directory`/state. */
};

struct test_daemon {
    struct daemon_options options;
    pid_t pid;          /* 0 when it is not running. */
    char directory[80]; /* Holds its config, log and sockets, and any file of the test's. */
    char ipc[112], tcp[64];
    long log_offset; /* Where daemon_await_log goes on. */
};

/* Returns once it is ready. `options` may be NULL. */
void daemon_start(struct test_daemon *daemon, const struct daemon_options *options);

/* Stops it if it is running, expecting exit status 0, and removes its directory. */
void daemon_stop(struct test_daemon *daemon);

/* Sends `signal`, unless that is 0, and waits for the end. Gives the exit status, or 128 plus the
 * signal that ended it. */
int daemon_end(struct test_daemon *daemon, int signal);

/* Kills it if it is running, and starts it again with the same endpoints, config and state. */
void daemon_restart(struct test_daemon *daemon);

/* Replaces the config file's text, for the next SIGHUP or restart. */
void daemon_configure(struct test_daemon *daemon, const char *config);

/* Waits for the next line of its log that holds `text`, and gives the rest of that line, valid
 * until the next call. Starting reads up to "ready". */
const char *daemon_await_log(struct test_daemon *daemon, const char *text);

/* The rest of the first such line since the log began, or NULL. */
const char *daemon_find_log(const struct test_daemon *daemon, const char *text);

/* A GPU takes a second to start, so tests share one daemon where they can. This adds cases to
 * `suite` that have `shared_daemon` running, with `options` that outlive them or NULL. A program
 * has one such set of cases. */
extern struct test_daemon shared_daemon;
TCase *shared_daemon_cases(Suite *suite, const struct daemon_options *options);

/* Adds cases that start daemons of their own. Both kinds have TEST_TIMEOUT_S. */
TCase *private_daemon_cases(Suite *suite);

enum {
    TEST_TIMEOUT_S = 300
};

bool test_device_is_gpu(void);

/* The path of a program in the build's bin folder, valid until the next call. */
const char *test_binary(const char *name);

/* Sleeps briefly in a loop that waits for a condition, and gives false once it has waited too long:
 * `for (int turn = 0; !done();) ck_assert(test_pause(&turn));` */
bool test_pause(int *turn);

#endif
