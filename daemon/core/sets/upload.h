/* Receiving a job's input as the content of a set that no one can see yet. It goes into host
 * memory, or, if it is large and there is a keeper, through a window into a draft. */
#ifndef DAEMON_CORE_SETS_UPLOAD_H
#define DAEMON_CORE_SETS_UPLOAD_H

#include "daemon/core/session/job.h"
#include "daemon/core/sets/keeper.h"

/* While it `is_working`, the job must not end. If that has failed meanwhile, it is aborted again.
 */
struct upload {
    struct job *job;
    const struct keeper *keeper;
    struct deed deed;
    bool appends;

    struct draft draft;
    char *window;
    bool is_working, is_whole;
    struct error outcome;
    struct work work;
};

/* How much of an index's data will never be in memory at once. */
uint64_t upload_filed_bytes(const struct keeper *keeper, const struct checkpoint *index);

/* With the first four members set: has a worker make room, and then set the job's input. */
void upload_open(struct upload *upload);

/* For the job's `start`. True when all of the input has been taken; until then it is started again.
 */
bool upload_take(struct upload *upload);

/* After that, on a worker: reads any listing, and places the content. */
enum status upload_place(struct upload *upload, struct error *error);

void upload_fini(struct upload *upload);

#endif
