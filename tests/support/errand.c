#include "tests/support/errand.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LONGEST = 16, /* With values up to 3, a gated layer's sums then stay exact in f32. */
    EXPERTS = 3,
    SLOTS = 2,
    TABLE_ROWS = 12,
    TABLE_COLS = 5,
    TABLE_COUNT = TABLE_ROWS * TABLE_COLS,
    PAGED_TENSORS = 70
};

static char checkpoint_path[128];

static int64_t draw_side(struct errand *errand)
{
    return random_between(errand->random, 1, LONGEST);
}

static const struct matrix *add_input(struct errand *errand, enum element type, int64_t groups,
                                      int64_t rows, int64_t cols)
{
    struct sample *sample = &errand->samples[errand->count++];
    sample_init(sample,
                &(struct matrix){.type = type, .groups = groups, .rows = rows, .cols = cols},
                random_between(errand->random, LAYOUT_ROWS, LAYOUT_PADDED_COLUMNS));
    sample_fill(sample, errand->random, true);
    return &sample->matrix;
}

static const struct matrix *add_ids(struct errand *errand, int64_t rows, int64_t cols,
                                    int64_t least, int64_t most)
{
    const struct matrix *ids = add_input(errand, ELEMENT_INT32, 1, rows, cols);
    for (int64_t i = 0; i < rows * cols; i++)
        sample_set(ids, 0, i / cols, i % cols, (double)random_between(errand->random, least, most));
    return ids;
}

/* Gives the matrix in which to set what is expected. */
static const struct matrix *add_output(struct errand *errand, enum element type, int64_t rows,
                                       int64_t cols)
{
    const struct matrix shape = {.type = type, .groups = 1, .rows = rows, .cols = cols};
    sample_init(&errand->samples[errand->count], &shape, LAYOUT_ROWS);
    sample_init(&errand->expected[errand->count], &shape, LAYOUT_ROWS);
    return &errand->expected[errand->count++].matrix;
}

/* Puts an input or an output in some place. Call it once for each. */
static gemmd_view place(struct errand *errand, const struct matrix *matrix)
{
    size_t i = 0;
    while (matrix != &errand->samples[i].matrix && matrix != &errand->expected[i].matrix)
        i++;
    const enum place last = errand->expected[i].buffer ? PLACE_TENSOR : PLACE_SET;
    placement_init(&errand->placements[i], errand->connection, &errand->samples[i],
                   random_between(errand->random, PLACE_MEMORY, last));
    return errand->placements[i].view;
}

static double dot(const struct matrix *a, int64_t row, const struct matrix *b, int64_t group,
                  int64_t col)
{
    double sum = 0;
    for (int64_t i = 0; i < a->cols; i++)
        sum += sample_get(a, 0, row, i) * sample_get(b, group, i, col);
    return sum;
}

/* `gate`, `choices` and `weights` may be NULL. */
struct layer_inputs {
    const struct matrix *x, *up, *gate, *down, *choices, *weights;
};

static double expert_result(const struct layer_inputs *in, int64_t expert, int64_t token,
                            int64_t col)
{
    double sum = 0;
    for (int64_t i = 0; i < in->up->cols; i++) {
        const double up = dot(in->x, token, in->up, expert, i);
        const double hidden =
            in->gate ? fmax(dot(in->x, token, in->gate, expert, i), 0) * up : fmax(up, 0);
        sum += hidden * sample_get(in->down, expert, i, col);
    }
    return sum;
}

static double layer_result(const struct layer_inputs *in, int64_t token, int64_t col)
{
    if (!in->choices)
        return expert_result(in, 0, token, col);
    double sum = 0;
    for (int slot = 0; slot < SLOTS; slot++) {
        const int64_t expert = (int64_t)sample_get(in->choices, 0, token, slot);
        if (expert >= 0)
            sum += sample_get(in->weights, 0, token, slot) * expert_result(in, expert, token, col);
    }
    return sum;
}

/* Gated values would be rounded in bf16. */
static void start_layer(struct errand *errand, bool has_experts)
{
    const bool has_gate = random_one_in(errand->random, 2);
    const enum element type = has_gate ? ELEMENT_F32 : ELEMENT_BF16;
    const int64_t tokens = draw_side(errand), width = draw_side(errand), hidden = draw_side(errand);
    const int64_t experts = has_experts ? EXPERTS : 1;
    struct layer_inputs in = {0};
    gemmd_layer layer = GEMMD_LAYER_INIT;
    layer.activation = GEMMD_RELU;
    layer.x = place(errand, in.x = add_input(errand, type, 1, tokens, width));
    layer.up.view = place(errand, in.up = add_input(errand, type, experts, width, hidden));
    layer.down.view = place(errand, in.down = add_input(errand, type, experts, hidden, width));
    if (has_gate)
        layer.gate.view = place(errand, in.gate = add_input(errand, type, experts, width, hidden));
    if (has_experts) {
        layer.choices = place(errand, in.choices = add_ids(errand, tokens, SLOTS, -1, EXPERTS - 1));
        layer.weights = place(errand, in.weights = add_input(errand, type, 1, tokens, SLOTS));
    }
    const struct matrix *y = add_output(errand, ELEMENT_F32, tokens, width);
    for (int64_t i = 0; i < tokens * width; i++)
        sample_set(y, 0, i / width, i % width, layer_result(&in, i / width, i % width));
    layer.y = place(errand, y);
    assert_ok((has_experts ? gemmd_moe : gemmd_mlp)(errand->connection, &layer, &errand->call));
}

