#include "kernels/common/tile.h"
#include "tests/support/main.h"
#include "tests/unit/kernels/shapes.h"

enum {
    ROUNDS = 300,
    MOST_GROUPS = 16
};

static struct task tiled_at_random(const struct problem *problem, unsigned *seed)
{
    struct task task;
    task_init(&task, problem);
    task_tile(&task, TILE_ROW_STEP * draw(seed, 4), 16 * draw(seed, 4), 16 * draw(seed, 6));
    return task;
}

/* Requires that the tiles write each element of each group of D once, and calls `check` on each. */
static void require_cover(const struct task *task, int32_t groups,
                          void (*check)(const struct task *, const struct tile *))
{
    const size_t size = (size_t)groups * (size_t)task->m * (size_t)task->n;
    uint8_t *written = calloc(size, 1);
    ck_assert_ptr_nonnull(written);
    size_t total = 0;
    bool ended = false;
    for (int32_t index = 0; index < tile_count(task); index++) {
        struct tile tile;
        if (!tile_locate(task, index, &tile)) {
            ended = true;
            continue;
        }
        require(!ended, "tile %d follows an unused one", index);
        require(tile.rows > 0 && tile.rows <= task->tile_rows && tile.row + tile.rows <= task->m &&
                    tile.cols > 0 && tile.cols <= task->tile_cols &&
                    tile.col + tile.cols <= task->n,
                "tile %d is %dx%d at %d, %d", index, tile.rows, tile.cols, tile.row, tile.col);
        check(task, &tile);
        const size_t top =
            (size_t)(groups > 1 ? tile.group : 0) * (size_t)task->m + (size_t)tile.row;
        for (size_t row = top; row < top + (size_t)tile.rows; row++)
            for (int32_t col = tile.col; col < tile.col + tile.cols; col++, total++)
                require(written[row * (size_t)task->n + (size_t)col]++ == 0, "tile %d overlaps",
                        index);
    }
    free(written);
    ck_assert_uint_eq(total, size);
}

static void check_split(const struct task *task, const struct tile *tile)
{
    const int32_t end =
        tile->group == task->groups - 1 ? task->k : (tile->group + 1) * task->split_depth;
    require(tile->k_start == tile->group * task->split_depth && tile->depth > 0 &&
                tile->k_start + tile->depth == end,
            "split %d sums %d from %d", tile->group, tile->depth, tile->k_start);
    require(tile->lone == (tile->rows == task->m), "a tile of %d rows is wrongly lone", tile->rows);
}

START_TEST(dense_tiles_cover_each_split_once)
{
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        const int32_t m = draw(&seed, 10), n = draw(&seed, 9);
        struct problem problem = dense(ELEMENT_BF16, m, n, draw(&seed, 10));
        problem.summation = round % 2 ? 0 : 256;
        struct task task = tiled_at_random(&problem, &seed), reduction;
        if (task_splits(&problem) > 1)
            task_split(&task, &problem, problem.d.data, &reduction);
        require_cover(&task, task_splits(&problem), check_split);
    }
}
END_TEST

static void check_rows(const struct task *task, const struct tile *tile)
{
    const struct stretch *own = &task->stretches[tile->blank ? task->groups : tile->group];
    require(tile->row >= own->start && tile->row + tile->rows <= own->start + own->size,
            "rows from %d are not all of group %d", tile->row, own->group);
    require(tile->depth == (tile->blank ? 0 : task->k), "a depth of %d", tile->depth);
}

START_TEST(ragged_m_tiles_keep_to_their_group)
{
    unsigned seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        struct stretch stretches[MOST_GROUPS + 1];
        const int32_t groups = draw(&seed, 4);
        int32_t m = 0;
        for (int32_t group = 0; group <= groups; group++) {
            const int32_t size = draw(&seed, 9) - (group != round % groups);
            stretches[group] = (struct stretch){group, m, size, 0};
            m += size;
        }
        const struct problem problem =
            ragged(dense(ELEMENT_BF16, m, draw(&seed, 9), 64), RAGGED_M, groups);
        struct task task = tiled_at_random(&problem, &seed);
        for (int32_t group = 0, strips = 0; group <= groups; group++) {
            strips += tile_cover(stretches[group].size, task.tile_rows);
            stretches[group].strips_end = strips;
        }
        task.stretches = stretches;
        require_cover(&task, 1, check_rows);
    }
}
END_TEST

