#include "client/lib/session/call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/lib/memory/sizes.h"

void calls_init(struct calls *calls)
{
    *calls = (struct calls){.ended_fd = -1};
    list_init(&calls->all);
    list_init(&calls->ended);
}

void calls_fini(struct calls *calls)
{
    list_for_each(struct gemmd_call, call, &calls->all, node)
        call_destroy(call);
    if (calls->ended_fd >= 0)
        close(calls->ended_fd);
    calls->ended_fd = -1;
}

/* ---- Announcing the end */

static void announce_if_ended(struct gemmd_call *call)
{
    struct calls *calls = call->calls;
    if (!call->announce || !call_has_ended(call))
        return;
    if (calls->ended_fd >= 0 && list_is_empty(&calls->ended))
        eventfd_write(calls->ended_fd, 1);
    list_append(&calls->ended, &call->ended_node);
}

void call_silence(struct gemmd_call *call)
{
    struct calls *calls = call->calls;
    call->announce = false;
    if (!list_is_linked(&call->ended_node))
        return;
    list_remove(&call->ended_node);
    eventfd_t count;
    if (calls->ended_fd >= 0 && list_is_empty(&calls->ended))
        eventfd_read(calls->ended_fd, &count);
}

enum status calls_open_descriptor(struct calls *calls, struct error *error)
{
    if (calls->ended_fd < 0)
        calls->ended_fd = eventfd(!list_is_empty(&calls->ended), EFD_CLOEXEC | EFD_NONBLOCK);
    if (calls->ended_fd < 0)
        return failure(error, STATUS_NO_MEMORY, "cannot make a descriptor: %s", strerror(errno));
    return STATUS_OK;
}

void calls_disown(struct calls *calls)
{
    const int fresh = calls->ended_fd >= 0 ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (fresh >= 0) {
        dup3(fresh, calls->ended_fd, O_CLOEXEC);
        close(fresh);
    } else if (calls->ended_fd >= 0) {
        close(calls->ended_fd);
        calls->ended_fd = -1;
    }
    list_for_each(struct gemmd_call, call, &calls->all, node)
        call_silence(call);
}

/* ---- One call */

struct gemmd_call *call_create(struct calls *calls, size_t outcome_count, bool announce)
{
    if (outcome_count > PTRDIFF_MAX / 2 / sizeof(struct outcome))
        return NULL;
    struct gemmd_call *call = malloc(sizeof *call + outcome_count * sizeof(struct outcome));
    if (!call)
        return NULL;
    *call = (struct gemmd_call){.calls = calls,
                                .announce = announce,
                                .first_failure = outcome_count,
                                .outcome_count = outcome_count};
    memset(call->outcomes, 0, outcome_count * sizeof(struct outcome));
    list_init(&call->ended_node);
    list_init(&call->requests);
    list_append(&calls->all, &call->node);
    return call;
}

void call_seal(struct gemmd_call *call)
{
    call->is_made = true;
    announce_if_ended(call);
}

void call_destroy(struct gemmd_call *call)
{
    call_silence(call);
    list_remove(&call->node);
    for (size_t i = call->first_failure; i < call->outcome_count; i++)
        free(call->outcomes[i].message);
    free(call);
}

void call_add(struct gemmd_call *call, size_t index, struct list *request)
{
    list_append(&call->requests, request);
    call->outcomes[index].pending++;
    call->calls->request_count++;
}

void call_remove(struct gemmd_call *call, size_t index, struct list *request,
                 const struct error *error)
{
    if (error)
        call_fail(call, index, error);
    list_remove(request);
    call->outcomes[index].pending--;
    call->calls->request_count--;
    announce_if_ended(call);
}

void call_fail(struct gemmd_call *call, size_t index, const struct error *error)
{
    struct outcome *outcome = &call->outcomes[index];
    if (outcome->status)
        return;
    outcome->status = error->status;
    outcome->message = strdup(error->message);
    call->first_failure = least(call->first_failure, index);
}

enum status call_outcome(const struct gemmd_call *call, size_t index, struct error *error)
{
    if (index == call->outcome_count || !call->outcomes[index].status)
        return STATUS_OK;
    const struct outcome *outcome = &call->outcomes[index];
    const char *message = outcome->message ? outcome->message : status_name(outcome->status);
    if (call->outcome_count > 1)
        return failure(error, outcome->status, "problem %zu: %s", index, message);
    return failure(error, outcome->status, "%s", message);
}