/* How many scores of its row come before this one. */
static int64_t rank_of(const struct matrix *a, const struct matrix *b, int64_t row, int64_t col)
{
    const double own = dot(a, row, b, 0, col);
    int64_t rank = 0;
    for (int64_t other = 0; other < b->cols; other++) {
        const double score = dot(a, row, b, 0, other);
        rank += score > own || (score == own && other < col);
    }
    return rank;
}

static void start_topk(struct errand *errand)
{
    const int64_t m = draw_side(errand), n = draw_side(errand), width = draw_side(errand);
    const int64_t k = random_between(errand->random, 1, n);
    const struct matrix *a = add_input(errand, ELEMENT_F16, 1, m, width);
    const struct matrix *b = add_input(errand, ELEMENT_F16, 1, width, n);
    const struct matrix *values = add_output(errand, ELEMENT_F32, m, k);
    const struct matrix *ids = add_output(errand, ELEMENT_INT64, m, k);
    for (int64_t i = 0; i < m * n; i++) {
        const int64_t row = i / n, col = i % n, rank = rank_of(a, b, row, col);
        if (rank >= k)
            continue;
        sample_set(values, 0, row, rank, dot(a, row, b, 0, col));
        sample_set(ids, 0, row, rank, (double)col);
    }
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = place(errand, a);
    problem.b = place(errand, b);
    problem.d = place(errand, values);
    const gemmd_view ids_view = place(errand, ids);
    assert_ok(gemmd_topk(errand->connection, &problem, &ids_view, 0, &errand->call));
}

/* int8, with a scale for each output. */
static void start_quantized(struct errand *errand)
{
    const int64_t m = draw_side(errand), n = draw_side(errand), k = draw_side(errand);
    const struct matrix *a = add_input(errand, ELEMENT_BF16, 1, m, k);
    const struct matrix *codes = add_input(errand, ELEMENT_INT8, 1, k, n);
    const struct matrix *scales = add_input(errand, ELEMENT_F32, 1, n, 1);
    const struct matrix *d = add_output(errand, ELEMENT_F32, m, n);
    for (int64_t i = 0; i < m * n; i++)
        sample_set(d, 0, i / n, i % n,
                   dot(a, i / n, codes, 0, i % n) * sample_get(scales, 0, i % n, 0));
    gemmd_quantized weight = GEMMD_QUANTIZED_INIT;
    weight.format = GEMMD_FORMAT_INT8;
    weight.data = gemmd_transpose(place(errand, codes));
    weight.scales = place(errand, scales);
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    assert_ok(gemmd_quantized_view(&weight, &problem.b));
    problem.a = place(errand, a);
    problem.b = gemmd_transpose(problem.b);
    problem.d = place(errand, d);
    assert_ok(gemmd_matmul(errand->connection, &problem, 1, &errand->call));
}

/* The table's elements count up from 0. */
static const float *table_values(void)
{
    static float values[TABLE_COUNT];
    for (int i = 0; i < TABLE_COUNT; i++)
        values[i] = (float)i;
    return values;
}

void errand_write_checkpoint(const char *folder)
{
    char header[128];
    const uint64_t header_bytes =
        sprintf(header, "{\"w\":{\"dtype\":\"F32\",\"shape\":[%d,%d],\"data_offsets\":[0,%zu]}}",
                TABLE_ROWS, TABLE_COLS, TABLE_COUNT * sizeof(float));
    snprintf(checkpoint_path, sizeof checkpoint_path, "%s/table.safetensors", folder);
    FILE *file = fopen(checkpoint_path, "we");
    require(file && fwrite(&header_bytes, sizeof header_bytes, 1, file) &&
                fwrite(header, header_bytes, 1, file) &&
                fwrite(table_values(), sizeof(float), TABLE_COUNT, file) && fclose(file) == 0,
            "cannot write %s", checkpoint_path);
}

static gemmd_array table_rows(int64_t first, const int64_t shape[2])
{
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = GEMMD_F32;
    array.rank = 2;
    array.shape = shape;
    array.data = table_values() + first * TABLE_COLS;
    return array;
}

static void open_appended(struct errand *errand, const char *name)
{
    for (int64_t done = 0; done < TABLE_ROWS;) {
        const int64_t shape[] = {random_between(errand->random, 1, TABLE_ROWS - done), TABLE_COLS};
        const gemmd_array rows = table_rows(done, shape);
        assert_ok(done ? gemmd_set_append(errand->connection, name, NULL, &rows, 1, 0, NULL, NULL)
                       : gemmd_set_put(errand->connection, name, &rows, 1, 0, NULL, NULL));
        done += shape[0];
    }
    assert_ok(gemmd_tensor_open(errand->connection, name, &errand->table));
    assert_ok(gemmd_set_remove(errand->connection, name));
}

