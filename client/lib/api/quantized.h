/* The caller's quantised weights: checked, and turned into the wire's. */
#ifndef CLIENT_LIB_API_QUANTIZED_H
#define CLIENT_LIB_API_QUANTIZED_H

#include "client/lib/api/encoder.h"
#include "proto/problem/format.h"

static inline bool view_is_quantized(const gemmd_view *view)
{
    return view->type == GEMMD_QUANTIZED;
}

/* A list is if its first weight is. */
static inline bool weight_is_quantized(const gemmd_weight *weight)
{
    return view_is_quantized(weight->count ? weight->list : &weight->view);
}

/* Checks a view for which view_is_quantized, and fills a `given` for each plane that it has. They
 * are used if the weight is. */
enum status quantized_read(const gemmd_view *view, enum operand operand, bool is_used,
                           struct given planes[PLANE_COUNT], struct error *error);

/* No fewer than the bindings that quantized_encode adds. 0 for a weight that is not quantised. */
size_t quantized_count_views(const gemmd_weight *weight);

/* As encoder_add, for a weight whose list has been checked. */
enum status quantized_encode(struct encoder *encoder, enum operand operand,
                             const gemmd_weight *weight, bool is_used,
                             Gemmd__Wire__Quantized **field, struct error *error);

#endif
