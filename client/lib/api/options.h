/* A connection's settings: the caller's, else the environment's, else the defaults. */
#ifndef CLIENT_LIB_API_OPTIONS_H
#define CLIENT_LIB_API_OPTIONS_H

#include "client/include/gemmd.h"
#include "client/lib/link/target.h"

/* `given` may be NULL. Call key_pair_fini on the target's keys, even after a failure. */
enum status options_read(const gemmd_options *given, struct target *target, struct error *error);

#endif