/* Every other tensor is too short to pass for the table. */
static void open_paged(struct errand *errand, const char *name)
{
    static const int64_t whole[] = {TABLE_ROWS, TABLE_COLS}, one_row[] = {1, TABLE_COLS};
    const int chosen = (int)random_between(errand->random, 0, PAGED_TENSORS - 1);
    char names[PAGED_TENSORS][4];
    gemmd_array arrays[PAGED_TENSORS];
    gemmd_set set;
    for (int i = 0; i < PAGED_TENSORS; i++) {
        sprintf(names[i], "%02d", i);
        arrays[i] = table_rows(0, i == chosen ? whole : one_row);
        arrays[i].name = names[i];
    }
    gemmd *connection = errand->connection;
    assert_ok(gemmd_set_put(connection, name, arrays, PAGED_TENSORS, 0, &set, NULL));
    assert_ok(gemmd_set_remove(connection, name));
    assert_ok(random_one_in(errand->random, 2)
                  ? gemmd_set_tensor(connection, set, names[chosen], &errand->table)
                  : gemmd_set_tensor_at(connection, set, chosen, &errand->table));
    assert_ok(gemmd_set_close(connection, set));
}

static void open_loaded(struct errand *errand, const char *name)
{
    char full_name[64];
    snprintf(full_name, sizeof full_name, "system/%s", name);
    assert_ok(gemmd_set_load(errand->connection, full_name, checkpoint_path, NULL));
    if (random_one_in(errand->random, 2))
        assert_ok(gemmd_set_warm(errand->connection, full_name, NULL));
    assert_ok(gemmd_tensor_open(errand->connection, full_name, &errand->table));
    assert_ok(gemmd_set_unload(errand->connection, full_name, NULL));
}

static gemmd_view make_table(struct errand *errand, enum errand_kind kind)
{
    if (kind == ERRAND_TAKE) {
        const struct matrix *table = add_input(errand, ELEMENT_F32, 1, TABLE_ROWS, TABLE_COLS);
        for (int i = 0; i < TABLE_COUNT; i++)
            sample_set(table, 0, i / TABLE_COLS, i % TABLE_COLS, i);
        return place(errand, table);
    }
    char name[32];
    gemmd_view view;
    snprintf(name, sizeof name, "errand-%d", getpid());
    if (kind == ERRAND_APPENDED)
        open_appended(errand, name);
    else if (kind == ERRAND_PAGED)
        open_paged(errand, name);
    else
        open_loaded(errand, name);
    assert_ok(gemmd_tensor_view(errand->connection, errand->table, &view));
    return view;
}

static void start_take(struct errand *errand, gemmd_view table)
{
    const struct matrix *ids = add_ids(errand, 1, draw_side(errand), 0, TABLE_ROWS - 1);
    const struct matrix *rows = add_output(errand, ELEMENT_F32, ids->cols, TABLE_COLS);
    for (int64_t row = 0; row < ids->cols; row++)
        for (int col = 0; col < TABLE_COLS; col++)
            sample_set(rows, 0, row, col, sample_get(ids, 0, 0, row) * TABLE_COLS + col);
    gemmd_lookup lookup = GEMMD_LOOKUP_INIT;
    lookup.table = table;
    lookup.ids = place(errand, ids);
    lookup.rows = place(errand, rows);
    assert_ok(gemmd_take(errand->connection, &lookup, &errand->call));
}

void errand_start(struct errand *errand, gemmd *connection, enum errand_kind kind,
                  struct random *random)
{
    *errand = (struct errand){.connection = connection, .random = random};
    if (kind == ERRAND_MLP || kind == ERRAND_MOE)
        start_layer(errand, kind == ERRAND_MOE);
    else if (kind == ERRAND_TOPK)
        start_topk(errand);
    else if (kind == ERRAND_QUANTIZED)
        start_quantized(errand);
    else
        start_take(errand, make_table(errand, kind));
}

static void check_output(const struct sample *output, const struct matrix *expected)
{
    require(sample_is_guarded(output), "a byte outside an output was written");
    for (int64_t i = 0; i < expected->rows * expected->cols; i++) {
        const int64_t row = i / expected->cols, col = i % expected->cols;
        const double got = sample_get(&output->matrix, 0, row, col);
        require(got == sample_get(expected, 0, row, col), "it has %g at (%d, %d), not %g", got,
                (int)row, (int)col, sample_get(expected, 0, row, col));
    }
}

void errand_check(struct errand *errand)
{
    for (size_t i = 0; i < errand->count; i++) {
        if (!errand->expected[i].buffer)
            continue;
        placement_pull(&errand->placements[i]);
        check_output(&errand->samples[i], &errand->expected[i].matrix);
    }
}

void errand_fini(struct errand *errand)
{
    for (size_t i = 0; i < errand->count; i++) {
        placement_fini(&errand->placements[i]);
        sample_fini(&errand->samples[i]);
        sample_fini(&errand->expected[i]);
    }
    if (errand->table)
        assert_ok(gemmd_tensor_close(errand->connection, errand->table));
}
