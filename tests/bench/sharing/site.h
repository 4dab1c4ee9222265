/* A daemon to measure, and the ZeroMQ echo that is its peer over tcp. */
#ifndef TESTS_BENCH_SHARING_SITE_H
#define TESTS_BENCH_SHARING_SITE_H

#include "proto/wire/key.h"
#include "tests/bench/worker/connection.h"

struct site {
    struct child daemon, echo;
    struct address local, remote; /* `remote` is unset for a daemon that is not ours. */
    char folder[64], config[80], ipc[96], tcp[64], echo_endpoint[64];
    char client_key_file[80], server_key_file[80], server_key[KEY_CHARACTERS + 1];
};

/* Starts a daemon on ipc and loopback tcp, in a folder of its own, without waiting for it. */
void site_start(struct site *site, const char *program, const char *device, bool curve);

/* A daemon that runs already. */
void site_borrow(struct site *site, const char *endpoint);

/* Waits for the daemon, as long as it is starting. */
gemmd_status site_connect(struct site *site, const struct address *address, gemmd **connection);

/* Whether we started the daemon, and it has ended. */
bool site_has_died(struct site *site);

/* Starts the echo at the first call. */
struct address site_echo(struct site *site);

/* The daemon's resident memory; NaN for one that is not ours. */
double site_memory_kib(const struct site *site);

void site_stop(struct site *site);

#endif
