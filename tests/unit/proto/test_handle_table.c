#include "proto/base/handle_table.h"
#include "tests/support/main.h"

enum {
    ITEMS = 100
};

static void count_drop(void *item)
{
    ++*(int *)item;
}

START_TEST(a_handle_finds_its_item_until_it_is_removed)
{
    struct handle_table table = {0}, other = {0};
    int drops[ITEMS] = {0};
    uint64_t handles[ITEMS], serial = 0;
    ck_assert_ptr_null(handle_table_find(&table, 0));
    for (int i = 0; i < ITEMS; i++)
        handles[i] = handle_table_add(&table, &drops[i], ++serial);
    for (int i = 0; i < ITEMS; i += 2)
        ck_assert_ptr_eq(handle_table_remove(&table, handles[i]), &drops[i]);

    ck_assert_ptr_eq(handle_table_find(&table, handle_table_add(&table, drops, ++serial)), drops);
    ck_assert_ptr_null(handle_table_find(&table, handle_table_add(&other, drops, ++serial)));
    for (int i = 0; i < ITEMS; i++) {
        ck_assert_ptr_eq(handle_table_find(&table, handles[i]), i % 2 ? &drops[i] : NULL);
        ck_assert_ptr_null(handle_table_remove(&table, i));
    }
    handle_table_fini(&table, count_drop);
    for (int i = 0; i < ITEMS; i++)
        ck_assert_int_eq(drops[i], i % 2 || i == 0);
    handle_table_fini(&other, count_drop);
}
END_TEST

START_TEST(a_full_table_refuses_until_one_is_removed)
{
    struct handle_table table = {0};
    int drops = 0;
    uint64_t last = 0, serial = 0;
    while (serial < HANDLE_TABLE_SLOTS)
        last = handle_table_add(&table, &drops, ++serial);
    ck_assert_uint_eq(handle_table_add(&table, &drops, ++serial), 0);
    handle_table_remove(&table, last);
    ck_assert_uint_ne(handle_table_add(&table, &drops, ++serial), 0);
    handle_table_fini(&table, count_drop);
    ck_assert_int_eq(drops, HANDLE_TABLE_SLOTS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("handle table");
    TCase *cases = tcase_create("handle table");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, a_handle_finds_its_item_until_it_is_removed);
    tcase_add_test(cases, a_full_table_refuses_until_one_is_removed);
    suite_add_tcase(suite, cases);
    return suite;
}
