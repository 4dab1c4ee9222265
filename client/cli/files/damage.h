/* Converts values, and counts what that does to them. */
#ifndef CLIENT_CLI_FILES_DAMAGE_H
#define CLIENT_CLI_FILES_DAMAGE_H

#include "proto/problem/checkpoint.h"

enum {
    BLOCK_ELEMENTS = 4096
};

/* What became of one tensor's values. Start it zeroed. */
struct outcome {
    size_t count, changed, zeroed, lost;
    size_t first_lost;
    double first_lost_value;
};

/* One kind of damage, over a checkpoint. */
struct tally {
    size_t values, tensors;
    const char *first; /* The first such tensor's name. */
};

struct damage {
    size_t converted_values;
    struct tally zeroed, scales, integers;
};

/* Converts a tensor's next values, at most BLOCK_ELEMENTS of them. */
void outcome_convert(struct outcome *outcome, enum element to_type, void *to,
                     enum element from_type, const void *from, size_t count);

/* Adds a whole tensor's outcome, or refuses it if a value did not fit `type`. */
enum status damage_add(struct damage *damage, const struct array *source, enum element type,
                       const struct outcome *outcome, struct error *error);

/* Warns of each kind that there is. The tensors' names must still exist. */
void damage_report(const struct damage *damage, enum element type, const char *file);

#endif
