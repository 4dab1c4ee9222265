/* gemmd-bench: hands over to the program that holds the suite. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/common/process.h"

static const struct suite {
    const char *name, *program, *summary;
} suites[] = {
    {"served", "gemmd-bench-python", "one client's products, against cuBLAS and CUTLASS"},
    {"sharing", "gemmd-bench-sharing", "many clients' products, against MPS and bare ZeroMQ"},
    {"layers", "gemmd-bench-python", "expert layers and MLPs, against PyTorch"},
    {"quantised", "gemmd-bench-python", "weights of 4 and 8 bits, against Humming and PyTorch"},
    {"search", "gemmd-bench-python", "top-k, against PyTorch, FlashLib and FAISS"},
    {"models", "gemmd-bench-python", "workers that share a model, against a copy in each"},
    {"blas", "gemmd-bench-python", "NumPy and scikit-learn with the drop-in, against without"},
    {"checkpoint", "gemmd-bench-python", "loading 20 GB while another client works"},
    {"one_copy", "gemmd-bench-python", "the memory of eight workers that share gpt-oss-20b"},
    {"sets", "gemmd-bench-python", "how time and memory grow with a set's tensors"},
    {"appends", "gemmd-bench-python", "how time, disk and memory grow with appends"},
    {"encoder", "gemmd-bench-python", "workers that offload their linear layers"},
    {"overhead", "gemmd-bench-python", "what a tiny product costs from C and from Python"},
    {"layer_call", "gemmd-bench-python", "what a call of an attached layer costs in Python"},
    {"kernels", "gemmd-bench-kernels", "the kernels alone; built only with nvcc and cuBLAS"},
    {"core", "gemmd-bench-core", "what a request costs the daemon's thread"},
    {"all", "gemmd-bench-all", "all of these on a GPU, as rows for docs/performance.md"},
};

enum {
    SUITE_COUNT = sizeof suites / sizeof *suites
};

static void print_usage(FILE *file)
{
    fputs("usage: gemmd-bench SUITE [OPTION]... [CASE]...\nEach suite takes --help.\n\n", file);
    for (const struct suite *suite = suites; suite < suites + SUITE_COUNT; suite++)
        fprintf(file, "  %-10s %s\n", suite->name, suite->summary);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    for (const struct suite *suite = suites; suite < suites + SUITE_COUNT; suite++) {
        if (strcmp(suite->name, name) != 0)
            continue;
        /* A script is not told the name that it was run under, so it gets that as an argument. */
        struct path program = path_beside(suite->program);
        char **arguments = strcmp(suite->program, "gemmd-bench-python") == 0 ? argv : argv + 1;
        arguments[0] = program.text;
        execv(program.text, arguments);
        die("cannot run %s (%s): %s", program.text, suite->summary, strerror(errno));
    }
    const bool is_help = strcmp(name, "--help") == 0;
    print_usage(is_help ? stdout : stderr);
    return is_help ? 0 : 2;
}
