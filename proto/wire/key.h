/* CURVE keys, as Z85 text.
 *
 * A key file is text. Its first line that is neither blank nor a # comment is the secret key; the
 * public key is derived from it. No message quotes a secret.
 */
#ifndef PROTO_WIRE_KEY_H
#define PROTO_WIRE_KEY_H

#include <stdbool.h>

#include "proto/base/error.h"

enum {
    KEY_BYTES = 32,
    KEY_CHARACTERS = 40
};

struct key_pair {
    char public_key[KEY_CHARACTERS + 1];
    char secret_key[KEY_CHARACTERS + 1];
};

/* Whether `text` is a key, public or secret: 40 characters of Z85. */
bool key_is_valid(const char *text);

/* A file that is missing is STATUS_NOT_FOUND, and one that may not be read is STATUS_DENIED. */
enum status key_pair_load(const char *path, struct key_pair *pair, struct error *error);

/* Erases the secret. */
void key_pair_fini(struct key_pair *pair);

#endif
