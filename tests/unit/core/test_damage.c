#include <stdlib.h>

#include "daemon/core/memory/damage.h"
#include "tests/support/main.h"

enum {
    SIDE = 48
};

static char tensor[SIDE][SIDE];
static struct damage damage;

static struct patch block(int row, int col, int rows, int cols)
{
    const struct matrix view = {&tensor[row][col], ELEMENT_INT8, 1, rows, cols, 0, SIDE, 1};
    const int first = row * SIDE + col;
    return (struct patch){view, {first, first + matrix_extent(&view).end}};
}

static void spoil(struct patch write)
{
    damage_add(&damage, &write);
}

/* True when that left no damage. */
static bool mend(struct patch write)
{
    damage_mend(&damage, &write);
    return damage_is_empty(&damage);
}

START_TEST(failed_writes_are_mended_by_trying_them_again)
{
    for (int col = 0; col < DAMAGE_PATCHES; col++)
        spoil(block(0, col, SIDE, 1));
    for (int col = 1; col < DAMAGE_PATCHES; col++)
        ck_assert(!mend(block(0, col, SIDE, 1)));
    ck_assert(mend(block(0, 0, SIDE, 1)));
}
END_TEST

START_TEST(a_failed_write_may_be_mended_from_the_middle)
{
    spoil(block(0, 0, 3, SIDE));
    ck_assert(!mend(block(1, 0, 1, SIDE)));
    ck_assert(!mend(block(0, 0, 1, SIDE)));
    ck_assert(mend(block(2, 0, 1, SIDE)));
}
END_TEST

START_TEST(failing_again_undoes_what_was_mended)
{
    spoil(block(0, 0, 2, SIDE));
    ck_assert(!mend(block(0, 0, 1, SIDE)));
    spoil(block(0, 0, 2, SIDE));
    ck_assert(!mend(block(1, 0, 1, SIDE)));
    ck_assert(mend(block(0, 0, 1, SIDE)));
}
END_TEST

START_TEST(failures_past_the_limit_are_kept_as_one_range)
{
    for (int row = 0; row < SIDE; row++)
        spoil(block(row, 0, 1, SIDE));
    for (int row = 0; row < SIDE; row++)
        ck_assert(mend(block(row, 0, 1, SIDE)) == (row == SIDE - 1));
}
END_TEST

START_TEST(damage_is_never_lost)
{
    enum {
        CELLS = 3,
        CELL = SIDE / CELLS
    };
    unsigned seed = 1, clean_rounds = 0, spoilt = 0; /* A bit for each cell. */
    for (int round = 0; round < 100000; round++) {
        const int row = rand_r(&seed) % CELLS, rows = rand_r(&seed) % (CELLS - row + 1);
        const int col = rand_r(&seed) % 2 ? 0 : rand_r(&seed) % CELLS;
        const int cols = rand_r(&seed) % 2 ? CELLS - col : 1;
        const struct patch write = block(row * CELL, col * CELL, rows * CELL, cols * CELL);
        unsigned cells = 0;
        for (int i = row; i < row + rows; i++)
            cells |= ((1U << cols) - 1) << (i * CELLS + col);
        if (rand_r(&seed) % 4 == 0) {
            spoil(write);
            spoilt |= cells;
        } else {
            mend(write);
            spoilt &= ~cells;
        }
        require(!spoilt || !damage_is_empty(&damage), "round %d", round);
        clean_rounds += damage_is_empty(&damage);
    }
    ck_assert_uint_gt(clean_rounds, 1000);
}
END_TEST

static void tear_down(void)
{
    damage_fini(&damage);
    damage = (struct damage){0};
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("damage");
    TCase *cases = tcase_create("damage");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, NULL, tear_down);
    tcase_add_test(cases, failed_writes_are_mended_by_trying_them_again);
    tcase_add_test(cases, a_failed_write_may_be_mended_from_the_middle);
    tcase_add_test(cases, failing_again_undoes_what_was_mended);
    tcase_add_test(cases, failures_past_the_limit_are_kept_as_one_range);
    tcase_add_test(cases, damage_is_never_lost);
    suite_add_tcase(suite, cases);
    return suite;
}
