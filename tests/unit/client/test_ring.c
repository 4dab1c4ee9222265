/* The byte rings of the local channel. */
#include <string.h>

#include "proto/wire/ring.h"
#include "tests/support/main.h"

static struct ring_memory memory;
static struct ring writer, reader;
static unsigned char sent[RING_BYTES + 1], received[RING_BYTES + 1];

static void start_at(uint32_t position)
{
    memset(&memory, 0, sizeof memory);
    memory.written = memory.read = position;
    writer = reader = (struct ring){&memory, position};
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (unsigned char)(i % 251);
}

START_TEST(bytes_cross_the_end_of_the_memory_and_of_the_positions)
{
    start_at(UINT32_MAX - 99);
    ck_assert_int_eq(ring_write(&writer, sent, sizeof sent), RING_BYTES);
    ck_assert(!ring_is_readable(&reader));
    ring_commit_write(&writer);
    ck_assert(!ring_is_writable(&writer));
    ck_assert_int_eq(ring_read(&reader, received, sizeof received), RING_BYTES);
    ck_assert_mem_eq(received, sent, RING_BYTES);
    ck_assert_int_eq(ring_write(&writer, sent, 1), 0);
    ring_commit_read(&reader);
    ck_assert(ring_is_writable(&writer));
}
END_TEST

START_TEST(a_sleeper_gets_one_doorbell)
{
    start_at(0);
    ck_assert(ring_sleep_read(&reader));
    ring_write(&writer, sent, RING_BYTES - 1);
    ck_assert(ring_commit_write(&writer));
    ring_write(&writer, sent, 1);
    ck_assert(!ring_commit_write(&writer));

    ck_assert(ring_sleep_write(&writer));
    ring_read(&reader, received, 1);
    ck_assert(ring_commit_read(&reader));
    ck_assert(!ring_sleep_write(&writer));

    ck_assert(!ring_sleep_read(&reader));
    ring_wake_read(&reader);
    ck_assert(!ring_commit_write(&writer));
}
END_TEST

START_TEST(an_impossible_position_is_refused)
{
    start_at(0);
    memory.written = RING_BYTES + 1;
    memory.read = 1;
    ck_assert_int_eq(ring_read(&reader, received, sizeof received), -1);
    ck_assert_int_eq(ring_write(&writer, sent, sizeof sent), -1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ring");
    TCase *cases = tcase_create("ring");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, bytes_cross_the_end_of_the_memory_and_of_the_positions);
    tcase_add_test(cases, a_sleeper_gets_one_doorbell);
    tcase_add_test(cases, an_impossible_position_is_refused);
    suite_add_tcase(suite, cases);
    return suite;
}
