#include "client/cli/text/text.h"
#include "tests/unit/files/scratch.h"

enum {
    ANY = TEXT_DETECT
};

static const struct text_options detect = TEXT_OPTIONS_INIT("a");

static struct checkpoint read_matrix(const struct text_options *text)
{
    const struct load_options options = {.read_other = text_read, .context = text};
    struct checkpoint got;
    struct error error;
    ck_assert_msg(!load_checkpoint("a", &options, &got, &error), "%s", error.message);
    return got;
}

/* `expected` is the matrix as text_write spells it. */
static void assert_reads_as(const struct text_options *text, const char *expected)
{
    struct checkpoint got = read_matrix(text);
    struct output output;
    struct error error;
    ck_assert(!output_open(&output, "b", 0600, &error));
    text_write(&output, &got.arrays->shape, got.data, ' ');
    ck_assert(!output_commit(&output, false, &error));
    ck_assert_str_eq(scratch_read("b", NULL), expected);
    checkpoint_fini(&got);
}

static const char *const forms[] = {
    "1.5,-2,3\n4,5,0.25\n",
    "1.5,-2,3\r\n4,5,0.25",
    "1.5,-2,3\r4,5,0.25\r",
    "\ufeff1.5,-2,3\n4,5,0.25\n\x1a",
    "\n1.5, -2, 3,\n \n,,\n4, 5, .25,\n\n",
    "\"1.5\",\"-2\",\"3\"\n\"4\",\"5\",\"0.25\"\n",
    "\"1,5\",-2,3\n4,5,\"0,25\"\n",
    "1.5;-2;3\n4;5;0.25\n",
    "sep=;\nx;y;z\n1,5;\u22122;3\n4;5;0,25\n",
    "1,5\t-2\t3\n4\t5\t0,25\n",
    "1.5 | -2 | 3\n4 | 5 | 0.25\n",
    "  1.5   -2  +3\n  4.    5   2.5D-1 \n",
    "# by savetxt, in 2024\n1.5e+00 -2.0e+00 3e0\n4e0 5E0 2.5e-01\n# the end\n",
    "Weights; layer 3, as exported\n\nx1,x2,\"x 3, last\"\n1.5,-2,3\n4,5,0.25\n",
    "Exported:,2024-01-31,\n1.5,-2,3\n4,5,0.25\n",
    "Gr\366\337e\tMasse\tZeit\n1.5\t-2\t3\n4\t5\t0.25\n",
    "# name: a\n# type: matrix\n# rows: 2\n# columns: 3\n 1.5 -2 3\n 4 5 0.25\n\n\n",
    "# type: weights\n# shape: (2, 3)\n1.5 -2 3\n4 5 0.25\n",
    "Weights\n1.5,-2,3\n4,5,0.25\n",
    "Two words\n\n1.5 -2 3\n4 5 0.25\n",
    "Weights, layer 3, as exported, by me\n1.5,-2,3\n4,5,0.25\n",
    "x,y,z,\n1.5,-2,3,\n4,5,0.25,\n",
    "\"Height\n(cm)\",\"The \"\"real\"\"\r\n\r\nweight\",\"x\n\"\n1.5,-2,3\n4,5,0.25\n",
    "Pipes of 12\"\n1.5,-2,3\n4,5,0.25\n# and of 3\"\n",
    "\"Never closed\n\n\"1.5\",\"-2\",\"3\"\n\"4\",\"5\",\"0.25\"\n",
    "重量,長さ,幅\n1.5,-2,3\n4,5,0.25\n",
};

START_TEST(every_form_gives_the_same_matrix)
{
    static const double expected[] = {1.5, -2, 3, 4, 5, 0.25};
    scratch_write_text("a", forms[_i]);
    struct checkpoint got = read_matrix(&detect);
    ck_assert(got.arrays->shape.sides[0] == 2 && got.arrays->shape.sides[1] == 3);
    ck_assert_mem_eq(got.data, expected, sizeof expected);
    checkpoint_fini(&got);
}

