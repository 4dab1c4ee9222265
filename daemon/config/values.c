#include "daemon/config/values.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "daemon/config/quantity.h"
#include "proto/base/address.h"
#include "proto/wire/key.h"
#include "proto/wire/ring.h"

/* The text after `prefix`, or NULL. */
static const char *after(const char *prefix, const char *text)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static enum status check_socket_path(const char *path, struct error *error)
{
    /* The local channel's socket lies beside it. */
    const size_t limit = sizeof((struct sockaddr_un){0}).sun_path - sizeof LOCAL_SOCKET_SUFFIX;
    if (strlen(path) > limit)
        return failure(error, STATUS_INVALID, "the path has %zu bytes, but a socket's limit is %zu",
                       strlen(path), limit);
    if (path[0] == '@' || path[0] == '*')
        return failure(error, STATUS_INVALID,
                       "ipc://%s names no file, and a file's mode is what keeps strangers out",
                       path);
    return STATUS_OK;
}

enum status value_check_endpoint(const char *text, struct error *error)
{
    struct address address;
    if (address_parse_endpoint(text, &address, error))
        return error->status;
    return address.path ? check_socket_path(address.path, error) : STATUS_OK;
}

enum status value_parse_device(const char *text, int *ordinal, struct error *error)
{
    const char *digits = after("cuda:", text);
    uint64_t number;
    if (strcmp(text, "auto") == 0)
        *ordinal = DEVICE_AUTO;
    else if (strcmp(text, "cpu") == 0)
        *ordinal = DEVICE_CPU;
    else if (digits && !quantity_parse_count(digits, &number, error) && number <= INT_MAX)
        *ordinal = (int)number;
    else
        return failure(error, STATUS_INVALID, "'%s' is not auto, cpu or cuda:N", text);
    return STATUS_OK;
}

enum status value_parse_load(const char *text, struct set_name *name, const char **path,
                             struct error *error)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals[1] == '\0')
        return failure(error, STATUS_INVALID, "'%s' is not SET=PATH", text);
    if (name_parse_loaded(text, (size_t)(equals - text), name, error))
        return error->status;
    *path = equals + 1;
    return STATUS_OK;
}

enum status value_parse_user(const char *text, struct peer *peer, struct error *error)
{
    uint64_t uid;
    if (quantity_parse_count(text, &uid, error) || uid >= (uid_t)-1) {
        const struct passwd *user = getpwnam(text);
        if (!user)
            return failure(error, STATUS_INVALID, "this host has no user '%s'", text);
        uid = user->pw_uid;
    }
    *peer = (struct peer){.kind = PEER_UID, .uid = (uid_t)uid};
    return STATUS_OK;
}

enum status value_parse_key(const char *text, struct peer *peer, struct error *error)
{
    if (!key_is_valid(text))
        return failure(error, STATUS_INVALID,
                       "these %zu characters are not a public key, which is %d of Z85 as gemmctl "
                       "keygen prints it",
                       strlen(text), KEY_CHARACTERS);
    *peer = (struct peer){.kind = PEER_KEY};
    memcpy(peer->key, text, KEY_CHARACTERS);
    return STATUS_OK;
}
