#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/store/set_file.h"
#include "daemon/store/store.h"
#include "tests/unit/files/scratch.h"

enum {
    MOST_SETS = 16
};

static const char *const tensors[] = {"", "__metadata__", "w", NULL};

static struct store *store;
static struct error error;

/* What the last load gave. */
static struct stored_set loaded[MOST_SETS];
static size_t loaded_count, report_count;
static char report[1024];

static enum status note_set(void *context, const struct set_name *name, bool published,
                            struct checkpoint *content, struct error *unused)
{
    (void)context, (void)unused;
    require(loaded_count < MOST_SETS, "too many sets");
    loaded[loaded_count++] = (struct stored_set){*name, published, *content};
    return STATUS_OK;
}

static void note_report(void *context, const char *message)
{
    (void)context;
    report_count++;
    snprintf(report, sizeof report, "%s", message);
}

static void close_store(void)
{
    store_close(store);
    store = NULL;
    while (loaded_count > 0)
        checkpoint_fini(&loaded[--loaded_count].content);
    report_count = 0;
}

static void reopen(void)
{
    close_store();
    require(!store_open("state", UNLIMITED, &store, &error) &&
                !store_load(store, &(struct store_visitor){NULL, note_set, note_report}, &error),
            "%s", error.message);
}

static struct set_name name_of(const char *text)
{
    struct set_name name;
    require(!name_parse_set(text, strlen(text), &name, &error), "%s", error.message);
    return name;
}

/* An odd seed is published. */
static enum status save(const char *text, unsigned seed)
{
    const struct set_name name = name_of(text);
    struct checkpoint content = checkpoint_sample(tensors, seed);
    const enum status status = store_keeper(store).save(store, &name, seed % 2, &content, &error);
    checkpoint_fini(&content);
    return status;
}

static enum status forget(const char *text)
{
    const struct set_name name = name_of(text);
    return store_keeper(store).remove(store, &name, &error);
}

static void assert_loaded(const char *text, unsigned seed)
{
    const struct set_name name = name_of(text);
    const struct stored_set *set = loaded;
    while (set < loaded + loaded_count && memcmp(&set->name, &name, sizeof name) != 0)
        set++;
    ck_assert_msg(set < loaded + loaded_count, "%s is missing", text);
    struct checkpoint expected = checkpoint_sample(tensors, seed);
    assert_same_checkpoint(&set->content, &expected);
    ck_assert_int_eq(set->published, seed % 2);
    checkpoint_fini(&expected);
}

static const char *file_of(const char *text)
{
    static char path[PATH_MAX] = "state/sets/";
    const struct set_name name = name_of(text);
    set_file_name(&name, path + strlen("state/sets/"));
    return path;
}

START_TEST(any_valid_name_is_kept_apart_and_inside_the_directory)
{
    char longest[2][200];
    for (int i = 0; i < 2; i++)
        snprintf(longest[i], sizeof longest[i], "%064d/%0128d", 0, i);
    const char *const names[] = {"t/.",
                                 "t/..",
                                 "t/ä",
                                 "t/ö",
                                 "t/w",
                                 "t/W",
                                 "u/w",
                                 "t/-rf $(x) *\\",
                                 "t/.gemmd-unfinished-1",
                                 longest[0],
                                 longest[1]};
    for (int i = 0; i < COUNT(names); i++)
        ck_assert_msg(!save(names[i], i), "%s", error.message);
    reopen();
    for (int i = 0; i < COUNT(names); i++)
        assert_loaded(names[i], i);
    ck_assert_uint_eq(scratch_count("state/sets/*.safetensors"), COUNT(names));
    ck_assert_uint_eq(scratch_count("state/sets/*[!-.@_a-zA-Z0-9]*"), 0);
}

START_TEST(replacement_and_removal_last)
{
    ck_assert(!save("t/a", 1) && !save("t/a", 2) && !save("t/b", 3) && !forget("t/b"));
    reopen();
    ck_assert_uint_eq(loaded_count, 1);
    assert_loaded("t/a", 2);
}

START_TEST(a_second_daemon_is_locked_out)
{
    struct store *second;
    ck_assert_int_eq(store_open("state", UNLIMITED, &second, &error), STATUS_STORAGE);
    ck_assert_ptr_nonnull(strstr(error.message, "another gemmd"));
}

START_TEST(the_quota_counts_what_is_on_disk)
{
    size_t file_bytes;
    ck_assert(!save("t/a", 1));
    scratch_read(file_of("t/a"), &file_bytes);
    reopen();
    store_set_quota(store, 2 * file_bytes);
    ck_assert(!save("t/b", 1));
    ck_assert_int_eq(save("t/c", 1), STATUS_QUOTA);
    ck_assert(!save("t/b", 3) && !forget("t/a") && !save("t/c", 5));
    store_set_quota(store, 0);
    ck_assert(!save("t/c", 7));
    ck_assert_int_eq(save("t/a", 1), STATUS_QUOTA);
    reopen();
    ck_assert_uint_eq(loaded_count, 2);
    assert_loaded("t/c", 7);
}

