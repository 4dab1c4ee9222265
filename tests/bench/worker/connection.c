#include "tests/bench/worker/connection.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/worker/values.h"

static const char *const weight_names[LOAD_WEIGHTS] = {"0", "1", "2", "3"};

void gemmd_require(gemmd_status status, const char *call)
{
    if (status != GEMMD_OK)
        die("%s: %s: %s", call, gemmd_status_name(status), gemmd_error());
}

gemmd_status connection_open(const struct address *address, gemmd **connection)
{
    gemmd_options options = GEMMD_OPTIONS_INIT;
    options.endpoint = address->endpoint;
    options.key_file = address->key_file;
    options.server_key = address->server_key;
    return gemmd_connect(&options, connection);
}

gemmd_status connection_put_weights(gemmd *connection, const struct load *load)
{
    const int64_t shape[] = {load->n, load->k};
    uint16_t *values = allocate(LOAD_WEIGHTS, load_b_size(load));
    gemmd_array arrays[LOAD_WEIGHTS];
    for (int weight = 0; weight < LOAD_WEIGHTS; weight++) {
        uint16_t *b = values + weight * load->n * load->k;
        values_fill_b(load, weight, b);
        arrays[weight] = (gemmd_array){.size = sizeof(gemmd_array),
                                       .name = weight_names[weight],
                                       .type = GEMMD_BF16,
                                       .rank = 2,
                                       .shape = shape,
                                       .data = b};
    }
    const gemmd_status status =
        gemmd_set_put(connection, load->set, arrays, LOAD_WEIGHTS, 0, NULL, NULL);
    free(values);
    return status;
}

gemmd_status connection_open_weight(gemmd *connection, const struct load *load, int weight,
                                    gemmd_view *b)
{
    char name[128];
    snprintf(name, sizeof name, "%s:%s", load->set, weight_names[weight]);
    *b = gemmd_transpose(gemmd_matrix(GEMMD_BF16, load->n, load->k, NULL));
    return gemmd_tensor_open(connection, name, &b->tensor);
}

gemmd_problem connection_problem(const struct load *load, const void *a, gemmd_view b, void *d)
{
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = gemmd_matrix(GEMMD_BF16, load->m, load->k, a);
    problem.b = b;
    problem.d = gemmd_matrix(GEMMD_BF16, load->m, load->n, d);
    return problem;
}
