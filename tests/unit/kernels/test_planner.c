#include "kernels/common/tile.h"
#include "kernels/sm90/planner/tiling.h"
#include "tests/support/cluster_shapes.h"
#include "tests/support/main.h"
#include "tests/unit/kernels/shapes.h"

static const enum element types[] = {ELEMENT_BF16, ELEMENT_E4M3, ELEMENT_INT8, ELEMENT_F32,
                                     ELEMENT_F64};

static struct problem any_problem(unsigned *seed, int bits)
{
    const enum element type = types[(size_t)rand_r(seed) % (sizeof types / sizeof *types)];
    const int32_t m = draw(seed, bits), n = draw(seed, bits);
    return dense(type, m, n, draw(seed, bits + 3));
}

static void require_layout(struct problem problem, enum operand operand, bool rows, bool columns)
{
    const struct layout_rule rule = planner_layout(&h100, &problem, operand);
    ck_assert_int_eq(rule.row_major, rows);
    ck_assert_int_eq(rule.column_major, columns);
    ck_assert_int_eq(rule.align_bytes, 16);
}

START_TEST(only_16_bit_operands_may_lie_either_way)
{
    require_layout(dense(ELEMENT_F16, 8, 8, 8), OPERAND_A, true, true);
    require_layout(dense(ELEMENT_BF16, 8, 8, 8), OPERAND_B, true, true);
    require_layout(dense(ELEMENT_E5M2, 8, 8, 8), OPERAND_A, true, false);
    require_layout(dense(ELEMENT_INT8, 8, 8, 8), OPERAND_B, false, true);
}
END_TEST

START_TEST(a_ragged_dimension_is_contiguous_only_where_wgmma_needs_it)
{
    const struct problem problem = dense(ELEMENT_BF16, 8, 8, 8);
    require_layout(ragged(problem, RAGGED_M, 2), OPERAND_A, true, false);
    require_layout(ragged(problem, RAGGED_M, 2), OPERAND_B, true, true);
    require_layout(ragged(problem, RAGGED_K, 2), OPERAND_A, false, true);
    require_layout(ragged(problem, RAGGED_K, 2), OPERAND_B, true, false);
    require_layout(ragged(dense(ELEMENT_E4M3, 8, 8, 8), RAGGED_K, 2), OPERAND_A, true, false);
    require_layout(ragged(dense(ELEMENT_INT8, 8, 8, 8), RAGGED_K, 2), OPERAND_B, false, true);
}
END_TEST

START_TEST(short_problems_on_one_weight_sum_alike)
{
    unsigned seed = 1;
    int split = 0;
    for (int round = 0; round < 5000; round++) {
        struct problem one = any_problem(&seed, 17), other = one;
        one.a.rows = one.d.rows = 1;
        other.a.rows = other.d.rows = 1 + rand_r(&seed) % 128;
        require(planner_summation(&h100, &one) == planner_summation(&h100, &other) &&
                    planner_slice(&h100, &one).depth == planner_slice(&h100, &other).depth,
                "round %d differs", round);
        split += planner_summation(&h100, &one) != 0;
    }
    ck_assert_int_gt(split, 0);
}
END_TEST

START_TEST(k_is_split_only_to_fill_the_gpu)
{
    struct problem deep = dense(ELEMENT_BF16, 256, 256, 65536);
    const struct problem square = dense(ELEMENT_BF16, 4096, 4096, 4096);
    const struct problem layer = ragged(deep, RAGGED_M, 2);
    deep.summation = planner_summation(&h100, &deep);
    ck_assert_int_ge(task_splits(&deep), 8);
    ck_assert_uint_eq(planner_summation(&h100, &square), 0);
    ck_assert_uint_eq(planner_summation(&h100, &layer), 0);
}
END_TEST

