/* Files that NumPy does not write today. tests/integration has those that it does. */
#include "proto/files/npy.h"
#include "tests/unit/files/scratch.h"

#define HEADER(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape "}"

/* Its data counts up from 0. */
static void write_npy(const char *header, size_t data_bytes)
{
    char file[1024] = NPY_MAGIC "\x01";
    const uint16_t length = (uint16_t)strlen(header);
    memcpy(file + 8, &length, sizeof length);
    char *data = stpcpy(file + 10, header);
    for (size_t i = 0; i < data_bytes; i++)
        data[i] = (char)i;
    scratch_write("a.npy", file, 10 + length + data_bytes);
}

static const char *const spellings[] = {
    "{'descr': '|u1', 'fortran_order': False, 'shape': (2, 3), }       \n",
    "{'descr': '|u1', 'fortran_order': False, 'shape': (2L, 3L), }\n",
    "{\"shape\":(2,3,),\"fortran_order\":False,\"descr\":\"u1\"}",
    " { 'fortran_order' : False , 'descr' : '<u1' , 'shape' : ( 2 , 3 ) } ",
};

START_TEST(other_writers_spellings_are_read)
{
    struct checkpoint got;
    struct error error;
    write_npy(spellings[_i], 6);
    ck_assert_msg(!load_checkpoint("a.npy", NULL, &got, &error), "%s", error.message);
    const struct shape *shape = &got.arrays->shape;
    ck_assert(shape->type == ELEMENT_UINT8 && shape->rank == 2);
    ck_assert(shape->sides[0] == 2 && shape->sides[1] == 3);
    ck_assert_mem_eq(got.data, "\0\1\2\3\4\5", 6);
    checkpoint_fini(&got);
}

static const struct {
    const char *header;
    size_t data_bytes;
    const char *message;
} bad[] = {
    {HEADER("'<f4'", "(2, 3)"), 23, "cut short: its array has 24 bytes, and 23 are there"},
    {HEADER("'<f4'", "(2, 3)"), 25, "more than one array"},
    {HEADER("'<f8'", "(2000000000, 100000)"), 8, "cut short"},
    {HEADER("'<f4'", "(2147483648,)"), 0, "dimension 0 is 2147483648"},
    {HEADER("'<f4'", "(99999999999999999999,)"), 0, "malformed"},
    {HEADER("'<f4'", "(2147483647, 2147483647, 2147483647)"), 0, "2^48"},
    {HEADER("'<f4'", "(-1,)"), 0, "malformed"},
    {HEADER("'<f4'", "(1 1)"), 4, "malformed"},
    {HEADER("'|u1'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), 1,
     "33 dimensions"},
    {HEADER("'<c16'", "()"), 16, "no type for NumPy's '<c16'"},
    {HEADER("'|O'", "()"), 8, "no type for NumPy's '|O'"},
    {HEADER("'\x1b[2J'", "()"), 8, "(not printable)"},
    {HEADER("[('x', '<f4')]", "()"), 4, "named fields"},
    {HEADER("'<V2'", "()"), 2, "--dtype bf16"},
    {HEADER("'<f4'", "(), 'shape': ()"), 4, "malformed"},
    {HEADER("'<f4'", "()") "x", 4, "malformed"},
    {"{'descr': '<f4', 'shape': ()}", 4, "malformed"},
    {"{'descr': '<f4", 0, "malformed"},
};

START_TEST(a_bad_file_is_refused_with_its_cause)
{
    write_npy(bad[_i].header, bad[_i].data_bytes);
    assert_refused("a.npy", NULL, bad[_i].message);
}

START_TEST(raw_bytes_take_only_a_type_of_their_size)
{
    struct checkpoint got;
    struct error error;
    write_npy(HEADER("'<V2'", "(3,)"), 6);
    assert_refused("a.npy", &(struct load_options){.raw_type = ELEMENT_E4M3}, "--dtype bf16");
    assert_refused("a.npy", &(struct load_options){.raw_type = ELEMENT_F16}, "--dtype bf16");
    ck_assert(
        !load_checkpoint("a.npy", &(struct load_options){.raw_type = ELEMENT_BF16}, &got, &error));
    ck_assert_int_eq(got.arrays->shape.type, ELEMENT_BF16);
    checkpoint_fini(&got);
}

START_TEST(a_later_version_is_refused)
{
    scratch_write("a.npy", NPY_MAGIC "\x04\0\0\0\0\0", 12);
    assert_refused("a.npy", NULL, "version is 4.0");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("npy");
    TCase *cases = scratch_cases(suite);
    tcase_add_loop_test(cases, other_writers_spellings_are_read, 0, COUNT(spellings));
    tcase_add_loop_test(cases, a_bad_file_is_refused_with_its_cause, 0, COUNT(bad));
    tcase_add_test(cases, raw_bytes_take_only_a_type_of_their_size);
    tcase_add_test(cases, a_later_version_is_refused);
    return suite;
}
