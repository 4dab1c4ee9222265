/* An sm90 table, read as the kernel reads it: its maps must lead to the problem's own elements. */
#include "kernels/common/tile.h"
#include "tests/support/main.h"
#include "tests/unit/kernels/dispatch/lists.h"

enum {
    MAP_A,
    MAP_B,
    MAP_D
};

static const struct mock_map *map_of(const struct mock_grid *grid, int32_t index, size_t which)
{
    const struct sm90_task *entry = (const struct sm90_task *)grid->held + index;
    require(entry->maps_offset % 64 == 0, "the maps are not aligned");
    return (const struct mock_map *)((char *)grid->held + entry->maps_offset +
                                     which * SM90_MAP_BYTES);
}

static uint64_t address_of(const struct matrix *matrix, int64_t group, int64_t row, int64_t col)
{
    const int64_t offset = (matrix->groups > 1 ? group : 0) * matrix->group_stride +
                           row * matrix->row_stride + col * matrix->col_stride;
    return row < matrix->rows && col < matrix->cols
               ? (uintptr_t)matrix->data + (uint64_t)offset * element_size(matrix->type)
               : 0;
}

/* Line `line` of the box of a window that is to hold `count` lines from `first`. */
static uint64_t through_window(const struct mock_map *map, int64_t x, int64_t first, int64_t count,
                               int64_t line, int64_t group)
{
    return mock_map_address(map, x, map->box[1] - count + line, first + count, group);
}

/* `factor` has k along its rows. Points one past an edge must be outside the map. */
static void require_factor(const struct mock_map *map, const struct sm90_boxes *boxes,
                           const struct problem *problem, struct matrix factor, unsigned *seed)
{
    require(map->rank == (boxes->flat ? 2 : 4) && map->box[1] == boxes->lines &&
                map->box[0] * element_size(factor.type) == SM90_LINE_BYTES &&
                map->tf32 == problem->tf32,
            "the box is not the kernel's");
    for (int point = 0; point < 20; point++) {
        const int64_t group = rand_r(seed) % factor.groups;
        const int64_t line = point == 0 ? factor.rows : rand_r(seed) % factor.rows;
        const int64_t k = point == 1 ? factor.cols : rand_r(seed) % factor.cols;
        uint64_t found;
        if (!boxes->transposed)
            found = mock_map_address(map, k, line, group, 0);
        else if (problem->ragged != RAGGED_K)
            found = mock_map_address(map, line, k, group, 0);
        else
            found = through_window(map, line, k, 1, 0, 0);
        require(found == address_of(&factor, group, line, k), "line %d, k %d is misplaced",
                (int)line, (int)k);
        require(!boxes->transposed || problem->ragged != RAGGED_K ||
                    !through_window(map, line, k, 1, 1, 0),
                "the next group's k is read");
    }
}

static void require_output(const struct mock_map *map, const struct sm90_task *entry,
                           const struct matrix *d, unsigned *seed)
{
    require(map->box[1] == entry->store_rows, "the box is not the kernel's");
    require(map->extents[0] * map->strides_bytes[0] % SM90_ALIGN_BYTES == 0,
            "TMA is to store rows that end inside its 16 bytes");
    for (int point = 0; point < 20; point++) {
        const int64_t group = rand_r(seed) % d->groups, top = rand_r(seed) % d->rows;
        const int64_t col = point == 0 ? d->cols : rand_r(seed) % d->cols;
        const int64_t count =
            1 + rand_r(seed) % tile_min(entry->store_rows, (int32_t)(d->rows - top));
        for (int64_t row = 0; row < entry->store_rows; row++)
            require(through_window(map, col, top, count, row, group) ==
                        (row < count ? address_of(d, group, top + row, col) : 0),
                    "row %d of a box is misplaced", (int)row);
    }
}

static void require_room(const struct mock_grid *grid, const struct sm90_task *entry)
{
    const int32_t consumers = SM90_CONSUMERS(grid->cluster.block_cols);
    const int32_t rows = tile_cover(entry->block_rows, entry->a_boxes.lines) * entry->a_boxes.lines;
    const int32_t cluster = 1 << (grid->cluster.across + grid->cluster.down);
    require(entry->block_rows <= SM90_MAX_ROWS &&
                entry->block_rows << grid->cluster.down >= entry->task.tile_rows,
            "the blocks do not cover the tile");
    require((grid->cluster.block_cols + rows) * SM90_LINE_BYTES <= grid->stage_bytes &&
                grid->stages >= 3 && grid->stages <= SM90_MAX_STAGES &&
                grid->stages * grid->stage_bytes +
                        consumers * SM90_DOCK_BYTES(
                                        sm90_has_small_docks(grid->arithmetic, grid->cluster)) <=
                    SM90_BUFFER_BYTES(grid->cluster.is_slim),
            "the stages do not fit");
    require(grid->blocks > 0 && grid->blocks % cluster == 0 && grid->blocks <= MOCK_MULTIPROCESSORS,
            "the grid has %d blocks", grid->blocks);
}

