#include <stdlib.h>
#include <string.h>

#include "daemon/core/memory/pool.h"
#include "tests/support/main.h"

enum {
    CHUNK_BYTES = 1 << 16,
    SLOTS = 40
};

static char memory[2][CHUNK_BYTES];

static void release(struct pool *pool, struct block **slot, char mark)
{
    for (uint64_t i = 0; i < (*slot)->size_bytes; i++)
        require((*slot)->data[i] == mark, "two blocks overlap");
    pool_give(pool, *slot);
    *slot = NULL;
}

static void free_chunks(struct list *removed)
{
    list_for_each(struct chunk, chunk, removed, link) {
        free(list_first(&chunk->blocks, struct block, in_chunk));
        free(chunk);
    }
}

START_TEST(blocks_never_overlap_and_merge_again)
{
    struct pool pool;
    struct block *slots[SLOTS] = {0};
    unsigned seed = 1;
    pool_init(&pool);
    ck_assert(pool_add(&pool, memory[0], CHUNK_BYTES) && pool_add(&pool, memory[1], CHUNK_BYTES));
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
    ck_assert_ptr_null(pool_take(&pool, CHUNK_BYTES + 1));
    struct block *whole = pool_take(&pool, CHUNK_BYTES);
    ck_assert_ptr_nonnull(whole);

    struct list removed;
    list_init(&removed);
    pool_remove_unused(&pool, 0, &removed);
    ck_assert_uint_eq(pool.size_bytes, CHUNK_BYTES);
    pool_give(&pool, whole);
    pool_remove_unused(&pool, 0, &removed);
    free_chunks(&removed);
    pool_fini(&pool);
}
END_TEST

/* The pool never touches the memory, so there need be none. Most holes lose their links for a
 * while, and a search through them would crash. */
START_TEST(taking_a_block_does_not_walk_the_holes)
{
    enum {
        HOLES = 30000,
        SPARED = 16
    };
    static struct block *blocks[HOLES][2];
    static struct block saved[HOLES];
    struct pool pool;
    struct list removed;
    pool_init(&pool);
    list_init(&removed);
    ck_assert(pool_add(&pool, memory, UINT64_C(1) << 32));
    for (int i = 0; i < HOLES * 2; i++)
        blocks[i / 2][i % 2] = pool_take(&pool, 8192);
    for (int i = 0; i < HOLES; i++)
        pool_give(&pool, blocks[i][0]);
    for (int i = SPARED; i < HOLES - SPARED; i++) {
        saved[i] = *blocks[i][0];
        blocks[i][0]->in_bin = blocks[i][0]->in_chunk = (struct list){0};
    }
    for (uint64_t size_bytes = 256; size_bytes < 65536; size_bytes += 256) {
        struct block *block = pool_take(&pool, size_bytes);
        require(block && block->size_bytes == size_bytes, "no block of %lu", size_bytes);
        pool_give(&pool, block);
    }
    for (int i = SPARED; i < HOLES - SPARED; i++)
        *blocks[i][0] = saved[i];
    for (int i = 0; i < HOLES; i++)
        pool_give(&pool, blocks[i][1]);
    pool_remove_unused(&pool, 0, &removed);
    free_chunks(&removed);
    pool_fini(&pool);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pool");
    TCase *cases = tcase_create("pool");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, blocks_never_overlap_and_merge_again);
    tcase_add_test(cases, taking_a_block_does_not_walk_the_holes);
    suite_add_tcase(suite, cases);
    return suite;
}