START_TEST(utf16_is_decoded)
{
    static const uint16_t text[] = {0xfeff, '1', '\t', '2', '\r', '\n', '3', '\t', '4'};
    scratch_write("a", text, sizeof text);
    assert_reads_as(&detect, "1 2\n3 4\n");
}

static const char *const plain[][2] = {
    {"7", "7\n"},
    {"1,2\n3,4\n", "1 2\n3 4\n"},
    {"0\n3\n", "0\n3\n"},
    {"the bias\n1\n2\n", "1\n2\n"},
    {"nan,-Inf\nINFINITY,-0\n", "nan -inf\ninf -0\n"},
    {"1,234;2\n", "1.234 2\n"},
    {"sep=;\n1;2\n", "1 2\n"},
    {"The weights\n7,1.5\n", "7 1.5\n"},
    {"Weights:\n7 1.5\n", "7 1.5\n"},
    {"0.1 0.30000000000000004 1e-320\n", "0.1 0.30000000000000004 9.99988867182683e-321\n"},
};

START_TEST(plain_files_need_no_flag)
{
    scratch_write_text("a", plain[_i][0]);
    assert_reads_as(&detect, plain[_i][1]);
}

static const struct {
    const char *text, *message;
    struct text_options settled;
    const char *matrix;
} doubtful[] = {
    {"0,1\n5,6\n", "line 1 counts from 0", {"a", ANY, ANY, 1, ANY}, "5 6\n"},
    {"0,1\n5,6\n", "--skip-lines a=1, or keep it with =0", {"a", ANY, ANY, 0, ANY}, "0 1\n5 6\n"},
    {"0\n1.5\n2.0\n", "counts from 0", {"a", ANY, ANY, 1, ANY}, "1.5\n2\n"},
    {",0,1\n0,5,6\n", "--skip-lines a=1 --skip-columns a=1", {"a", ANY, ANY, 1, 1}, "5 6\n"},
    {",x,y\n0,5,6\n", "--skip-columns a=1", {"a", ANY, ANY, ANY, 1}, "5 6\n"},
    {"\"V1\" \"V2\"\n\"1\" 5 6\n", "--skip-columns a=1", {"a", ANY, ANY, ANY, 1}, "5 6\n"},
    {"a,b\n7,1.5,4.0\n", "fewer cells", {"a", ANY, ANY, ANY, 1}, "1.5 4\n"},
    {"a,b\n7,1.5,4.0\n", "keep it with =0", {"a", ANY, ANY, ANY, 0}, "7 1.5 4\n"},
    {"     a\n7  1.5\n9  4.0\n", "fewer cells", {"a", ANY, ANY, ANY, 1}, "1.5\n4\n"},
    {"   a  b  c\nkey\n7  1  2  3\n", "fewer cells", {"a", ANY, ANY, ANY, 1}, "1 2 3\n"},
    {"a,b\n7,8,1.5,4\n", "--skip-columns a=2", {"a", ANY, ANY, ANY, 2}, "1.5 4\n"},
    {",,a,b\n7,8,1.5,4\n", "--skip-columns a=2", {"a", ANY, ANY, ANY, 2}, "1.5 4\n"},
    {"\"7\" 5 6\n\"9\" 1 2\n", "quotes", {"a", ANY, ANY, ANY, 1}, "5 6\n1 2\n"},
    {"x,y,z\n1.5,2\n", "names 3 columns", {"a", ANY, ANY, 1, ANY}, "1.5 2\n"},
    {"x 1,x 2,x 3\n1.5,2,\n", "--skip-lines a=1", {"a", ANY, ANY, 1, ANY}, "1.5 2\n"},
    {"ID,x\n7,5\n", "keep it with =0", {"a", ANY, ANY, ANY, 0}, "7 5\n"},
    {"r1,1,2\nr2,3,4\n", "--skip-columns a=1", {"a", ANY, ANY, ANY, 1}, "1 2\n3 4\n"},
    {"\"r\n1\",1,2\nr2,3,4\n", "--skip-columns a=1", {"a", ANY, ANY, ANY, 1}, "1 2\n3 4\n"},
    {"Title,,\n,x,y\n7,1,2\n", "--skip-columns a=1", {"a", ANY, ANY, ANY, 1}, "1 2\n"},
    {"Title,,\nr1,1,2\n", "--skip-columns a=1", {"a", ANY, ANY, ANY, 1}, "1 2\n"},
    {"year,2020\n1,2\n", "--skip-lines a=1", {"a", ANY, ANY, 1, ANY}, "1 2\n"},
    {"about 1.5\n2\n", "--skip-lines a=1", {"a", ANY, ANY, 1, ANY}, "2\n"},
    {"2 2\n1 2 3\n", "--skip-lines a=1", {"a", ANY, ANY, 1, ANY}, "1 2 3\n"},
    {"1,05\n2,5\n", "--decimal a=comma", {"a", ANY, ',', ANY, ANY}, "1.05\n2.5\n"},
    {"1,05\n2,5\n", "--delimiter a=comma", {"a", ',', ANY, ANY, ANY}, "1 5\n2 5\n"},
    {"bias\n1,5\n2,5\n", "--decimal a=comma", {"a", ANY, ',', ANY, ANY}, "1.5\n2.5\n"},
    {"1,5\n2\n", "--decimal a=comma", {"a", ANY, ',', ANY, ANY}, "1.5\n2\n"},
    {"1,5 2,5\n", "--decimal", {"a", ANY, ',', ANY, ANY}, "1.5 2.5\n"},
    {"1,234\t2\n", "'1,234'", {"a", ANY, '.', ANY, ANY}, "1234 2\n"},
    {"1.234;2\n", "'1.234'", {"a", ANY, ',', ANY, ANY}, "1234 2\n"},
    {"1.234,5;2\n", "--decimal", {"a", ANY, ',', ANY, ANY}, "1234.5 2\n"},
    {"\"1,234,567.5\",2\n", "--decimal", {"a", ANY, '.', ANY, ANY}, "1234567.5 2\n"},
    {"1\u00a0234,5;2\n", "--decimal", {"a", ANY, ',', ANY, ANY}, "1234.5 2\n"},
};