/* Returns how many of its tasks store by TMA. */
static int require_entries(const struct mock_grid *grid, const struct problem *problems,
                           unsigned *seed)
{
    int stored = 0;
    for (int32_t i = 0; i < grid->count; i++) {
        const struct sm90_task *entry = (const struct sm90_task *)grid->held + i;
        const struct problem *problem = &problems[number_of(&entry->task)];
        require_room(grid, entry);
        require_factor(map_of(grid, i, MAP_A), &entry->a_boxes, problem, problem->a, seed);
        require_factor(map_of(grid, i, MAP_B), &entry->b_boxes, problem,
                       matrix_transposed(&problem->b), seed);
        if (entry->store_rows && task_splits(problem) == 1) {
            require_output(map_of(grid, i, MAP_D), entry, &problem->d, seed);
            stored++;
        }
    }
    return stored;
}

/* Every round uses the same addresses, so a remembered map that is stale would show. */
START_TEST(maps_reach_each_element_and_nothing_else)
{
    static struct problem problems[128];
    unsigned seed = 2;
    int stored = 0;
    open_kernels(90, false);
    for (int round = 0; round < 3000; round++) {
        const int count = round % 10 ? 1 : draw(&seed, 7);
        for (int i = 0; i < count; i++)
            problems[i] = any_placed(&seed, 11, i);
        kernels_force_variant(kernels, round % 2 ? rand_r(&seed) % kernels_variant_count() : -1);
        const int first = mock.grid_count;
        multiply(problems, (size_t)count);
        for (int i = first; i < mock.grid_count; i++)
            if (mock.grids[i].kernel == MOCK_SM90)
                stored += require_entries(&mock.grids[i], problems, &seed);
    }
    ck_assert_int_gt(stored, 50);
    close_kernels();
}
END_TEST

START_TEST(one_map_reaches_listed_weights_wherever_they_lie)
{
    static const int64_t offsets[] = {0, -4096, INT64_C(1) << 34, 8};
    open_kernels(90, false);
    struct problem problem = placed(ragged(dense(ELEMENT_BF16, 40, 24, 56), RAGGED_M, 4), 0);
    problem.b_offsets = offsets;
    multiply(&problem, 1);
    ck_assert_str_eq(mock_order(), "usH");
    const struct task *task = mock_task(&mock.grids[2], 0);
    for (int group = 0; group < 4; group++) {
        const int64_t grains = task->b_offsets[group] * 2 / SM90_ALIGN_BYTES;
        const uint64_t found =
            mock_map_address(map_of(&mock.grids[2], 0, MAP_B), 23, 55,
                             grains % (1 << SM90_OFFSET_LOW_BITS), grains >> SM90_OFFSET_LOW_BITS);
        ck_assert_uint_eq(found, address_of(&problem.b, 0, 55, 23) + (uint64_t)offsets[group] * 2);
    }
    close_kernels();
}
END_TEST

START_TEST(lists_that_recur_encode_no_map_again)
{
    static struct problem lists[3][256];
    open_kernels(90, false);
    for (int i = 0; i < 3 * 256; i++)
        lists[i / 256][i % 256] = placed(dense(ELEMENT_BF16, 1 + i % 64, 256, 64 + i), i);
    int encodings = 0;
    for (int call = 0; call < 9; call++) {
        multiply(lists[call % 3], 256);
        encodings = call < 3 ? mock.encodings : encodings;
    }
    ck_assert_int_ge(encodings, 1536);
    ck_assert_int_eq(mock.encodings, encodings);
    close_kernels();
}
END_TEST

START_TEST(absent_factors_get_no_map)
{
    open_kernels(90, false);
    struct problem problem = placed(dense(ELEMENT_BF16, 8, 8, 8), 0);
    problem_drop_term(&problem);
    multiply(&problem, 1);
    ck_assert_int_eq(mock_task(&mock.grids[0], 0)->k, 0);
    ck_assert_int_eq(mock.encodings, 0);
    close_kernels();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tensor_maps");
    TCase *cases = tcase_create("tensor_maps");
    tcase_set_timeout(cases, 120);
    tcase_add_test(cases, maps_reach_each_element_and_nothing_else);
    tcase_add_test(cases, one_map_reaches_listed_weights_wherever_they_lie);
    tcase_add_test(cases, lists_that_recur_encode_no_map_again);
    tcase_add_test(cases, absent_factors_get_no_map);
    suite_add_tcase(suite, cases);
    return suite;
}
