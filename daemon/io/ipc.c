#include "daemon/io/ipc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/wire/ring.h"

static struct sockaddr_un address_of(const char *path, const char *suffix)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    stpcpy(stpcpy(address.sun_path, path), suffix);
    return address;
}

/* Removes what a crash left, but neither a socket that is in use, as systemd's is, nor any other
 * kind of file. */
static enum status clear(const struct sockaddr_un *address, int type, struct error *error)
{
    struct stat file;
    if (lstat(address->sun_path, &file) < 0)
        return STATUS_OK;
    if (!S_ISSOCK(file.st_mode))
        return failure(error, STATUS_DENIED, "%s is there already, and is not a socket",
                       address->sun_path);
    const int probe = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return failure(error, STATUS_DENIED, "%s", strerror(errno));
    const bool is_dead = connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 &&
                         errno == ECONNREFUSED;
    close(probe);
    if (!is_dead)
        return failure(error, STATUS_DENIED, "another daemon is listening there");
    unlink(address->sun_path);
    return STATUS_OK;
}

/* No one can connect before `listen`, so the mode is in place for the first client. */
static enum status listen_at(const char *path, const char *suffix, int type, mode_t mode, int *fd,
                             struct error *error)
{
    const struct sockaddr_un address = address_of(path, suffix);
    if (clear(&address, type, error))
        return error->status;
    *fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd >= 0 && bind(*fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(address.sun_path, mode) == 0 && listen(*fd, SOMAXCONN) == 0)
        return STATUS_OK;
    error_format(error, STATUS_DENIED, "%s", strerror(errno));
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    return STATUS_DENIED;
}

static enum status lock(struct ipc *ipc, const char *path, struct error *error)
{
    const struct sockaddr_un name = address_of(path, ".lock");
    ipc->lock = open(name.sun_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (ipc->lock < 0)
        return failure(error, STATUS_DENIED, "%s: %s", name.sun_path, strerror(errno));
    if (flock(ipc->lock, LOCK_EX | LOCK_NB) == 0)
        return STATUS_OK;
    close(ipc->lock);
    return failure(error, STATUS_DENIED, "another daemon is listening there");
}

enum status ipc_claim(struct ipc *ipc, const char *path, mode_t mode, int *fd, int *local_fd,
                      struct error *error)
{
    const size_t longest = sizeof ipc->path - sizeof LOCAL_SOCKET_SUFFIX;
    if (!path[0] || path[0] == '@' || path[0] == '*' || strlen(path) > longest)
        return failure(error, STATUS_INVALID,
                       "an ipc endpoint is a file's path, of at most %zu bytes", longest);
    if (lock(ipc, path, error))
        return error->status;
    if (listen_at(path, "", SOCK_STREAM, mode, fd, error) == STATUS_OK) {
        if (listen_at(path, LOCAL_SOCKET_SUFFIX, SOCK_SEQPACKET, mode, local_fd, error) ==
            STATUS_OK) {
            snprintf(ipc->path, sizeof ipc->path, "%s", path);
            return STATUS_OK;
        }
        close(*fd);
        unlink(path);
    }
    close(ipc->lock);
    return error->status;
}

/* The lock's file stays: removing it would let two daemons lock two different files. */
void ipc_release(struct ipc *ipc)
{
    if (!ipc->path[0])
        return;
    const struct sockaddr_un local = address_of(ipc->path, LOCAL_SOCKET_SUFFIX);
    unlink(local.sun_path);
    unlink(ipc->path);
    close(ipc->lock);
    ipc->path[0] = '\0';
}