static void check_depth(const struct task *task, const struct tile *tile)
{
    static const int32_t starts[] = {0, 3, 3}, sizes[] = {3, 0, 70};
    require(tile->k_start == starts[tile->group] &&
                tile->depth == (task->a.data ? sizes[tile->group] : 0),
            "group %d sums %d from %d", tile->group, tile->depth, tile->k_start);
}

START_TEST(ragged_k_tiles_cover_empty_groups_too)
{
    static const struct stretch stretches[] = {{2, 3, 70, 0}, {0, 0, 3, 0}, {1, 3, 0, 0}};
    unsigned seed = 3;
    struct problem problem = ragged(dense(ELEMENT_F16, 300, 200, 80), RAGGED_K, 3);
    if (_i == 1)
        problem.a.data = problem.b.data = NULL;
    struct task task = tiled_at_random(&problem, &seed);
    task.stretches = stretches;
    require_cover(&task, 3, check_depth);
}
END_TEST

START_TEST(strips_are_of_nearly_one_height)
{
    const struct task task = {.tile_rows = 256, .band_strips = 8};
    ck_assert_int_eq(tile_strips(&task, 257).height, 144);
    ck_assert_int_eq(tile_strips(&task, 9 * 256).in_band, 5);
}
END_TEST

START_TEST(a_wave_of_tiles_shares_its_operands)
{
    const struct problem problem = dense(ELEMENT_BF16, 8192, 8192, 64);
    struct task task;
    task_init(&task, &problem);
    task_tile(&task, 256, 256, 2048);
    for (int32_t first = 0; first < tile_count(&task); first += 64) {
        uint32_t strips = 0, columns = 0;
        for (int32_t index = first; index < first + 64; index++) {
            struct tile tile;
            require(tile_locate(&task, index, &tile), "no tile %d", index);
            strips |= UINT32_C(1) << tile.row / 256;
            columns |= UINT32_C(1) << tile.col / 256;
        }
        ck_assert_int_eq(__builtin_popcount(strips) + __builtin_popcount(columns), 16);
    }
}
END_TEST

START_TEST(the_last_tile_of_the_longest_side_does_not_wrap)
{
    const struct problem problem = dense(ELEMENT_INT8, _i ? 1 : INT32_MAX, _i ? INT32_MAX : 1, 1);
    struct task task;
    struct tile tile;
    task_init(&task, &problem);
    task_tile(&task, 256, 256, 2048);
    ck_assert(tile_locate(&task, (int32_t)tile_count(&task) - 1, &tile));
    ck_assert_int_eq(tile.row + tile.rows, task.m);
    ck_assert_int_eq(tile.col + tile.cols, task.n);
}
END_TEST

START_TEST(a_tile_number_finds_its_task)
{
    const struct task tasks[] = {{.first_tile = 0}, {.first_tile = 1}, {.first_tile = 5}};
    const struct task_table table = {tasks, 3, 7};
    static const int32_t owners[] = {0, 1, 1, 1, 1, 2, 2};
    for (int32_t number = 0; number < table.tile_count; number++)
        ck_assert_int_eq(tile_task(&table, 0, number), owners[number]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tile order");
    TCase *cases = tcase_create("tile order");
    tcase_set_timeout(cases, 120);
    tcase_add_test(cases, dense_tiles_cover_each_split_once);
    tcase_add_test(cases, ragged_m_tiles_keep_to_their_group);
    tcase_add_loop_test(cases, ragged_k_tiles_cover_empty_groups_too, 0, 2);
    tcase_add_test(cases, strips_are_of_nearly_one_height);
    tcase_add_test(cases, a_wave_of_tiles_shares_its_operands);
    tcase_add_loop_test(cases, the_last_tile_of_the_longest_side_does_not_wrap, 0, 2);
    tcase_add_test(cases, a_tile_number_finds_its_task);
    suite_add_tcase(suite, cases);
    return suite;
}