START_TEST(the_split_ignores_strides_the_card_and_earlier_questions)
{
    enum {
        ROUNDS = 3000
    };
    const struct gpu_model other_card = {h100.multiprocessors, h100.quads - 2, h100.families};
    static struct problem problems[ROUNDS];
    static uint32_t depths[ROUNDS];
    unsigned seed = 4;
    int split = 0;
    for (int round = 0; round < ROUNDS; round++) {
        problems[round] = any_problem(&seed, 14);
        depths[round] = planner_summation(&h100, &problems[round]);
        split += depths[round] != 0;
    }
    for (int round = ROUNDS; round-- > 0;) {
        problems[round].a.row_stride += 8;
        require(planner_summation(&other_card, &problems[round]) == depths[round],
                "round %d differs", round);
    }
    ck_assert_int_gt(split, 100);
}
END_TEST

START_TEST(any_summation_gives_a_bounded_number_of_splits)
{
    struct problem problem = dense(ELEMENT_INT8, 1, 1, INT32_MAX);
    problem.summation = 1;
    ck_assert_int_eq(task_splits(&problem), MAX_SPLITS);
    problem.summation = INT32_MAX - 1;
    ck_assert_int_eq(task_splits(&problem), 1);
    ck_assert_uint_eq(task_split_bytes(&problem), 0);
}
END_TEST

START_TEST(a_split_leaves_the_epilogue_to_the_reduction)
{
    static char scratch[1];
    struct problem problem = dense(ELEMENT_BF16, 3, 5, 300);
    problem.bias = somewhere(ELEMENT_F32, 1, 5);
    problem.alpha = 2;
    problem.summation = 128;
    struct task task, reduction;
    task_init(&task, &problem);
    task_split(&task, &problem, scratch, &reduction);
    ck_assert(task.groups == 3 && task.d.data == scratch && task.d_type == ELEMENT_F32);
    ck_assert(task.alpha == 1 && !task.bias.data);
    ck_assert(reduction.alpha == 2 && reduction.bias.data && reduction.d.data == problem.d.data);
    ck_assert(reduction.a.data == scratch && reduction.a.group_stride == task.d.group_stride);
    ck_assert_uint_ge(task_split_bytes(&problem), 3 * sizeof(float) * (size_t)task.d.group_stride);
}
END_TEST

static bool is_cut_well(int64_t piece, int64_t whole)
{
    return piece == whole || (piece > 0 && piece < whole && piece % 128 == 0);
}

START_TEST(slices_are_aligned_and_short)
{
    unsigned seed = 2;
    for (int round = 0; round < 5000; round++) {
        const struct problem whole = any_problem(&seed, 20);
        const struct slice_shape slice = planner_slice(&h100, &whole);
        require(is_cut_well(slice.rows, whole.d.rows) && is_cut_well(slice.cols, whole.d.cols) &&
                    is_cut_well(slice.depth, whole.a.cols),
                "round %d is cut badly", round);
        const struct problem piece = dense(whole.a.type, slice.rows, slice.cols, slice.depth);
        require(planner_cost_ns(&h100, &piece) < 1000000, "round %d has a slice of %llu ns", round,
                (unsigned long long)planner_cost_ns(&h100, &piece));
    }
}
END_TEST

START_TEST(a_large_cube_is_sliced_into_whole_waves)
{
    const struct problem cube = dense(ELEMENT_BF16, 8192, 8192, 8192);
    const struct slice_shape slice = planner_slice(&h100, &cube);
    ck_assert_int_eq(slice.rows * slice.cols, INT64_C(128) * 256 * 256);
    ck_assert_int_eq(slice.depth, 8192);
}
END_TEST

START_TEST(a_real_layer_is_cut_without_its_sizes)
{
    const struct problem layer = ragged(dense(ELEMENT_BF16, 8192, 28672, 8192), _i, 8);
    const struct slice_shape slice = planner_slice(&h100, &layer);
    ck_assert(!slice.by_groups);
    ck_assert_int_eq(slice.depth, 8192);
    ck_assert_int_lt(slice.cols, 28672);
    ck_assert_int_eq(slice.rows == 8192, _i == RAGGED_M);
}
END_TEST