START_TEST(a_doubt_names_the_flag_that_settles_it)
{
    scratch_write_text("a", doubtful[_i].text);
    assert_refused("a", &(struct load_options){.read_other = text_read, .context = &detect},
                   doubtful[_i].message);
    assert_reads_as(&doubtful[_i].settled, doubtful[_i].matrix);
}

static const char *const bad[][2] = {
    {"\n# nothing\n", "no numbers"},
    {"x,y\n", "'x' is not a number"},
    {"1,2\n\n3,4\n5\n", "line 4 has 1 column, but line 1 has 2"},
    {"1,2,3\r\n4,,6\r\n", "line 2, column 2 is empty"},
    {"1\t2\t3\n\t5\t6\n", "line 2, column 1 is empty"},
    {"\"x\n\ny\",z\n1,2\n3,?\n", "line 5, column 2"},
    {"NA,NA\n1,2\n", "line 1, column 1: 'NA'"},
    {"#N/A,2\n1,2\n", "line 1, column 1: '#N/A'"},
    {"1O\n2\n", "'1O' is not a number"},
    {"$1,$2\n3,4\n", "'$1' is not a number"},
    {"1,2\nx,y\n3,4\n", "line 2, column 1"},
    {"1,2\nTotal,2\n", "'Total'"},
    {"50%,1\n", "'50%'"},
    {"0x10,1\n", "'0x10'"},
    {"1e999\n", "'1e999'"},
    {"1,\x1b[2J\n", "'?[2J'"},
    {"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", "Matrix Market"},
};

