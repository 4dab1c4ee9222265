/* A connection's settings: the caller's, else the environment's, else the defaults. */
#ifndef CLIENT_LIB_OPTIONS_H
#define CLIENT_LIB_OPTIONS_H

#include "client/include/gemmd.h"
#include "proto/wire/key.h"

struct options {
    char endpoint[320];
    uint64_t timeout_ns;
    int32_t device; /* Negative for any. */
    bool shared_memory;
    char server_key[KEY_CHARACTERS + 1]; /* Empty without CURVE. */
    struct key_pair keys;
};

/* `given` may be NULL. Call options_fini even after a failure. */
enum status options_init(struct options *options, const gemmd_options *given, struct error *error);
void options_fini(struct options *options);

/* The PATH of ipc://PATH, or NULL for tcp. */
const char *options_ipc_path(const struct options *options);

#endif
