#include "proto/base/address.h"

#include <stdbool.h>
#include <string.h>
#include <sys/un.h>

#include "proto/base/numeral.h"

/* The text after `prefix`, or NULL. */
static const char *after(const char *prefix, const char *text)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static enum status parse_port(const char *text, uint16_t *port, struct error *error)
{
    uint64_t number = 0;
    if (strcmp(text, "*") != 0 &&
        (!numeral_is_all(numeral_whole(text, 10, &number)) || number > UINT16_MAX))
        return failure(error, STATUS_INVALID, "'%.40s' is not a port from 0 to 65535", text);
    *port = (uint16_t)number;
    return STATUS_OK;
}

enum status address_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    const bool bracketed = colon && text[0] == '[' && colon[-1] == ']';
    const char *host = text + bracketed;
    const size_t length = colon ? (size_t)(colon - bracketed - host) : 0;
    *address = (struct address){0};
    if (length == 0 || length >= sizeof address->host || (!bracketed && memchr(host, ':', length)))
        return failure(error, STATUS_INVALID,
                       "'%.200s' is not HOST:PORT, such as 127.0.0.1:9400 or [::1]:9400", text);
    memcpy(address->host, host, length);
    return parse_port(colon + 1, &address->port, error);
}

enum status address_parse_endpoint(const char *text, struct address *address, struct error *error)
{
    const size_t limit = sizeof((struct sockaddr_un){0}).sun_path - 1;
    const char *host_and_port = after("tcp://", text);
    if (host_and_port)
        return address_parse(host_and_port, address, error);
    *address = (struct address){.path = after("ipc://", text)};
    if (!address->path || !*address->path)
        return failure(error, STATUS_INVALID, "'%.200s' is neither ipc://PATH nor tcp://HOST:PORT",
                       text);
    if (strlen(address->path) > limit)
        return failure(error, STATUS_INVALID, "the path has %zu bytes, but a socket's limit is %zu",
                       strlen(address->path), limit);
    return STATUS_OK;
}