START_TEST(no_slice_of_a_ragged_product_is_long)
{
    unsigned seed = 4;
    int by_groups = 0;
    for (int round = 0; round < 5000; round++) {
        const struct problem whole = ragged(any_problem(&seed, 22), _i, draw(&seed, 13));
        const struct slice_shape slice = planner_slice(&h100, &whole);
        struct problem piece = dense(whole.a.type, slice.rows, slice.cols, slice.depth);
        piece.tf32 = whole.tf32;
        if (!slice.by_groups) {
            require(_i == RAGGED_M ? slice.rows == whole.d.rows : slice.depth == whole.a.cols,
                    "round %d is cut where its groups lie", round);
            piece = ragged(piece, _i, whole.sizes.cols);
        }
        require(planner_cost_ns(&h100, &piece) < 1000000 &&
                    slice.depth_ns * (float)slice.depth < 1000000,
                "round %d has a long slice", round);
        by_groups += slice.by_groups;
    }
    ck_assert_int_gt(by_groups, 100);
}
END_TEST

START_TEST(cost_follows_flops_or_bytes_whichever_is_slower)
{
    const struct problem cube = dense(ELEMENT_BF16, 4096, 4096, 4096);
    const struct problem row = dense(ELEMENT_BF16, 1, 4096, 4096);
    const struct problem huge = dense(ELEMENT_F64, INT32_MAX, INT32_MAX, INT32_MAX);
    ck_assert_double_eq_tol((double)planner_cost_ns(&h100, &cube), 180000, 20000);
    ck_assert_double_eq_tol((double)planner_cost_ns(&h100, &row), 10000, 3000);
    ck_assert_uint_gt(planner_cost_ns(&h100, &huge), UINT64_C(1) << 50);
}
END_TEST

static struct task tiled(const struct problem *problem, struct sm90_tiling *tiling)
{
    struct task task;
    task_init(&task, problem);
    *tiling = sm90_choose(&h100, &task, 1);
    sm90_tile(*tiling, &task);
    return task;
}

START_TEST(the_chosen_tile_fits_the_kernel)
{
    unsigned seed = 3;
    for (int round = 0; round < 5000; round++) {
        const int32_t m = draw(&seed, 16), n = draw(&seed, 16);
        struct problem problem = dense(ELEMENT_BF16, m, n, draw(&seed, 16));
        problem = ragged(problem, round % RAGGED_COUNT, draw(&seed, 8));
        struct sm90_tiling tiling;
        const struct task task = tiled(&problem, &tiling);
        require(tiling.shape >= 0 && tiling.shape < SM90_SHAPE_COUNT && task.tile_rows > 0 &&
                    task.tile_rows % TILE_ROW_STEP == 0 &&
                    task.tile_rows <= SM90_MAX_ROWS << sm90_shapes[tiling.shape].down,
                "round %d has shape %d and %d rows", round, tiling.shape, task.tile_rows);
    }
}
END_TEST

START_TEST(small_problems_spread_and_large_ones_share)
{
    const struct problem small = dense(ELEMENT_BF16, 512, 512, 2048);
    const struct problem large = dense(ELEMENT_BF16, 8192, 8192, 8192);
    struct sm90_tiling tiling;
    struct task task = tiled(&small, &tiling);
    ck_assert_int_ge(tile_count(&task), 64); /* The largest tiles would make 8. */
    task = tiled(&large, &tiling);
    ck_assert_int_ge((int64_t)task.tile_rows * task.tile_cols, INT64_C(240) * 256);
}
END_TEST

static bool is_slim(enum arithmetic arithmetic, struct problem problem)
{
    struct task task;
    task_init(&task, &problem);
    task.arithmetic = (uint8_t)arithmetic;
    const struct sm90_tiling tiling = sm90_choose(&h100, &task, 1);
    ck_assert_int_le(tiling.max_rows, sm90_most_rows(arithmetic, tiling.shape));
    return tiling.shape == SM90_SLIM;
}

