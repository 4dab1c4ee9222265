#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/files/safetensors.h"
#include "tests/unit/files/scratch.h"

#define ENTRY(name, type, shape, offsets)                                                          \
    "'" name "':{'dtype':'" type "','shape':[" shape "],'data_offsets':[" offsets "]}"

static void requote(char *text)
{
    while ((text = strchr(text, '\'')))
        *text = '"';
}

static void write_file(const char *path, const char *header, const char *data)
{
    char file[1024] = "";
    const uint64_t length = strlen(header);
    memcpy(file, &length, sizeof length);
    const char *end = stpcpy(stpcpy(file + 8, header), data);
    requote(file + 8);
    scratch_write(path, file, (size_t)(end - file));
}

static void write_index(const char *weight_map)
{
    char text[512];
    snprintf(text, sizeof text, "{'metadata': {}, 'weight_map': {%s}}", weight_map);
    requote(text);
    scratch_write_text("m/model.safetensors.index.json", text);
}

/* Expects tensors with one-letter names, and `data` as their bytes in that order. */
static void assert_loads(const char *path, const char *only, const char *names, const char *data)
{
    struct checkpoint got;
    struct error error;
    ck_assert_msg(!load_checkpoint(path, &(struct load_options){.only = only}, &got, &error), "%s",
                  error.message);
    ck_assert_uint_eq(got.count, strlen(names));
    ck_assert_uint_eq(got.size_bytes, strlen(data));
    for (size_t i = 0; i < got.count; data += got.arrays[i++].size_bytes) {
        ck_assert_int_eq(got.arrays[i].name[0], names[i]);
        ck_assert_mem_eq(got.data + got.arrays[i].offset_bytes, data, got.arrays[i].size_bytes);
    }
    checkpoint_fini(&got);
}

START_TEST(tensors_are_found_by_their_offsets)
{
    write_file("a",
               "{'__metadata__':{'format':'pt'}," ENTRY("b", "F16", "2", "3,7") "," ENTRY(
                   "c", "U8", "3", "0,3") "," ENTRY("a", "F64", "0,9", "3,3") "}  ",
               "cccbbbb");
    assert_loads("a", NULL, "abc", "bbbbccc");
}

START_TEST(one_tensor_is_read_whatever_the_others_types)
{
    write_file("a", "{" ENTRY("a", "F3", "4", "0,2") "," ENTRY("b", "I8", "1", "2,3") "}", "aab");
    assert_loads("a", "b", "b", "b");
    assert_refused("a", NULL, "tensor 'a': gemmd has no type 'F3'");
    assert_refused("a", &(struct load_options){.only = "c"}, "no tensor 'c'");
}

static const char *const bad[][3] = {
    {"{" ENTRY("a", "U8", "4", "0,4") "}", "123", "cut short"},
    {"{" ENTRY("a", "U8", "4", "0,4") "}", "12345", "too long"},
    {"{" ENTRY("a", "F32", "2", "0,4") "}", "1234", "needs 8 bytes, but it has 4"},
    {"{" ENTRY("a", "U8", "2", "0,2") "," ENTRY("b", "U8", "2", "0,2") "}", "12",
     "next starts at 0"},
    {"{" ENTRY("a", "U8", "1", "0,1") "," ENTRY("b", "U8", "1", "2,3") "}", "123",
     "next starts at 2"},
    {"{" ENTRY("a", "U8", "1", "0,1") "," ENTRY("a", "U8", "1", "1,2") "}", "12", "duplicate"},
    {"{" ENTRY("a", "U8", "1", "-1,0") "}", "", "data_offsets"},
    {"{" ENTRY("a", "U8", "-1", "0,0") "}", "", "dimension 0 is -1"},
    {"{" ENTRY("a", "U8", "1.0", "0,1") "}", "1", "not an integer"},
    {"{" ENTRY("a", "U8", "4294967296,4294967296", "0,0") "}", "", "dimension 0"},
    {"{" ENTRY("\\u001b[2J", "U8", "", "0,1") "}", "1", "not printable"},
    {"{'a':{'data_offsets':[0,0]}}", "", "dtype and a shape"},
    {"{'a':", "", "not JSON"},
    {"{}", "", "no tensors"},
};

START_TEST(a_bad_file_is_refused_with_its_cause)
{
    write_file("a", bad[_i][0], bad[_i][1]);
    assert_refused("a", NULL, bad[_i][2]);
}

