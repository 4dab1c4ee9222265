#include "daemon/core/run/order.h"

#include <sys/param.h>

#include "daemon/core/run/run.h"

static bool is_tensor(const struct hold *hold)
{
    return buffer_traits[hold->binding.kind].ordered;
}

static struct tensor *tensor_at(const struct run *run, uint32_t slot)
{
    return tensor_of_buffer(run->holds[slot].binding.buffer);
}

static struct access *access_at(struct list *node, enum line line)
{
    return container_of(node - line, struct access, in_line);
}

static void join(struct tensor *tensor, enum line line, struct access *access)
{
    struct list *head = &tensor->lines[line];
    const struct access *last = access_at(head->previous, line);
    access->granted[line] =
        list_is_empty(head) || (!access->writes && !last->writes && last->granted[line]);
    access->run->turn.blockers[line] += !access->granted[line];
    list_append(head, &access->in_line[line]);
}

static void grant(struct access *access, enum line line)
{
    struct turn *turn = &access->run->turn;
    if (access->granted[line])
        return;
    access->granted[line] = true;
    if (--turn->blockers[line] == 0 && !list_is_linked(&turn->in_unblocked))
        list_append(&access->run->all->unblocked, &turn->in_unblocked);
}

static void leave(struct tensor *tensor, enum line line, struct access *access)
{
    struct list *head = &tensor->lines[line];
    if (!list_is_linked(&access->in_line[line]))
        return;
    list_remove(&access->in_line[line]);
    for (struct list *node = head->next; node != head; node = node->next) {
        struct access *next = access_at(node, line);
        /* After a read, only a write that is now first can go ahead. */
        if (next->writes ? node != head->next : !access->writes)
            return;
        grant(next, line);
        if (next->writes)
            return;
    }
}

/* Written slots are the last, so a tensor that it both reads and writes is entered as written. */
void order_enter(struct run *run)
{
    list_init(&run->turn.in_unblocked);
    for (uint32_t slot = run->plan->bound_count; slot-- > 0;) {
        if (!is_tensor(&run->holds[slot]))
            continue;
        struct tensor *tensor = tensor_at(run, slot);
        struct access *access = &run->holds[slot].access;
        if (!list_is_empty(&tensor->lines[LINE_END]) &&
            access_at(tensor->lines[LINE_END].previous, LINE_END)->run == run)
            continue;
        *access = (struct access){.run = run, .writes = run->plan->slots[slot].written};
        run->turn.has_tensors = true;
        run->turn.writes |= access->writes;
        for (enum line line = 0; line < LINE_COUNT; line++)
            join(tensor, line, access);
    }
}

static const struct slot *find_damaged_input(const struct run *run)
{
    for (uint32_t slot = 0; slot < run->plan->bound_count && run->turn.has_tensors; slot++)
        if (is_tensor(&run->holds[slot]) && !run->plan->slots[slot].written &&
            tensor_is_damaged(tensor_at(run, slot)))
            return &run->plan->slots[slot];
    return NULL;
}

void order_check_inputs(struct run *run, struct error *error)
{
    if (run->turn.checked || run->turn.blockers[LINE_END])
        return;
    run->turn.checked = true;
    const struct slot *slot = find_damaged_input(run);
    if (slot)
        error_format(error, STATUS_DEPENDENCY, "%s is in a tensor whose last write failed",
                     slot->name);
}

static bool stays_in_compute_lane(const struct run *run)
{
    return run->progress.light || !run->plan->moves_tensors;
}

/* Damage that it sees early may yet be mended by a run ahead of it, so it waits to know. */
bool order_try_start(struct run *run)
{
    struct turn *turn = &run->turn;
    if (turn->blockers[LINE_END] == 0)
        return true;
    if (turn->blockers[LINE_LAUNCH] || !stays_in_compute_lane(run) || find_damaged_input(run))
        return false;
    for (uint32_t slot = 0; slot < run->plan->bound_count; slot++) {
        const struct access *access = &run->holds[slot].access;
        if (!access->run)
            continue;
        const struct tensor *tensor = tensor_at(run, slot);
        turn->stage = MAX(turn->stage, access->writes ? tensor->write_stage : tensor->read_stage);
    }
    turn->next_stage = turn->stage;
    return true;
}

void order_note_stage(struct run *run, uint64_t stage, bool follows, bool is_last)
{
    run->turn.stage = turn_first_stage(&run->turn, follows);
    const uint64_t after = run->turn.next_stage = MAX(run->turn.next_stage, stage + 1);
    if (!is_last || !run->turn.has_tensors || !stays_in_compute_lane(run))
        return;
    for (uint32_t slot = 0; slot < run->plan->bound_count; slot++) {
        struct access *access = &run->holds[slot].access;
        if (!access->run)
            continue;
        struct tensor *tensor = tensor_at(run, slot);
        tensor->write_stage = MAX(tensor->write_stage, after);
        if (access->writes)
            tensor->read_stage = after;
        leave(tensor, LINE_LAUNCH, access);
    }
}

/* A write that fails must still wait for its turn, or it would damage what comes before it. */
bool order_lets_end(const struct run *run)
{
    return run->turn.blockers[LINE_END] == 0 || (run->job.error.status && !run->turn.writes);
}

void order_leave(struct run *run)
{
    for (uint32_t slot = 0; slot < run->plan->bound_count && run->turn.has_tensors; slot++) {
        struct hold *hold = &run->holds[slot];
        if (!is_tensor(hold))
            continue;
        struct tensor *tensor = tensor_at(run, slot);
        if (run->plan->slots[slot].written)
            tensor_note_write(tensor, &run->plan->slots[slot].view, hold->binding.offset_bytes,
                              run->job.error.status != STATUS_OK);
        for (enum line line = 0; line < LINE_COUNT && hold->access.run; line++)
            leave(tensor, line, &hold->access);
    }
    list_remove(&run->turn.in_unblocked);
}
