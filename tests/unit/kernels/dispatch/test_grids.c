/* How lists become grids, in what order those start, and what their tables hold. Most loop tests
 * run with the sm90 kernels and then without. */
#include <string.h>

#include "kernels/common/dispatch/workspace.h"
#include "kernels/common/tile.h"
#include "tests/support/main.h"
#include "tests/unit/kernels/dispatch/lists.h"

static struct problem problems[2 * GRID_TASKS];

static void fill(struct problem like, int first, int count)
{
    for (int i = 0; i < count; i++)
        problems[i] = placed(like, first + i);
}

static void require_table(const struct mock_grid *grid, int *seen)
{
    int64_t tiles = 0;
    int32_t deepest = 0;
    for (int32_t i = 0; i < grid->count; i++)
        if (mock_task(grid, i)->split_depth > deepest)
            deepest = mock_task(grid, i)->split_depth;
    for (int32_t i = 0; i < grid->count; i++) {
        const struct task *task = mock_task(grid, i);
        const struct problem *problem = &problems[number_of(task)];
        require(grid->arithmetic == arithmetic_of(problem) && task->a.data == problem->a.data &&
                    task->m == problem->d.rows && task->n == problem->d.cols &&
                    task->k == problem->a.cols,
                "problem %d is misdescribed", number_of(task));
        require(task->first_tile == tiles, "task %d starts at tile %d", i, task->first_tile);
        require(i == 0 || task->split_depth <= mock_task(grid, i - 1)->split_depth + deepest / 64,
                "task %d is deeper than the one before", i);
        tiles += tile_count(task);
        seen[number_of(task)]++;
    }
    require(tiles == grid->tile_count, "the grid has %d tiles", grid->tile_count);
}

START_TEST(each_problem_is_in_one_table_with_the_deepest_first)
{
    unsigned seed = 1;
    for (int round = 0; round < 40; round++) {
        open_kernels(90, _i);
        int seen[2 * GRID_TASKS] = {0};
        const int count = draw(&seed, 10);
        for (int i = 0; i < count; i++)
            problems[i] = any_placed(&seed, 10, i);
        multiply(problems, (size_t)count);
        for (int i = 0; i < mock.grid_count; i++)
            if (is_product(&mock.grids[i]))
                require_table(&mock.grids[i], seen);
        for (int i = 0; i < count; i++)
            require(seen[i] == 1, "round %d ran problem %d %d times", round, i, seen[i]);
        close_kernels();
    }
}
END_TEST

START_TEST(a_list_takes_as_few_grids_and_uploads_as_it_can)
{
    static const struct {
        int count;
        const char *order;
    } lists[] = {{0, ""}, {16, "H"}, {17, "uH"}, {GRID_TASKS, "uH"}, {GRID_TASKS + 1, "uHH"}};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        open_kernels(90, false);
        fill(dense(ELEMENT_BF16, 16, 256, 256), 0, lists[i].count);
        multiply(problems, (size_t)lists[i].count);
        ck_assert_str_eq(mock_order(), lists[i].order);
        close_kernels();
    }
}
END_TEST

START_TEST(the_scan_comes_before_the_product_and_the_reduction_after)
{
    open_kernels(90, _i);
    fill(ragged(dense(ELEMENT_BF16, 64, 64, 64), RAGGED_M, 7), 0, 20);
    problems[20] = placed(dense(ELEMENT_BF16, 16, 64, 65536), 20);
    multiply(problems, 21);
    ck_assert_str_eq(mock_order(), _i ? "usPr" : "usHr");
    ck_assert_int_eq(mock.grids[1].count, 20);
    const struct scan_item *items = mock.grids[1].held;
    const struct task *split = mock_task(&mock.grids[2], 0);
    ck_assert_ptr_eq(mock_task(&mock.grids[3], 0)->a.data, split->d.data);
    ck_assert_ptr_eq(mock_task(&mock.grids[3], 0)->d.data, problems[20].d.data);
    for (int32_t i = 1; i <= 20; i++) {
        const struct task *task = mock_task(&mock.grids[2], i);
        const struct scan_item *item = &items[number_of(task)];
        ck_assert(item->sizes == problems[number_of(task)].sizes.data && item->length == 64);
        ck_assert(item->stretches == task->stretches && item->tile_rows == task->tile_rows);
        ck_assert(item == items || item->stretches >= item[-1].stretches + 7 + 1);
    }
    close_kernels();
}
END_TEST

