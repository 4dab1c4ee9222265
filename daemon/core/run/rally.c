#include "daemon/core/run/rally.h"

#include "daemon/core/plan/kin.h"
#include "daemon/core/run/convoy.h"

enum {
    MOST_LOOKED_AT = 128,
    SESSION_MEMBERS = 8
};

static bool is_waiting_kin(const struct run *run, const struct run *other)
{
    return other != run && !other->seat.convoy && !list_is_linked(&other->seat.in_under_way) &&
           kin_match(&run->progress.placement, &other->progress.placement);
}

static struct run *find_under_way(struct board *board, const struct run *run)
{
    int count = 0;
    list_for_each(struct run, other, &board->under_way, seat.in_under_way) {
        if (count++ == MOST_LOOKED_AT)
            break;
        if (list_is_linked(&other->in_lane[LANE_COMPUTE]) &&
            kin_match(&run->progress.placement, &other->progress.placement))
            return other;
    }
    return NULL;
}

static void gather(struct board *board, struct run *run)
{
    struct run *others[MOST_LOOKED_AT], *members[CONVOY_MOST_MEMBERS] = {run};
    const size_t other_count = queue_list_next(&board->queues[LANE_COMPUTE], LANE_COMPUTE,
                                               SESSION_MEMBERS, others, MOST_LOOKED_AT);
    size_t count = 1;
    int64_t rows = run->plan->kin_rows;
    for (size_t i = 0; i < other_count && count < CONVOY_MOST_MEMBERS; i++) {
        if (rows + others[i]->plan->kin_rows > CONVOY_MOST_ROWS || !is_waiting_kin(run, others[i]))
            continue;
        rows += others[i]->plan->kin_rows;
        members[count++] = others[i];
    }
    if (count > 1 && convoy_form(&board->plans, members, count))
        board->stats.stacked_problems += count;
}

struct run *rally_choose(struct board *board, struct run *run)
{
    if (!run->plan->kin)
        return run;
    if (!run->seat.convoy && !list_is_linked(&run->seat.in_under_way)) {
        struct run *ahead = find_under_way(board, run);
        if (ahead)
            run = ahead;
        else
            gather(board, run);
    }
    struct run *absent = run->seat.convoy ? convoy_find_absent(run->seat.convoy) : NULL;
    return absent ? absent : run;
}