START_TEST(a_mistake_is_reported_and_never_skipped)
{
    scratch_write_text("a", bad[_i][0]);
    assert_refused("a", &(struct load_options){.read_other = text_read, .context = &detect},
                   bad[_i][1]);
}

/* As pandas saves a row of NaN. */
static const char *const label_alone[][2] = {
    {"name,x,y\nAl,,\nBo,1,0\n", "line 2 has a label and no values"},
    {"name,x\nAl,\nCy,3\nDi,4\n", "--skip-lines a=2"},
    {",x,y\n0,,\n1,,\n2,3,4\n", "line 3 has a label and no values"},
    {"a\t1\t2\n\"\t3\t4\nb\t5\t6\n.\"\t7\t8\n", "line 2 has a label and no values"},
    {"0,,\n1,3,4\n", "line 1 has a label and no values"},
    {"name,x,y\nBo,1,0\nAl,,\nCy,0,1\n", "line 3 has a label and no values"},
};

START_TEST(a_row_with_only_its_label_is_no_heading)
{
    const struct text_options labelled = {"a", ANY, ANY, ANY, 1};
    scratch_write_text("a", label_alone[_i][0]);
    assert_refused("a", &(struct load_options){.read_other = text_read, .context = &labelled},
                   label_alone[_i][1]);
}

#define SAVED(type) "# name: x\n# type: " type "\n"

/* All but the last five are as Octave saves them. */
static const char *const declared[][2] = {
    {SAVED("diagonal matrix") "# rows: 2\n# columns: 2\n2\n3\n", "'# type: diagonal matrix'"},
    {SAVED("permutation matrix") "# size: 2\n# orient: c\n2\n1\n", "'# type: permutation matrix'"},
    {SAVED("double_range") "# base, limit, increment\n1 5 1\n", "'# type: double_range'"},
    {SAVED("sparse matrix") "# nnz: 1\n# rows: 1\n# columns: 3\n1 2 5\n", "'# type: sparse"},
    {SAVED("int32 matrix") "# ndims: 2\n 2 1\n  7\n  8\n", "line 3 ('# ndims: 2')"},
    {SAVED("sq_string") "# elements: 1\n# length: 3\n123\n", "'# type: sq_string'"},
    {SAVED("scalar") "1\n\n\n" SAVED("scalar") "2\n", "line 6 ('# name: x') starts another"},
    {"# Array shape: (2, 1, 2)\n1 2\n3 4\n", "declares a structure"},
    {"# shape: 2x2\n1\n2\n3\n4\n", "the numbers are 4x1"},
    {"# rows: 3\n1 2\n3 4\n", "says '# rows: 3', but the numbers are 2x2"},
    {"Columns: 3\n1.5,2\n3,4\n", "the numbers are 2x2"},
    {"%%MatrixMarket matrix array real general\n2 1\n5\n6\n", "Matrix Market"},
};

START_TEST(a_file_that_declares_another_structure_is_refused)
{
    scratch_write_text("a", declared[_i][0]);
    assert_refused("a", &(struct load_options){.read_other = text_read, .context = &detect},
                   declared[_i][1]);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("text");
    TCase *cases = scratch_cases(suite);
    tcase_add_loop_test(cases, every_form_gives_the_same_matrix, 0, COUNT(forms));
    tcase_add_test(cases, utf16_is_decoded);
    tcase_add_loop_test(cases, plain_files_need_no_flag, 0, COUNT(plain));
    tcase_add_loop_test(cases, a_doubt_names_the_flag_that_settles_it, 0, COUNT(doubtful));
    tcase_add_loop_test(cases, a_mistake_is_reported_and_never_skipped, 0, COUNT(bad));
    tcase_add_loop_test(cases, a_row_with_only_its_label_is_no_heading, 0, COUNT(label_alone));
    tcase_add_loop_test(cases, a_file_that_declares_another_structure_is_refused, 0,
                        COUNT(declared));
    return suite;
}
