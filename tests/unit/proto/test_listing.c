#include <string.h>

#include "proto/problem/listing.h"
#include "tests/support/main.h"

static struct error error;

/* 16 bytes of data, and their listing. */
static struct checkpoint sample(const char *second_name, size_t listing_bytes)
{
    char listing[3 * LISTING_ENTRY_BYTES] = "";
    char *end = listing_write(listing, "z", &(struct shape){ELEMENT_F16, 2, {2, 3}});
    end = listing_write(end, second_name, &(struct shape){ELEMENT_F32, 0, {0}});
    struct checkpoint content = {.size_bytes = 16, .listed_count = 2};
    content.listing_bytes = listing_bytes ? listing_bytes : (size_t)(end - listing);
    require(!checkpoint_map(&content, &error), "%s", error.message);
    memcpy(content.data + 16, listing, content.listing_bytes);
    return content;
}

static void assert_refused(struct checkpoint content, const char *text)
{
    ck_assert_int_eq(listing_read(&content, (char *)content.data + content.size_bytes, &error),
                     STATUS_INVALID);
    ck_assert_msg(strstr(error.message, text), "%s", error.message);
    checkpoint_fini(&content);
}

START_TEST(arrays_are_sorted_and_keep_their_bytes)
{
    struct checkpoint content = sample("", 0);
    ck_assert_int_eq(listing_read(&content, (char *)content.data + content.size_bytes, &error),
                     STATUS_OK);
    ck_assert(content.count == 2 && content.arrays[0].offset_bytes == 12);
    ck_assert_str_eq(content.arrays[1].name, "z");
    ck_assert_int_eq(content.arrays[1].shape.sides[1], 3);
    checkpoint_fini(&content);
}

START_TEST(a_listing_that_does_not_match_is_refused)
{
    const size_t whole_bytes = listing_entry_bytes("z", 2) + listing_entry_bytes("", 0);
    for (size_t size_bytes = 1; size_bytes < whole_bytes; size_bytes++)
        assert_refused(sample("", size_bytes), "cut short");
    assert_refused(sample("", whole_bytes + 1), "goes on after its 2 entries");
    assert_refused(sample("z", 0), "two tensors are named 'z'");

    struct checkpoint content = sample("", 0);
    content.data[16 + 2 + 8] = LIMIT_RANK + 1;
    assert_refused(content, "entry 0");
    content = sample("", 0);
    content.data[16 + 2 + 16] = 3;
    assert_refused(content, "have 22 bytes, but 16");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("listing");
    TCase *cases = tcase_create("listing");
    tcase_add_test(cases, arrays_are_sorted_and_keep_their_bytes);
    tcase_add_test(cases, a_listing_that_does_not_match_is_refused);
    suite_add_tcase(suite, cases);
    return suite;
}
