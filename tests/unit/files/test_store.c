#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/core/content/growth.h"
#include "daemon/core/content/read.h"
#include "daemon/core/settings.h"
#include "daemon/store/directory.h"
#include "daemon/store/store.h"
#include "proto/files/output.h"
#include "tests/unit/files/scratch.h"

enum {
    MOST_SETS = 16
};

static const char *const tensors[] = {"", "__metadata__", "w", NULL};

static struct store *store;
static struct error error;
static bool changed;

/* What the last load gave, with the changes since, as a catalog would have it. */
static struct held {
    struct set_name name;
    bool published;
    struct content *content;
} loaded[MOST_SETS];
static size_t loaded_count, report_count;
static char report[1024];

static enum status note_set(void *context, const struct set_name *name, bool published,
                            struct content *content, struct error *unused)
{
    (void)context, (void)unused;
    require(loaded_count < MOST_SETS, "too many sets");
    loaded[loaded_count++] = (struct held){*name, published, content};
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
    while (loaded_count > 0)
        content_drop(loaded[--loaded_count].content);
    store_close(store);
    store = NULL;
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

static struct held *find(const char *text)
{
    const struct set_name name = name_of(text);
    for (struct held *set = loaded; set < loaded + loaded_count; set++)
        if (memcmp(&set->name, &name, sizeof name) == 0)
            return set;
    return NULL;
}

static struct content *content_of(struct checkpoint index)
{
    struct content *content = content_create(&index);
    require(content && !content_place_in_memory(content, &error), "no memory");
    return content;
}

/* Saves `given`, or removes the set for NULL. */
static enum status change(const char *text, struct content *given, bool published)
{
    const struct set_name name = name_of(text);
    const struct keeper keeper = store_keeper(store);
    struct held *old = find(text);
    struct deed deed = {&name, published, old ? old->content : NULL, given, false};
    const enum status status = (given ? keeper.save : keeper.remove)(store, &deed, &error);
    changed = deed.changed;
    content_drop(changed ? deed.present : given);
    if (changed && old)
        *old = loaded[--loaded_count];
    if (changed && given)
        note_set(NULL, &name, published, given, &error);
    return status;
}

/* An odd seed is published. */
static enum status save(const char *text, unsigned seed)
{
    return change(text, content_of(checkpoint_sample(tensors, seed)), seed % 2);
}

static enum status forget(const char *text)
{
    return change(text, NULL, false);
}

/* Adds the first tensor of a sample to that of the set. */
static enum status append(const char *text, unsigned seed)
{
    struct held *set = find(text);
    struct content *rows = content_of(checkpoint_sample((const char *[]){"", NULL}, seed));
    struct deed deed = {&set->name, false, set->content, rows, false};
    const bool failed = growth_prepare(set->content, &rows->index, &error) ||
                        store_keeper(store).append(store, &deed, &error);
    if (deed.changed)
        growth_commit(set->content, rows);
    content_drop(rows);
    return failed ? error.status : STATUS_OK;
}

/* Whether all of it can be read. What can must be the sample, with those of the next seeds
 * appended.
 */
static bool reads_right(struct content *content, unsigned seed)
{
    bool is_read = true;
    for (unsigned edition = 0; edition <= content->edition; edition++) {
        struct checkpoint sample = checkpoint_sample(tensors, seed + edition);
        require(content->index.count == sample.count, "it has other tensors");
        for (size_t i = 0; i < (edition ? 1 : sample.count); i++) {
            const struct array *array = &sample.arrays[i], *held = &content->index.arrays[i];
            char got[256];
            require(strcmp(held->name, array->name) == 0 && held->shape.type == array->shape.type &&
                        held->size_bytes == array->size_bytes,
                    "tensor %zu is another", i);
            if (content_read(content, i, edition * array->size_bytes, got, array->size_bytes,
                             &error))
                is_read = false;
            else
                require(memcmp(got, sample.data + array->offset_bytes, array->size_bytes) == 0,
                        "wrong bytes");
        }
        checkpoint_fini(&sample);
    }
    return is_read;
}

static void assert_loaded(const char *text, unsigned seed)
{
    const struct held *set = find(text);
    ck_assert_msg(set, "%s is missing", text);
    ck_assert_msg(reads_right(set->content, seed), "%s", error.message);
    ck_assert_int_eq(set->published, seed % 2);
}

static const char *file_of(const char *text)
{
    static char path[PATH_MAX] = "state/sets/";
    const struct set_name name = name_of(text);
    directory_file_name(&name, path + strlen("state/sets/"));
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
    struct rlimit limit;
    ck_assert(!save("t/a", 1) && getrlimit(RLIMIT_FSIZE, &limit) == 0);
    /* No assertion while the limit holds, since Check writes to a file. */
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, limit.rlim_max});
    const enum status status = save("t/a", 2), added = append("t/a", 2);
    setrlimit(RLIMIT_FSIZE, &limit);
    ck_assert(status == STATUS_STORAGE && !changed && added == STATUS_STORAGE);
    assert_loaded("t/a", 1);
    ck_assert_uint_eq(scratch_count("state/sets/" OUTPUT_UNFINISHED "*"), 0);
    reopen();
    assert_loaded("t/a", 1);
    ck_assert_uint_eq(loaded->content->edition, 0);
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

