/* The rules on a quantised weight's types and shapes. */
#ifndef PROTO_PROBLEM_CODING_CHECK_H
#define PROTO_PROBLEM_CODING_CHECK_H

#include "proto/problem/coding.h"

/* Takes one as a client states it: each plane has passed matrix_check, or is zeroed. Fills the
 * sides that were left 0, and makes a stack of a plane that serves every expert. */
enum status coding_check(struct coding *coding, struct error *error);

/* Then checks that B, which has passed matrix_check, takes whole steps through the experts and the
 * rows, and adjacent values of each row. Sets `is_transposed`. */
enum status coding_check_view(struct coding *coding, const struct matrix *b, struct error *error);

#endif
