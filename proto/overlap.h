/* Whether strided matrices share memory. Exact, so that disjoint windows of one matrix pass; a
 * layout too tangled to settle quickly counts as overlapping. */
#ifndef PROTO_OVERLAP_H
#define PROTO_OVERLAP_H

#include "proto/matrix.h"

bool overlap_within(const struct matrix *matrix);
bool overlap_between(const struct matrix *a, const struct matrix *b);

#endif
