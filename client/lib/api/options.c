#include "client/lib/api/options.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/api/sized.h"
#include "client/lib/session/clock.h"
#include "proto/base/address.h"
#include "proto/base/numeral.h"

#define DEFAULT_ENDPOINT "ipc:///run/gemmd/gemmd.sock"
#define DEFAULT_TIMEOUT_NS (10 * SECOND_NS)

/* NULL when neither has it; empty counts as unset. */
static const char *setting(const char *given, const char *variable)
{
    const char *value = given && *given ? given : secure_getenv(variable);
    return value && *value ? value : NULL;
}

static enum status read_endpoint(struct target *target, const char *given, struct error *error)
{
    const char *endpoint = setting(given, "GEMMD_ENDPOINT");
    if (!endpoint)
        endpoint = DEFAULT_ENDPOINT;
    const size_t length = strlen(endpoint);
    if (length >= sizeof target->endpoint)
        return failure(error, STATUS_INVALID,
                       "the endpoint '%.200s' has %zu bytes, but the limit is %zu", endpoint,
                       length, sizeof target->endpoint - 1);
    struct address address;
    if (address_parse_endpoint(memcpy(target->endpoint, endpoint, length + 1), &address, error))
        return failure(error, STATUS_INVALID, "the endpoint is not valid: %s", error->message);
    if (!address.path && address.port == 0)
        return failure(error, STATUS_INVALID, "the endpoint '%.200s' needs the daemon's own port",
                       endpoint);
    target->ipc_path = address.path;
    return STATUS_OK;
}

static enum status read_timeout(struct target *target, int32_t given_ms, struct error *error)
{
    if (given_ms < 0)
        return failure(error, STATUS_INVALID, "timeout_ms is %d, but may not be negative",
                       given_ms);
    const char *text = setting(NULL, "GEMMD_TIMEOUT");
    target->timeout_ns = given_ms ? (uint64_t)given_ms * MILLISECOND_NS : DEFAULT_TIMEOUT_NS;
    if (given_ms || !text)
        return STATUS_OK;
    if (!numeral_is_all(numeral_scaled(text, SECOND_NS, &target->timeout_ns)) ||
        target->timeout_ns < MILLISECOND_NS || target->timeout_ns / SECOND_NS > 9999999)
        return failure(error, STATUS_INVALID,
                       "GEMMD_TIMEOUT is '%.40s', but takes seconds, from 0.001 to 9999999", text);
    return STATUS_OK;
}

static enum status read_shared_memory(struct target *target, uint64_t flags, struct error *error)
{
    const char *text = setting(NULL, "GEMMD_SHARED_MEMORY");
    if (text && strcmp(text, "0") != 0 && strcmp(text, "1") != 0)
        return failure(error, STATUS_INVALID, "GEMMD_SHARED_MEMORY is '%.40s', but takes 0 or 1",
                       text);
    target->shared_memory = !(flags & GEMMD_NO_SHARED_MEMORY) && (!text || *text == '1');
    return sized_check_flags(flags, GEMMD_NO_SHARED_MEMORY, error);
}

static enum status read_keys(struct target *target, const gemmd_options *given, struct error *error)
{
    const char *key_file = setting(given->key_file, "GEMMD_KEY_FILE");
    const char *server_key = setting(given->server_key, "GEMMD_SERVER_KEY");
    if (target->ipc_path || (!key_file && !server_key))
        return STATUS_OK;
    if (!key_file || !server_key)
        return failure(error, STATUS_INVALID,
                       "a key file (GEMMD_KEY_FILE) and the daemon's public key (GEMMD_SERVER_KEY) "
                       "go together, but the %s is missing",
                       key_file ? "daemon's key" : "key file");
    if (!key_is_valid(server_key))
        return failure(error, STATUS_INVALID,
                       "the daemon's public key (GEMMD_SERVER_KEY), of %zu characters, is not %d "
                       "characters of Z85",
                       strlen(server_key), KEY_CHARACTERS);
    memcpy(target->server_key, server_key, sizeof target->server_key);
    return key_pair_load(key_file, &target->keys, error);
}

enum status options_read(const gemmd_options *given, struct target *target, struct error *error)
{
    gemmd_options whole = GEMMD_OPTIONS_INIT;
    *target = (struct target){0};
    if (given && sized_check(&sized_options, given, error))
        return error->status;
    given = given ? sized_read(&sized_options, given, 0, &whole) : &whole;
    if (given->device < -1)
        return failure(error, STATUS_INVALID, "the device is %d, but takes an index, or -1 for any",
                       given->device);
    target->device = given->device;
    if (read_endpoint(target, given->endpoint, error) ||
        read_timeout(target, given->timeout_ms, error) ||
        read_shared_memory(target, given->flags, error))
        return error->status;
    return read_keys(target, given, error);
}
