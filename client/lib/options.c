#include "client/lib/options.h"

#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "client/lib/api.h"
#include "client/lib/clock.h"

#define DEFAULT_ENDPOINT "ipc:///run/gemmd/gemmd.sock"
#define DEFAULT_TIMEOUT_NS (10 * SECOND_NS)
#define IPC_SCHEME "ipc://"
#define TCP_SCHEME "tcp://"

/* NULL when neither has it; empty counts as unset. */
static const char *setting(const char *given, const char *variable)
{
    const char *value = given && *given ? given : secure_getenv(variable);
    return value && *value ? value : NULL;
}

static const char *after_scheme(const char *endpoint, const char *scheme)
{
    return strncmp(endpoint, scheme, strlen(scheme)) == 0 ? endpoint + strlen(scheme) : NULL;
}

const char *options_ipc_path(const struct options *options)
{
    return after_scheme(options->endpoint, IPC_SCHEME);
}

static bool is_host_and_port(const char *address)
{
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address || colon[1 + strspn(colon + 1, "0123456789")])
        return false;
    const long port = strtol(colon + 1, NULL, 10);
    return port > 0 && port <= UINT16_MAX;
}

static enum status read_endpoint(struct options *options, const char *given, struct error *error)
{
    const char *endpoint = setting(given, "GEMMD_ENDPOINT");
    if (!endpoint)
        endpoint = DEFAULT_ENDPOINT;
    const char *path = after_scheme(endpoint, IPC_SCHEME);
    const char *address = after_scheme(endpoint, TCP_SCHEME);
    if (!(path && *path) && !(address && is_host_and_port(address)))
        return failure(error, STATUS_INVALID,
                       "the endpoint '%.200s' is neither ipc://PATH nor tcp://HOST:PORT", endpoint);
    const size_t length = strlen(endpoint);
    const size_t limit = path ? strlen(IPC_SCHEME) + sizeof((struct sockaddr_un){0}.sun_path) - 1
                              : sizeof options->endpoint - 1;
    if (length > limit)
        return failure(error, STATUS_INVALID,
                       "the endpoint '%.200s' has %zu bytes, but the limit is %zu", endpoint,
                       length, limit);
    memcpy(options->endpoint, endpoint, length + 1);
    return STATUS_OK;
}

/* Not strtod, whose decimal point is the program's locale's. 0 for anything but a number. */
static uint64_t parse_seconds_ns(const char *text)
{
    static const char digits[] = "0123456789";
    const size_t whole_digits = strspn(text, digits);
    const char *fraction = text + whole_digits + (text[whole_digits] == '.');
    if (whole_digits > 7 || fraction[strspn(fraction, digits)])
        return 0;
    uint64_t time_ns = strtoull(text, NULL, 10) * SECOND_NS;
    for (uint64_t unit_ns = SECOND_NS / 10; *fraction; unit_ns /= 10)
        time_ns += (uint64_t)(*fraction++ - '0') * unit_ns;
    return time_ns;
}

static enum status read_timeout(struct options *options, int32_t given_ms, struct error *error)
{
    if (given_ms < 0)
        return failure(error, STATUS_INVALID, "timeout_ms is %d, but may not be negative",
                       given_ms);
    const char *text = setting(NULL, "GEMMD_TIMEOUT");
    options->timeout_ns = given_ms ? (uint64_t)given_ms * MILLISECOND_NS : DEFAULT_TIMEOUT_NS;
    if (given_ms || !text)
        return STATUS_OK;
    options->timeout_ns = parse_seconds_ns(text);
    if (options->timeout_ns < MILLISECOND_NS)
        return failure(error, STATUS_INVALID,
                       "GEMMD_TIMEOUT is '%.40s', but takes seconds, from 0.001 to 9999999", text);
    return STATUS_OK;
}

static enum status read_shared_memory(struct options *options, uint64_t flags, struct error *error)
{
    const char *text = setting(NULL, "GEMMD_SHARED_MEMORY");
    if (text && strcmp(text, "0") != 0 && strcmp(text, "1") != 0)
        return failure(error, STATUS_INVALID, "GEMMD_SHARED_MEMORY is '%.40s', but takes 0 or 1",
                       text);
    options->shared_memory = !(flags & GEMMD_NO_SHARED_MEMORY) && (!text || *text == '1');
    return api_check_flags(flags, GEMMD_NO_SHARED_MEMORY, error);
}

static enum status read_keys(struct options *options, const gemmd_options *given,
                             struct error *error)
{
    const char *key_file = setting(given->key_file, "GEMMD_KEY_FILE");
    const char *server_key = setting(given->server_key, "GEMMD_SERVER_KEY");
    if (options_ipc_path(options) || (!key_file && !server_key))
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
    memcpy(options->server_key, server_key, sizeof options->server_key);
    return key_pair_load(key_file, &options->keys, error);
}

enum status options_init(struct options *options, const gemmd_options *given, struct error *error)
{
    static const gemmd_options unset = GEMMD_OPTIONS_INIT;
    *options = (struct options){0};
    if (!given)
        given = &unset;
    if (api_check_struct(given, sizeof *given, "gemmd_options", error))
        return error->status;
    if (given->device < -1)
        return failure(error, STATUS_INVALID, "the device is %d, but takes an index, or -1 for any",
                       given->device);
    options->device = given->device;
    if (read_endpoint(options, given->endpoint, error) ||
        read_timeout(options, given->timeout_ms, error) ||
        read_shared_memory(options, given->flags, error))
        return error->status;
    return read_keys(options, given, error);
}

void options_fini(struct options *options)
{
    key_pair_fini(&options->keys);
}
