/* Whether strided matrices share memory. Exact, so that disjoint windows of one matrix pass; a
 * layout too tangled to settle quickly counts as overlapping. */
#ifndef PROTO_OVERLAP_H
#define PROTO_OVERLAP_H

#include "proto/problem/matrix.h"

/* The checks of one problem share a search, which starts as zero. That bounds their time together,
 * however many weights the problem lists. */
struct overlap_search {
    int steps;
};

bool overlap_within(struct overlap_search *search, const struct matrix *matrix);
bool overlap_between(struct overlap_search *search, const struct matrix *a, const struct matrix *b);

/* To end a message about an overlap: "", unless the search gave up. */
const char *overlap_doubt(const struct overlap_search *search);

#endif
