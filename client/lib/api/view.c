/* The public ways to make a view. */
#include "client/lib/api/report.h"

gemmd_view gemmd_matrix(gemmd_type type, int64_t rows, int64_t cols, const void *data)
{
    return (gemmd_view){.type = type,
                        .rows = rows,
                        .cols = cols,
                        .row_stride = cols,
                        .col_stride = 1,
                        .data = (void *)data};
}

gemmd_view gemmd_transpose(gemmd_view view)
{
    gemmd_view flipped = view;
    flipped.rows = view.cols;
    flipped.cols = view.rows;
    flipped.row_stride = view.col_stride;
    flipped.col_stride = view.row_stride;
    return flipped;
}

gemmd_status gemmd_tensor_view(gemmd *connection, gemmd_tensor tensor, gemmd_view *view)
{
    API_REQUIRE(view);
    gemmd_array array = GEMMD_ARRAY_INIT;
    const gemmd_status status = gemmd_tensor_describe(connection, tensor, &array);
    if (status)
        return status;
    struct error error;
    if (array.rank > 3)
        return report(failure(&error, STATUS_INVALID,
                              "the tensor has rank %d, but a view has 3 dimensions at most",
                              array.rank),
                      &error);
    const int64_t rows = array.rank >= 2 ? array.shape[array.rank - 2] : 1;
    const int64_t cols = array.rank >= 1 ? array.shape[array.rank - 1] : 1;
    *view = gemmd_matrix(array.type, rows, cols, NULL);
    view->tensor = tensor;
    if (array.rank == 3) {
        view->groups = array.shape[0];
        view->group_stride = rows * cols;
    }
    return GEMMD_OK;
}
