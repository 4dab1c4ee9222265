/* Sessions, as a transport opens, serves and closes them. */
#include "daemon/core/state.h"

static struct board *least_loaded(struct core *core)
{
    struct board *best = core->boards;
    for (struct board *board = best + 1; board < core->boards + core->board_count; board++)
        if (board->stats.sessions < best->stats.sessions)
            best = board;
    return best;
}

static enum status check_room(const struct core *core, const struct tenant *tenant,
                              const struct session_options *options, struct error *error)
{
    if (core->failure.status)
        return failure(error, core->failure.status, "%s", core->failure.message);
    if (core->draining)
        return failure(error, STATUS_DISCONNECTED, "the daemon is shutting down");
    if (options->names_device && options->device >= core->board_count)
        return failure(error, STATUS_NOT_FOUND, "there is no device %u: the daemon has %zu",
                       options->device, core->board_count);
    if (core->sessions.count >= core->host.settings.sessions)
        return failure(error, STATUS_QUOTA, "the daemon has its limit of %u sessions",
                       core->host.settings.sessions);
    if (tenant->stats.sessions >= tenant->settings.sessions)
        return failure(error, STATUS_QUOTA, "tenant %s has its quota of %u sessions",
                       tenant->stats.name, tenant->settings.sessions);
    return STATUS_OK;
}

enum status core_open_session(struct core *core, const struct session_options *options,
                              struct session **opened, struct error *error)
{
    struct tenant *tenant = tenant_get(&core->ledger, options->identity.tenant);
    if (tenant && check_room(core, tenant, options, error))
        return error->status;
    struct client *client = tenant ? malloc(sizeof *client) : NULL;
    struct board *board =
        client && options->names_device ? &core->boards[options->device] : least_loaded(core);
    if (!client || !flow_init(&client->flow, &client->session, tenant, board)) {
        free(client);
        return failure(error, STATUS_NO_MEMORY, "the daemon has no memory for another session");
    }
    client->core = core;
    board->stats.sessions++;
    session_init(&client->session, &core->sessions, tenant, &board->vault, options);
    *opened = &client->session;
    return STATUS_OK;
}

void core_close_session(struct session *session)
{
    struct client *client = client_of(session);
    client->flow.board->stats.sessions--;
    session_close(session);
    if (session_reap(session))
        free(client);
}

const struct device *core_device(const struct session *session, size_t index)
{
    const struct core *core = client_of(session)->core;
    return index < core->board_count ? core->boards[index].device : NULL;
}

void core_begin_replies(struct core *core, struct list *turn)
{
    list_move_all(turn, &core->sessions.replying);
}
