#include "daemon/io/address.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static enum status listen_at(const struct addrinfo *place, int *fd, struct error *error)
{
    *fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd < 0)
        return failure(error, STATUS_INVALID, "%s", strerror(errno));
    /* A restart must not wait for the last daemon's closed connections to expire. */
    setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(*fd, place->ai_addr, place->ai_addrlen) == 0 && listen(*fd, SOMAXCONN) == 0)
        return STATUS_OK;
    error_format(error, STATUS_INVALID, "%s", strerror(errno));
    close(*fd);
    return STATUS_INVALID;
}

enum status address_listen(const struct address *address, int *fd, struct error *error)
{
    const char *host = strcmp(address->host, "*") == 0 ? "0.0.0.0" : address->host;
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo *places;
    const int code =
        getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);
    if (code != 0)
        return failure(error, STATUS_NOT_FOUND, "%s", gai_strerror(code));

    /* Of a name's addresses, an IPv4 one is what most clients will try. */
    const struct addrinfo *place = places;
    while (place->ai_family != AF_INET && place->ai_next)
        place = place->ai_next;
    const enum status status = listen_at(place, fd, error);
    freeaddrinfo(places);
    return status;
}

bool address_of_socket(int fd, char text[ADDRESS_TEXT_BYTES])
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[64], port[8];
    if (getsockname(fd, (struct sockaddr *)&address, &length) != 0 ||
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(text, ADDRESS_TEXT_BYTES, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
             port);
    return true;
}
