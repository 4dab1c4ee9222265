/* gemmd --self-test on its own, with ways to run a part of it. It needs only the NVIDIA driver. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/device/cuda/self_test.h"

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77
};

static const char usage[] =
    "usage: gemmd-self-test [OPTION]...\n"
    "  --gpu N         the GPU to test; 0 by default\n"
    "  --only PART     copies, native (the kernels that this GPU uses) or portable\n"
    "  --variant TEXT  only the kernel variants with TEXT in their name\n"
    "  --case TEXT     only the products with TEXT in their description\n"
    "  --quick         a few small cases of each kernel, for compute-sanitizer\n"
    "  --verbose       name each case before it runs\n";

static bool keep_only(struct self_test_options *options, const char *part)
{
    options->skip_copies = strcmp(part, "copies") != 0;
    options->skip_native = strcmp(part, "native") != 0;
    options->skip_portable = strcmp(part, "portable") != 0;
    return !(options->skip_copies && options->skip_native && options->skip_portable);
}

static bool take_flag(int flag, int *ordinal, struct self_test_options *options)
{
    char *end;
    switch (flag) {
    case 'g':
        *ordinal = (int)strtol(optarg, &end, 10);
        return end != optarg && *end == '\0';
    case 'o':
        return keep_only(options, optarg);
    case 'k':
        options->variant = optarg;
        return true;
    case 'c':
        options->scenario = optarg;
        return true;
    case 'q':
        options->quick = true;
        return true;
    case 'v':
        options->verbose = true;
        return true;
    default:
        return false;
    }
}

static bool parse(int argc, char **argv, int *ordinal, struct self_test_options *options)
{
    static const struct option flags[] = {
        {"gpu", required_argument, NULL, 'g'},
        {"only", required_argument, NULL, 'o'},
        {"variant", required_argument, NULL, 'k'},
        {"case", required_argument, NULL, 'c'},
        {"quick", no_argument, NULL, 'q'},
        {"verbose", no_argument, NULL, 'v'},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;)
        if (!take_flag(flag, ordinal, options))
            return false;
    return optind == argc;
}

int main(int argc, char **argv)
{
    int ordinal = 0;
    struct self_test_options options = {0};
    if (!parse(argc, argv, &ordinal, &options)) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    struct error error;
    if (cuda_self_test_part(ordinal, &options, stdout, &error) == STATUS_OK)
        return EXIT_SUCCESS;
    fflush(stdout);
    fprintf(stderr, "gemmd-self-test: %s\n", error.message);
    /* The CUDA runtime's exit handlers would wait for a kernel that has hung. */
    _exit(error.status == STATUS_NOT_FOUND ? EXIT_SKIPPED : EXIT_FAILURE);
}
