#include <stdlib.h>
#include <string.h>

#include "daemon/core/pool.h"
#include "tests/support/main.h"

enum {
    SEGMENT_BYTES = 1 << 16,
    SLOTS = 40
};

static char memory[2][SEGMENT_BYTES];

static void release(struct pool *pool, struct block **slot, char mark)
{
    for (uint64_t i = 0; i < (*slot)->size_bytes; i++)
        require((*slot)->data[i] == mark, "two blocks overlap");
    pool_give(pool, *slot);
    *slot = NULL;
}

START_TEST(blocks_never_overlap_and_merge_again)
{
    struct pool pool;
    struct block *slots[SLOTS] = {0};
    unsigned seed = 1;
    pool_init(&pool);
    ck_assert(pool_add(&pool, memory[0], SEGMENT_BYTES) &&
              pool_add(&pool, memory[1], SEGMENT_BYTES));
    for (int round = 0; round < 5000; round++) {
        const int slot = rand_r(&seed) % SLOTS;
        const uint64_t size_bytes = (uint64_t)rand_r(&seed) % 12000;
        if (slots[slot]) {
            release(&pool, &slots[slot], (char)slot);
        } else if ((slots[slot] = pool_take(&pool, size_bytes))) {
            require(slots[slot]->size_bytes >= size_bytes, "the block is too small");
            memset(slots[slot]->data, slot, slots[slot]->size_bytes);
        }
    }
    for (int slot = 0; slot < SLOTS; slot++)
        if (slots[slot])
            release(&pool, &slots[slot], (char)slot);
    ck_assert_uint_eq(pool.used_bytes, 0);
    ck_assert_ptr_null(pool_take(&pool, SEGMENT_BYTES + 1));
    struct block *whole = pool_take(&pool, SEGMENT_BYTES);
    ck_assert_ptr_nonnull(whole);

    struct list removed;
    list_init(&removed);
    pool_remove_unused(&pool, 0, &removed);
    ck_assert_uint_eq(pool.size_bytes, SEGMENT_BYTES);
    pool_give(&pool, whole);
    pool_remove_unused(&pool, 0, &removed);
    list_for_each(struct segment, segment, &removed, link)
        free(segment);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pool");
    TCase *cases = tcase_create("pool");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, blocks_never_overlap_and_merge_again);
    suite_add_tcase(suite, cases);
    return suite;
}
