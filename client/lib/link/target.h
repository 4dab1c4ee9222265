/* Which daemon a connection is to, and on what terms. */
#ifndef CLIENT_LIB_LINK_TARGET_H
#define CLIENT_LIB_LINK_TARGET_H

#include <stdint.h>

#include "proto/wire/key.h"

struct target {
    char endpoint[320];
    const char *ipc_path; /* Within `endpoint`; NULL for tcp. */
    uint64_t timeout_ns;
    int32_t device; /* Negative for any. */
    bool shared_memory;
    char server_key[KEY_CHARACTERS + 1]; /* Empty without CURVE. */
    struct key_pair keys;
};

/* Why its Unix socket cannot be used, given an errno. */
enum status target_explain_ipc(const struct target *target, int number, struct error *error);

/* That it has been silent for the timeout. */
enum status target_explain_silence(const struct target *target, struct error *error);

#endif