/* In the second loop it has no digest, and so is read at the start. */
START_TEST(a_change_to_any_byte_or_the_length_is_noticed)
{
    char good[1024], digest[PATH_MAX];
    size_t size, set_aside = 0;
    ck_assert(!save("t/a", 1) && !save("t/b", 2));
    directory_digest_path(store, &find("t/a")->name, digest);
    ck_assert(_i == 0 || unlink(digest) == 0);
    const char *file = scratch_read(file_of("t/a"), &size);
    ck_assert_uint_lt(size, sizeof good);
    memcpy(good, file, size);
    for (size_t i = 0; i < 2 * size; i++) {
        char altered[sizeof good];
        memcpy(altered, good, size);
        altered[i % size] ^= 1;
        scratch_write(file_of("t/a"), i < size ? altered : good, i < size ? size : i - size);
        reopen();
        set_aside += report_count;
        require(find("t/a") ? _i == 0 && !reads_right(find("t/a")->content, 1)
                            : report_count == 1 && strstr(report, "is damaged"),
                "change %zu: %s", i, report);
    }
    assert_loaded("t/b", 2);
    ck_assert_uint_eq(scratch_count("state/damaged/*"), set_aside);
    ck_assert(_i == 1 || set_aside < 2 * size);
    ck_assert(!save("t/a", 3));
}

START_TEST(a_damaged_digest_is_made_again)
{
    char path[PATH_MAX], good[256];
    size_t size;
    ck_assert(!save("t/a", 1));
    const char *digest = scratch_read(directory_digest_path(store, &loaded->name, path), &size);
    memcpy(good, digest, size);
    for (size_t i = 0; i < size; i++) {
        good[i] ^= 1;
        scratch_write(path, good, size);
        good[i] ^= 1;
        reopen();
        require(reads_right(loaded->content, 1) &&
                    memcmp(scratch_read(path, NULL), good, size) == 0,
                "byte %zu", i);
    }
}

/* The file as it is after a put and each of two appends. */
static struct {
    char bytes[1024], version[VERSION_DIGITS + 1];
    size_t size;
} editions[3];

static void make_editions(void)
{
    for (unsigned i = 0; i < 3; i++) {
        ck_assert_msg(!(i ? append("t/a", 1 + i) : save("t/a", 1)), "%s", error.message);
        const char *file = scratch_read(file_of("t/a"), &editions[i].size);
        ck_assert_uint_lt(editions[i].size, sizeof editions[i].bytes);
        memcpy(editions[i].bytes, file, editions[i].size);
        memcpy(editions[i].version, loaded->content->version, VERSION_DIGITS);
    }
}

