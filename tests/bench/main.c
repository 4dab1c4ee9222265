/* gemmd-bench: hands over to the program that holds the suite. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/common/process.h"

static const char usage[] =
    "usage: gemmd-bench kernels [OPTION]... [CASE]...   our kernels against cuBLAS and CUTLASS\n"
    "       gemmd-bench sharing [OPTION]... [CASE]...   a daemon against MPS and bare ZeroMQ\n"
    "Each suite takes --help.\n";

int main(int argc, char **argv)
{
    const char *suite = argc > 1 ? argv[1] : "";
    if (strcmp(suite, "--help") == 0) {
        fputs(usage, stdout);
        return 0;
    }
    const bool kernels = strcmp(suite, "kernels") == 0;
    if (!kernels && strcmp(suite, "sharing") != 0) {
        fputs(usage, stderr);
        return 2;
    }
    struct path program = path_beside(kernels ? "gemmd-bench-kernels" : "gemmd-bench-sharing");
    argv[1] = program.text;
    execv(program.text, argv + 1);
    die("cannot run %s: %s%s", program.text, strerror(errno),
        kernels ? " (it is built only where nvcc and cuBLAS are found)" : "");
}