/* Short lists use up the tables, and long ones the ring's bytes. */
START_TEST(a_table_lasts_until_its_grid_has_run)
{
    const int count = _i ? GRID_TASKS : 17, calls = 3 * TABLE_COUNT;
    open_kernels(90, false);
    for (int call = 0; call < calls; call++) {
        fill(dense(ELEMENT_BF16, 16, 64, 64), call * count, count);
        enqueue(problems, (size_t)count);
        require(call > 16 || mock.waits == 0, "call %d waited", call);
    }
    ck_assert_int_gt(mock.waits, 0);
    mock_advance(mock.grid_count);
    for (int call = 0; call < calls; call++)
        for (int i = 0; i < count; i++)
            require(number_of(mock_task(&mock.grids[2 * call + 1], i)) == call * count + i,
                    "call %d found another's task", call);
    close_kernels();
}
END_TEST

static void mark_reduced(const struct task *part, const struct problem *whole, uint8_t *marks)
{
    const int64_t first = ((char *)part->d.data - (char *)whole->d.data) / 2;
    const int64_t splits = tile_cover(part->k, part->split_depth);
    ck_assert_int_eq(part->split_depth, whole->summation);
    ck_assert_int_le(splits * part->a.group_stride * 4, GRID_SCRATCH_BYTES);
    for (int64_t row = 0; row < part->m; row++)
        for (int64_t col = 0; col < part->n; col++)
            marks[first + row * part->d.row_stride + col]++;
}

START_TEST(sums_that_pass_the_scratch_are_made_in_parts)
{
    enum {
        ROWS = 1500,
        COLS = 1100
    };
    static uint8_t marks[ROWS * COLS];
    memset(marks, 0, sizeof marks);
    open_kernels(90, _i);
    struct problem whole = placed(dense(ELEMENT_BF16, ROWS, COLS, 4096), 0);
    whole.summation = 128;
    multiply(&whole, 1);
    for (int i = 0; i < mock.grid_count; i++)
        if (mock.grids[i].kernel == MOCK_REDUCE)
            mark_reduced(mock_task(&mock.grids[i], 0), &whole, marks);
    for (size_t i = 0; i < sizeof marks; i++)
        require(marks[i] == 1, "element %zu is written %d times", i, marks[i]);
    close_kernels();
}
END_TEST

START_TEST(the_splits_of_one_grid_have_scratch_of_their_own)
{
    open_kernels(90, _i);
    fill(dense(ELEMENT_BF16, 128, 128, 65536), 0, 100);
    multiply(problems, 100);
    int reduced = 0;
    for (const struct mock_grid *grid = mock.grids; grid < mock.grids + mock.grid_count; grid++) {
        for (int32_t i = 0; grid->kernel == MOCK_REDUCE && i < grid->count; i++, reduced++) {
            const struct task *task = mock_task(grid, i);
            const char *end = (char *)task->a.data +
                              task->a.group_stride * tile_cover(task->k, task->split_depth) * 4;
            ck_assert(i + 1 == grid->count || end <= (char *)mock_task(grid, i + 1)->a.data);
            ck_assert_int_le(end - (char *)mock_task(grid, 0)->a.data, GRID_SCRATCH_BYTES);
        }
    }
    ck_assert_int_eq(reduced, 100);
    close_kernels();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("grids");
    TCase *cases = tcase_create("grids");
    tcase_set_timeout(cases, 120);
    tcase_add_loop_test(cases, each_problem_is_in_one_table_with_the_deepest_first, 0, 2);
    tcase_add_test(cases, a_list_takes_as_few_grids_and_uploads_as_it_can);
    tcase_add_loop_test(cases, the_scan_comes_before_the_product_and_the_reduction_after, 0, 2);
    tcase_add_loop_test(cases, a_table_lasts_until_its_grid_has_run, 0, 2);
    tcase_add_loop_test(cases, sums_that_pass_the_scratch_are_made_in_parts, 0, 2);
    tcase_add_loop_test(cases, the_splits_of_one_grid_have_scratch_of_their_own, 0, 2);
    suite_add_tcase(suite, cases);
    return suite;
}
