#include "daemon/start/listeners.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base/address.h"

static bool is_tcp(const char *endpoint)
{
    struct address address;
    address_parse_endpoint(endpoint, &address, &(struct error){0});
    return !address.path;
}

static enum status check_security(const struct config *config, const char *endpoint,
                                  struct error *error)
{
    if (!is_tcp(endpoint) || config->secret_key_file || config->insecure)
        return STATUS_OK;
    return failure(error, STATUS_DENIED,
                   "%s needs CURVE: make a key with gemmctl keygen and name it as secret_key_file "
                   "in the config, or give --insecure to admit anyone who can reach the port",
                   endpoint);
}

static enum status load_key(const char *path, struct key_pair *key, struct error *error)
{
    if (key_pair_load(path, key, error)) {
        if (error->status == STATUS_NOT_FOUND && key_is_valid(path) && path[0] != '/')
            return failure(error, STATUS_NOT_FOUND,
                           "secret_key_file: no such file; give a path, not the key itself");
        return failure(error, error->status, "secret_key_file: %s", error->message);
    }
    struct stat file;
    if (stat(path, &file) == 0 && (file.st_mode & S_IRWXO))
        log_warning("every user of this host may read the secret key; run chmod o= %s", path);
    return STATUS_OK;
}

enum status listeners_init(struct listeners *listeners, const struct config *config,
                           struct error *error)
{
    *listeners = (struct listeners){0};
    if (systemd_take_sockets(listeners->activated, &listeners->activated_count, error))
        return error->status;
    for (size_t i = 0; i < listeners->activated_count; i++)
        if (check_security(config, listeners->activated[i].endpoint, error))
            return error->status;
    for (size_t i = 0; i < config->listen.count; i++)
        if (check_security(config, config->listen.items[i], error))
            return error->status;
    return config->secret_key_file ? load_key(config->secret_key_file, &listeners->key, error)
                                   : STATUS_OK;
}

void listeners_fini(struct listeners *listeners)
{
    key_pair_fini(&listeners->key);
}

static enum status open_one(const struct listeners *listeners, const struct config *config,
                            struct server *server, struct listener listener, struct error *error)
{
    const bool tcp = is_tcp(listener.endpoint);
    listener.mode = config->socket_mode;
    listener.secret_key = tcp && config->secret_key_file ? listeners->key.secret_key : NULL;

    char bound[320];
    if (server_listen(server, &listener, bound, sizeof bound, error))
        return error->status;
    log_info("listening on %s", bound);
    if (listener.secret_key)
        log_info("its clients need the server key %s", listeners->key.public_key);
    else if (tcp)
        log_warning("%s is insecure: anyone who can reach it may use the daemon, unencrypted",
                    bound);
    return STATUS_OK;
}

static enum status open_default(const struct listeners *listeners, const struct config *config,
                                struct server *server, struct error *error)
{
    const struct listener listener = {CONFIG_SYSTEM_ENDPOINT, .fd = -1, .local_fd = -1};
    if (mkdir(CONFIG_SYSTEM_SOCKETS, 0755) != 0 && errno != EEXIST)
        error_format(error, STATUS_DENIED, "cannot make %s: %s", CONFIG_SYSTEM_SOCKETS,
                     strerror(errno));
    else if (!open_one(listeners, config, server, listener, error))
        return STATUS_OK;
    return failure(error, error->status, "%s; for a private daemon, give --listen ipc://PATH",
                   error->message);
}

static bool is_activated(const struct listeners *listeners, const char *endpoint)
{
    for (size_t i = 0; i < listeners->activated_count; i++)
        if (strcmp(listeners->activated[i].endpoint, endpoint) == 0)
            return true;
    return false;
}

enum status listeners_open(const struct listeners *listeners, const struct config *config,
                           struct server *server, struct error *error)
{
    if (listeners->activated_count == 0 && config->listen.count == 0)
        return open_default(listeners, config, server, error);

    for (size_t i = 0; i < listeners->activated_count; i++) {
        const struct systemd_socket *socket = &listeners->activated[i];
        const struct listener listener = {socket->endpoint, .fd = socket->fd,
                                          .local_fd = socket->local_fd};
        if (open_one(listeners, config, server, listener, error))
            return error->status;
    }
    for (size_t i = 0; i < config->listen.count; i++) {
        const struct listener listener = {config->listen.items[i], .fd = -1, .local_fd = -1};
        if (!is_activated(listeners, listener.endpoint) &&
            open_one(listeners, config, server, listener, error))
            return error->status;
    }
    return STATUS_OK;
}