START_TEST(any_names_and_types_come_back_and_are_aligned)
{
    struct checkpoint saved = checkpoint_sample(
                          (const char *[]){"", "__metadata__", "__metadata__1", "\"\\", "größe",
                                           "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", NULL},
                          1),
                      got;
    struct output output;
    struct error error;
    ck_assert(!output_open(&output, "a", 0600, &error) &&
              !safetensors_save(&output, &saved, &error));
    ck_assert(!output_commit(&output, false, &error) && !load_checkpoint("a", NULL, &got, &error));
    assert_same_checkpoint(&got, &saved);

    struct input input;
    struct safetensors file;
    ck_assert(!input_open(&input, "a", &error) && !safetensors_open(&file, &input, &error));
    for (const struct array *array = got.arrays; array < got.arrays + got.count; array++) {
        json_int_t first;
        ck_assert(!json_unpack(file.tensors, "{s:{s:[I]}}", array->name, "data_offsets", &first));
        ck_assert_uint_eq((file.data_offset_bytes + first) % element_size(array->shape.type), 0);
    }
    safetensors_fini(&file);
    input_close(&input);
    checkpoint_fini(&got);
    checkpoint_fini(&saved);
}

/* Both shards have a tensor c. */
static void write_shards(void)
{
    ck_assert_int_eq(mkdir("m", 0700), 0);
    write_file("m/x-00001-of-00002.safetensors",
               "{" ENTRY("b", "U8", "2", "0,2") "," ENTRY("c", "U8", "1", "2,3") "}", "bb1");
    write_file("m/x-00002-of-00002.safetensors",
               "{" ENTRY("a", "U8", "1", "0,1") "," ENTRY("c", "U8", "1", "1,2") "}", "a2");
}

#define FIRST "'x-00001-of-00002.safetensors'"
#define SECOND "'x-00002-of-00002.safetensors'"

START_TEST(the_index_names_the_shards_and_hides_no_tensor)
{
    write_shards();
    write_index("'b':" FIRST ", 'c':" SECOND);
    assert_loads("m/model.safetensors.index.json", NULL, "abc", "abb2");
    assert_loads("m", NULL, "abc", "abb2");
    assert_loads("m/", "a", "a", "a");
    ck_assert_int_eq(unlink("m/x-00002-of-00002.safetensors"), 0);
    assert_loads("m", "b", "b", "bb");
}

static const char *const bad_indexes[][2] = {
    {"'a':" FIRST, "puts 'a' here, but it is missing"},
    {"'a':'gone'", "gone: no such file"},
    {"'a':'../m/x-00002-of-00002.safetensors'", "must lie in the folder"},
    {"'a':7", "no file for 'a'"},
    {"", "no tensors"},
};

START_TEST(a_bad_index_is_refused_with_its_cause)
{
    write_shards();
    write_index(bad_indexes[_i][0]);
    assert_refused("m", NULL, bad_indexes[_i][1]);
}

START_TEST(a_folder_without_an_index_must_hold_one_whole_file)
{
    assert_refused(".", NULL, "no .safetensors file");
    write_shards();
    assert_refused("m", NULL, "2 .safetensors files and no index");
    ck_assert_int_eq(rename("m/x-00002-of-00002.safetensors", "model.safetensors"), 0);
    assert_refused("m", NULL, "but no index");
    assert_loads(".", NULL, "ac", "a2");
}

static const char *const strangers[][2] = {
    {"", "empty"},
    {"PK\3\4", ".npz"},
    {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
    {"{\"hidden_size\": 384}", "no weight_map"},
    {"1,2\n", "not safetensors"},
};

START_TEST(another_kind_of_file_is_named)
{
    scratch_write_text("a.safetensors", strangers[_i][0]);
    assert_refused("a.safetensors", NULL, strangers[_i][1]);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("safetensors");
    TCase *cases = scratch_cases(suite);
    tcase_add_test(cases, tensors_are_found_by_their_offsets);
    tcase_add_test(cases, one_tensor_is_read_whatever_the_others_types);
    tcase_add_loop_test(cases, a_bad_file_is_refused_with_its_cause, 0, COUNT(bad));
    tcase_add_test(cases, any_names_and_types_come_back_and_are_aligned);
    tcase_add_test(cases, the_index_names_the_shards_and_hides_no_tensor);
    tcase_add_loop_test(cases, a_bad_index_is_refused_with_its_cause, 0, COUNT(bad_indexes));
    tcase_add_test(cases, a_folder_without_an_index_must_hold_one_whole_file);
    tcase_add_loop_test(cases, another_kind_of_file_is_named, 0, COUNT(strangers));
    return suite;
}