START_TEST(an_append_that_a_crash_cut_short_is_dropped_and_the_next_lands)
{
    make_editions();
    for (size_t size = editions[1].size; size <= editions[2].size; size++) {
        char torn[sizeof editions->bytes];
        memcpy(torn, editions[2].bytes, size);
        memcpy(torn, editions[1].bytes, editions[1].size);
        scratch_write(file_of("t/a"), torn, size);
        reopen();
        require(loaded_count == 1 && strcmp(loaded->content->version, editions[1].version) == 0 &&
                    directory_file_bytes(file_of("t/a")) == editions[1].size,
                "at %zu bytes", size);
    }
    ck_assert(!append("t/a", 3));
    reopen();
    assert_loaded("t/a", 1);
    ck_assert_str_eq(loaded->content->version, editions[2].version);
}

START_TEST(damage_to_an_append_never_passes_for_an_earlier_version)
{
    make_editions();
    const size_t size = editions[2].size, mark_end = (editions[0].size + 31) / 16 * 16;
    for (size_t i = mark_end - 16; i < 2 * size; i += i == size - 1 ? mark_end + 1 : 1) {
        char altered[sizeof editions->bytes];
        memcpy(altered, editions[2].bytes, size);
        altered[i % size] ^= 1;
        scratch_write(file_of("t/a"), altered, i < size ? size : i - size);
        reopen();
        require(loaded_count ? loaded->content->edition == 2 && !reads_right(loaded->content, 1)
                             : strstr(report, "is damaged") != NULL,
                "change %zu", i);
    }
}

START_TEST(the_quota_counts_appends)
{
    make_editions();
    reopen();
    store_set_quota(store, 2 * editions[2].size - editions[1].size);
    ck_assert(!append("t/a", 4));
    ck_assert_int_eq(append("t/a", 5), STATUS_QUOTA);
    ck_assert(!forget("t/a") && !save("t/b", 1));
}

START_TEST(replaced_files_that_are_held_cannot_fill_the_disk)
{
    struct content *held[2];
    ck_assert(!save("t/a", 1));
    store_set_quota(store, directory_file_bytes(file_of("t/a")));
    for (int i = 0; i < 2; i++) {
        held[i] = content_hold(loaded->content);
        ck_assert(!save("t/a", 3));
    }
    ck_assert_int_eq(save("t/a", 5), STATUS_QUOTA);
    content_drop(held[0]);
    ck_assert(!save("t/a", 5));
    content_drop(held[1]);
}

START_TEST(a_replaced_or_removed_set_stays_readable_until_it_is_dropped)
{
    ck_assert(!save("t/a", 1) && !append("t/a", 2));
    struct content *first = content_hold(loaded->content);
    ck_assert(!save("t/a", 5));
    struct content *second = content_hold(loaded->content);
    ck_assert(!forget("t/a") && !save("t/a", 7) && reads_right(first, 1) && reads_right(second, 5));
    ck_assert_uint_eq(scratch_count("state/retired/*"), 2);
    content_drop(first);
    ck_assert_uint_eq(scratch_count("state/retired/*"), 1);
    content_drop(second);
    scratch_write_text("state/retired/9", "left by a crash");
    reopen();
    ck_assert_uint_eq(scratch_count("state/retired/*"), 0);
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
    strstr(file + 8, "format\":\"1")[strlen("format\":\"")] = '3';
    strstr(file + 8, "\"F16\"")[1] = 'Q';
    scratch_write(file_of("t/a"), file, size);
    reopen();
    ck_assert(loaded_count == 1 && strstr(report, "format 3") && !strstr(report, "damaged"));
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
    tcase_add_loop_test(cases, a_change_to_any_byte_or_the_length_is_noticed, 0, 2);
    tcase_add_test(cases, a_damaged_digest_is_made_again);
    tcase_add_test(cases, an_append_that_a_crash_cut_short_is_dropped_and_the_next_lands);
    tcase_add_test(cases, damage_to_an_append_never_passes_for_an_earlier_version);
    tcase_add_test(cases, the_quota_counts_appends);
    tcase_add_test(cases, replaced_files_that_are_held_cannot_fill_the_disk);
    tcase_add_test(cases, a_replaced_or_removed_set_stays_readable_until_it_is_dropped);
    tcase_add_test(cases, a_copy_under_another_name_does_not_bring_a_set_back);
    tcase_add_test(cases, a_newer_format_is_left_alone);
    return suite;
}
