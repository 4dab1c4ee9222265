/* Products from a daemon, in memory from gemmd_alloc. */
#include "tests/bench/worker/backends.h"
#include "tests/bench/worker/connection.h"
#include "tests/bench/worker/values.h"

static gemmd *connection;
static gemmd_problem problems[LOAD_MOST_DEPTH][LOAD_WEIGHTS];
static gemmd_call *calls[LOAD_MOST_DEPTH];

static void open_connection(const struct load *load)
{
    GEMMD(connection_open(&load->address, &connection));
}

static void close_connection(void)
{
    gemmd_close(connection);
}

static void *allocate_region(size_t size_bytes)
{
    void *memory;
    GEMMD(gemmd_alloc(connection, size_bytes, &memory));
    return memory;
}

static void release_region(void *memory)
{
    GEMMD(gemmd_free(connection, memory));
}

static gemmd_view make_resident(int64_t rows, int64_t cols, const void *data)
{
    const int64_t shape[] = {rows, cols};
    const gemmd_array array = {
        .size = sizeof array, .type = GEMMD_BF16, .rank = 2, .shape = shape, .data = data};
    gemmd_view view = gemmd_matrix(GEMMD_BF16, rows, cols, NULL);
    GEMMD(gemmd_tensor_create(connection, &array, &view.tensor));
    return view;
}

static void place_weights(const struct station *station, gemmd_view weights[])
{
    const struct load *load = &station->load;
    if (load->placement == ALL_ON_HOST) {
        weights[0] = gemmd_transpose(gemmd_matrix(GEMMD_BF16, load->n, load->k, station->b));
    } else if (load->placement == WEIGHTS_SHARED) {
        for (int weight = 0; weight < LOAD_WEIGHTS; weight++)
            GEMMD(connection_open_weight(connection, load, weight, &weights[weight]));
    } else {
        uint16_t *b = allocate_region(load_b_size(load));
        for (int weight = 0; weight < load_weights(load); weight++) {
            values_fill_b(load, weight, b);
            weights[weight] = gemmd_transpose(make_resident(load->n, load->k, b));
        }
        release_region(b);
    }
}

static void place(const struct station *station)
{
    const struct load *load = &station->load;
    gemmd_view weights[LOAD_WEIGHTS] = {{0}};
    place_weights(station, weights);
    for (int slot = 0; slot < load->depth; slot++)
        for (int weight = 0; weight < load_weights(load); weight++)
            problems[slot][weight] =
                connection_problem(load, station->a[slot], weights[weight], station->d[slot]);
    if (load->placement == ALL_RESIDENT) {
        problems[0][0].a = make_resident(load->m, load->k, station->a[0]);
        problems[0][0].d = make_resident(load->m, load->n, NULL);
    }
}

/* With one request at a time, a program would use the blocking call. */
static void submit(const struct station *station, int slot, int weight)
{
    gemmd_call **call = station->load.depth > 1 ? &calls[slot] : NULL;
    GEMMD(gemmd_matmul(connection, &problems[slot][weight], 1, call));
}

static void wait_for(const struct station *station, int slot)
{
    if (station->load.depth == 1)
        return;
    GEMMD(gemmd_call_wait(calls[slot], -1));
    gemmd_call_free(calls[slot]);
}

static void fetch(const struct station *station)
{
    GEMMD(gemmd_tensor_read(connection, problems[0][0].d.tensor, 0, station->d[0],
                            load_d_size(&station->load), NULL));
}

const struct backend through_gemmd = {
    .computes = true,
    .open = open_connection,
    .allocate = allocate_region,
    .release = release_region,
    .place = place,
    .submit = submit,
    .wait = wait_for,
    .fetch = fetch,
    .close = close_connection,
};