START_TEST(few_rows_by_a_quantised_weight_get_slim_blocks)
{
    const struct problem few = dense(ELEMENT_BF16, 32, 4096, 4096);
    const struct problem many = dense(ELEMENT_BF16, 512, 4096, 4096);
    ck_assert(is_slim(ARITHMETIC_CODED_BF16, few));
    ck_assert(is_slim(ARITHMETIC_GATED_CODED_BF16, ragged(many, RAGGED_M, 32)));
    ck_assert(!is_slim(ARITHMETIC_GATED_CODED_BF16, ragged(many, RAGGED_M, 8)));
    ck_assert(!is_slim(ARITHMETIC_CODED_BF16, many));
    ck_assert(!is_slim(ARITHMETIC_BF16, few));
}
END_TEST

/* Or the GPU suite would miss a kernel. */
START_TEST(each_cluster_shape_gets_its_cluster)
{
    ck_assert_uint_eq(sizeof cluster_shapes / sizeof *cluster_shapes, SM90_SLIM);
    const struct cluster_shape *shape = &cluster_shapes[_i];
    for (int64_t size = 1; size <= 4; size *= 2) {
        const enum element type = size == 1 ? ELEMENT_INT8 : size == 2 ? ELEMENT_BF16 : ELEMENT_F32;
        struct problem problem = dense(type, shape->m, shape->n, shape->k_bytes / size);
        problem.tf32 = size == 4;
        for (enum operand operand = OPERAND_A; operand <= OPERAND_B; operand++) {
            const struct layout_rule rule = planner_layout(&h100, &problem, operand);
            problem.operands[operand] = layout_repack(&rule, &problem.operands[operand]);
            problem.operands[operand].data = problem.d.data;
        }
        struct sm90_tiling tiling;
        tiled(&problem, &tiling);
        ck_assert_uint_eq(planner_summation(&h100, &problem), 0);
        ck_assert_int_eq(tiling.shape == _i,
                         size == 2 || sm90_shapes[_i].block_cols != SM90_WIDE_COLS);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("planner");
    TCase *cases = tcase_create("planner");
    tcase_set_timeout(cases, 120);
    tcase_add_test(cases, only_16_bit_operands_may_lie_either_way);
    tcase_add_test(cases, a_ragged_dimension_is_contiguous_only_where_wgmma_needs_it);
    tcase_add_test(cases, short_problems_on_one_weight_sum_alike);
    tcase_add_test(cases, k_is_split_only_to_fill_the_gpu);
    tcase_add_test(cases, the_split_ignores_strides_the_card_and_earlier_questions);
    tcase_add_test(cases, any_summation_gives_a_bounded_number_of_splits);
    tcase_add_test(cases, a_split_leaves_the_epilogue_to_the_reduction);
    tcase_add_test(cases, slices_are_aligned_and_short);
    tcase_add_test(cases, a_large_cube_is_sliced_into_whole_waves);
    tcase_add_loop_test(cases, a_real_layer_is_cut_without_its_sizes, RAGGED_M, RAGGED_COUNT);
    tcase_add_loop_test(cases, no_slice_of_a_ragged_product_is_long, RAGGED_M, RAGGED_COUNT);
    tcase_add_test(cases, cost_follows_flops_or_bytes_whichever_is_slower);
    tcase_add_test(cases, the_chosen_tile_fits_the_kernel);
    tcase_add_test(cases, small_problems_spread_and_large_ones_share);
    tcase_add_test(cases, few_rows_by_a_quantised_weight_get_slim_blocks);
    tcase_add_loop_test(cases, each_cluster_shape_gets_its_cluster, 0, SM90_SLIM);
    suite_add_tcase(suite, cases);
    return suite;
}
