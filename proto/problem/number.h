/* Elements as numbers, on the host. No type here is opaque, and no pointer need be aligned.
 *
 * A value is rounded once, to nearest even. One that is too large becomes infinity, or NaN in a
 * type that has none, such as e4m3 (the "fn" kind). Integer types saturate, and take NaN as 0.
 */
#ifndef PROTO_NUMBER_H
#define PROTO_NUMBER_H

#include "proto/problem/matrix.h"

/* Exact, except for 64-bit integers beyond 2^53. */
double number_load(enum element type, const void *from);
void number_store(enum element type, void *to, double value);

/* Loads and stores `count` adjacent elements that do not overlap; equal types are copied bit for
 * bit. Fast between f32 and any of the types that products take. */
void number_convert(enum element to_type, void *to, enum element from_type, const void *from,
                    size_t count);

/* The same between host matrices of one shape, with any strides. */
void number_convert_matrix(const struct matrix *to, const struct matrix *from);

#endif
