#include "daemon/io/tcp.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Of a host's addresses, an IPv4 one is what clients try first. */
static const int families[] = {AF_INET, AF_INET6};

enum {
    FAMILY_COUNT = sizeof families / sizeof *families
};

/* Replaces the name of an interface with its address, in numbers. */
static void resolve_interface(char *host, socklen_t size_bytes)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return;
    for (int i = 0; i < FAMILY_COUNT; i++)
        for (const struct ifaddrs *one = all; one; one = one->ifa_next)
            if (one->ifa_addr && one->ifa_addr->sa_family == families[i] &&
                strcmp(one->ifa_name, host) == 0)
                getnameinfo(one->ifa_addr, sizeof(struct sockaddr_in6), host, size_bytes, NULL, 0,
                            NI_NUMERICHOST);
    freeifaddrs(all);
}

/* -1, with errno, on failure. */
static int listen_at(const struct addrinfo *place)
{
    const int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    /* A restart must not wait for the last daemon's closed connections to expire. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (place->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    const int number = errno;
    close(fd);
    errno = number;
    return -1;
}

/* It passes over only those that are not this host's: a port that is taken is an error. */
static int listen_at_first(const struct addrinfo *places)
{
    for (int i = 0; i < FAMILY_COUNT; i++) {
        for (const struct addrinfo *place = places; place; place = place->ai_next) {
            if (place->ai_family != families[i])
                continue;
            const int fd = listen_at(place);
            if (fd >= 0 || (errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT))
                return fd;
        }
    }
    return -1;
}

enum status tcp_listen(const struct address *address, int *fd, struct error *error)
{
    char host[sizeof address->host], port[8];
    snprintf(host, sizeof host, "%s", strcmp(address->host, "*") == 0 ? "0.0.0.0" : address->host);
    snprintf(port, sizeof port, "%u", address->port);
    resolve_interface(host, sizeof host);
    struct addrinfo *places;
    const int code =
        getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);
    if (code != 0)
        return failure(error, STATUS_NOT_FOUND, "%s", gai_strerror(code));
    *fd = listen_at_first(places);
    if (*fd < 0)
        error_format(error, STATUS_INVALID, "%s", strerror(errno));
    freeaddrinfo(places);
    return *fd < 0 ? STATUS_INVALID : STATUS_OK;
}

bool tcp_name(int fd, char text[TCP_NAME_BYTES])
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[64], port[8];
    if (getsockname(fd, (struct sockaddr *)&address, &length) != 0 ||
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(text, TCP_NAME_BYTES, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return true;
}
