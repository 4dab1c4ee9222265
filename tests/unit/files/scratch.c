#include "tests/unit/files/scratch.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[PATH_MAX];

static void enter_folder(void)
{
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/gemmd-files-XXXXXX", parent ? parent : "/tmp");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    ck_assert_int_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

TCase *scratch_cases(Suite *suite)
{
    TCase *cases = tcase_create("files");
    tcase_add_checked_fixture(cases, enter_folder, remove_folder);
    tcase_set_timeout(cases, 120);
    suite_add_tcase(suite, cases);
    return cases;
}

void scratch_write(const char *path, const void *data, size_t size_bytes)
{
    FILE *file = fopen(path, "w");
    ck_assert(file && fwrite(data, 1, size_bytes, file) == size_bytes && fclose(file) == 0);
}

void scratch_write_text(const char *path, const char *text)
{
    scratch_write(path, text, strlen(text));
}

char *scratch_read(const char *path, size_t *size_bytes)
{
    static char data[1 << 16];
    FILE *file = fopen(path, "r");
    ck_assert_ptr_nonnull(file);
    const size_t count = fread(data, 1, sizeof data - 1, file);
    ck_assert(feof(file) && fclose(file) == 0);
    data[count] = '\0';
    if (size_bytes)
        *size_bytes = count;
    return data;
}

size_t scratch_count(const char *pattern)
{
    glob_t matches;
    if (glob(pattern, 0, NULL, &matches) != 0)
        return 0;
    const size_t count = matches.gl_pathc;
    globfree(&matches);
    return count;
}

void assert_refused(const char *path, const struct load_options *options, const char *text)
{
    struct checkpoint checkpoint;
    struct error error;
    ck_assert_msg(load_checkpoint(path, options, &checkpoint, &error), "no '%s'", text);
    ck_assert_msg(strstr(error.message, text), "'%s' lacks '%s'", error.message, text);
    ck_assert_ptr_nonnull(strstr(error.message, path));
    ck_assert(checkpoint.count == 0 && !checkpoint.data);
}

struct checkpoint checkpoint_sample(const char *const *names, unsigned seed)
{
    struct checkpoint checkpoint = {0};
    struct error error;
    for (int i = 0; names[i]; i++) {
        const struct shape shape = {1 + (i * 7) % ELEMENT_BOOL, (i + 2) % 4, {3, 5, i % 3}};
        ck_assert(!checkpoint_add(&checkpoint, names[i], strlen(names[i]), &shape, &error));
    }
    ck_assert(!checkpoint_finish(&checkpoint, &error) && !checkpoint_map(&checkpoint, &error));
    for (size_t i = 0; i < checkpoint.size_bytes; i++)
        checkpoint.data[i] = (unsigned char)(rand_r(&seed) >> 8);
    return checkpoint;
}

void assert_same_checkpoint(const struct checkpoint *got, const struct checkpoint *expected)
{
    ck_assert_uint_eq(got->count, expected->count);
    for (size_t i = 0; i < got->count; i++) {
        const struct array *a = &got->arrays[i], *b = &expected->arrays[i];
        ck_assert_str_eq(a->name, b->name);
        ck_assert(a->shape.type == b->shape.type && a->shape.rank == b->shape.rank);
        ck_assert_mem_eq(a->shape.sides, b->shape.sides, a->shape.rank * sizeof(int64_t));
        ck_assert_mem_eq(got->data + a->offset_bytes, expected->data + b->offset_bytes,
                         a->size_bytes);
    }
}
