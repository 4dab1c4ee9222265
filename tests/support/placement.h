/* Puts test data where a daemon can use it, and brings results back. What goes wrong fails the
 * test. Most tests need only recipe_run, or the four request_ functions round a gemmd_matmul. */
#ifndef TESTS_SUPPORT_PLACEMENT_H
#define TESTS_SUPPORT_PLACEMENT_H

#include "tests/support/connection.h"
#include "tests/support/product.h"

/* A sample's whole buffer, guards and gaps included, in some place. */
struct placement {
    gemmd *connection;
    struct sample *sample;
    enum place place;
    void *memory;    /* Its region, or the sample's own buffer. */
    gemmd_view view; /* Of the sample's matrix. */
};

void placement_init(struct placement *placement, gemmd *connection, struct sample *sample,
                    enum place place);
void placement_fini(struct placement *placement);

/* Copy the sample to its place again, and back from it. */
void placement_push(struct placement *placement);
void placement_pull(struct placement *placement);

gemmd_view view_window(gemmd_view view, int64_t row, int64_t col, int64_t rows, int64_t cols);
gemmd_tensor tensor_of_zeros(gemmd *connection, gemmd_type type, int64_t rows, int64_t cols);

/* A product whose operands are in their places. It must not be moved. */
struct request {
    struct product product;
    struct placement placements[OPERAND_COUNT];
    gemmd_view *b_list;
    gemmd_problem problem;
};

void request_init(struct request *request, gemmd *connection, const struct recipe *recipe);

/* Leaves it zeroed, and allows one that is. */
void request_fini(struct request *request);

/* The second half of request_init, for a test that first makes and changes request->product. */
void request_place(struct request *request, gemmd *connection);

/* Makes it use `view` as B, which has the values of the B of `owner`. */
void request_share_b(struct request *request, const struct product *owner, gemmd_view view);

/* Puts D back as it was at the start, to run again. */
void request_reset(struct request *request);

/* Fetches D, and checks each element and the bytes round them. */
void request_check(struct request *request);

/* Runs the problem, waits for it, and checks it. */
void request_run(struct request *request);
void recipe_run(gemmd *connection, const struct recipe *recipe);

#endif