START_TEST(a_failed_write_keeps_the_old_value_and_leaves_nothing)
{
    const struct set_name name = name_of("t/a");
    struct checkpoint content = checkpoint_sample(tensors, 2);
    struct rlimit limit;
    ck_assert(!save("t/a", 1) && getrlimit(RLIMIT_FSIZE, &limit) == 0);
    /* No assertion while the limit holds, since Check writes to a file. */
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, limit.rlim_max});
    const enum status status = store_keeper(store).save(store, &name, false, &content, &error);
    setrlimit(RLIMIT_FSIZE, &limit);
    checkpoint_fini(&content);
    ck_assert_int_eq(status, STATUS_STORAGE);
    ck_assert_uint_eq(scratch_count("state/sets/" OUTPUT_UNFINISHED "*"), 0);
    reopen();
    assert_loaded("t/a", 1);
}

START_TEST(leftovers_of_a_crash_are_removed_and_strangers_are_left)
{
    scratch_write_text("state/sets/" OUTPUT_UNFINISHED "0123", "half");
    scratch_write_text("state/sets/notes.txt", "mine");
    reopen();
    ck_assert_uint_eq(report_count, 0);
    ck_assert_uint_eq(scratch_count("state/sets/" OUTPUT_UNFINISHED "*"), 0);
    ck_assert_uint_eq(scratch_count("state/sets/notes.txt"), 1);
}

START_TEST(a_change_to_any_byte_or_the_length_is_noticed)
{
    char good[1024];
    size_t size;
    ck_assert(!save("t/a", 1) && !save("t/b", 2));
    const char *file = scratch_read(file_of("t/a"), &size);
    ck_assert_uint_lt(size, sizeof good);
    memcpy(good, file, size);
    for (size_t i = 0; i < 2 * size; i++) {
        char changed[sizeof good];
        memcpy(changed, good, size);
        changed[i % size] ^= 1;
        scratch_write(file_of("t/a"), i < size ? changed : good, i < size ? size : i - size);
        reopen();
        require(loaded_count == 1 && report_count == 1 && strstr(report, "is damaged"),
                "change %zu: %s", i, report);
    }
    assert_loaded("t/b", 2);
    ck_assert_uint_eq(scratch_count("state/damaged/*"), 2 * size);
    ck_assert(!save("t/a", 3));
}

START_TEST(a_copy_under_another_name_does_not_bring_a_set_back)
{
    ck_assert(!save("t/a", 1) && link(file_of("t/a"), "state/sets/copy.safetensors") == 0);
    ck_assert(!forget("t/a"));
    reopen();
    ck_assert(loaded_count == 0 && strstr(report, "its name should be"));
}

START_TEST(a_newer_format_is_left_alone)
{
    size_t size;
    ck_assert(!save("t/a", 1) && !save("t/b", 2));
    char *file = scratch_read(file_of("t/a"), &size);
    strstr(file + 8, "format\":\"1")[strlen("format\":\"")] = '2';
    strstr(file + 8, "\"F16\"")[1] = 'Q';
    scratch_write(file_of("t/a"), file, size);
    reopen();
    ck_assert(loaded_count == 1 && strstr(report, "format 2") && !strstr(report, "damaged"));
    ck_assert_int_eq(save("t/a", 3), STATUS_STORAGE);
    ck_assert_ptr_nonnull(strstr(scratch_read(file_of("t/a"), NULL) + 8, "\"Q16\""));
    ck_assert(unlink(file_of("t/a")) == 0 && !save("t/a", 3) && !save("t/a", 4));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("store");
    TCase *cases = scratch_cases(suite);
    tcase_add_checked_fixture(cases, reopen, close_store);
    tcase_add_test(cases, any_valid_name_is_kept_apart_and_inside_the_directory);
    tcase_add_test(cases, replacement_and_removal_last);
    tcase_add_test(cases, a_second_daemon_is_locked_out);
    tcase_add_test(cases, the_quota_counts_what_is_on_disk);
    tcase_add_test(cases, a_failed_write_keeps_the_old_value_and_leaves_nothing);
    tcase_add_test(cases, leftovers_of_a_crash_are_removed_and_strangers_are_left);
    tcase_add_test(cases, a_change_to_any_byte_or_the_length_is_noticed);
    tcase_add_test(cases, a_copy_under_another_name_does_not_bring_a_set_back);
    tcase_add_test(cases, a_newer_format_is_left_alone);
    return suite;
}
