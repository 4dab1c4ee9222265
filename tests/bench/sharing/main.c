/* gemmd-bench sharing. This program is also the suite's clients and its ZeroMQ echo. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/common/selection.h"
#include "tests/bench/sharing/suite.h"
#include "tests/bench/worker/backends.h"

static const char usage[] =
    "usage: gemmd-bench sharing [OPTION]... [CASE]...\n"
    "Times products from a client's memory back to its memory, through a daemon that it starts,\n"
    "against processes that use cuBLAS plainly and under MPS, and against bare ZeroMQ.\n"
    "A CASE is a name or the start of some names. With none, every case runs.\n\n"
    "  --json           one object a line, not a table\n"
    "  --list           print the cases, and stop\n"
    "  --endpoint E     measure the daemon at E: no peers, and no rows that choose a transport\n"
    "  --no-peers       time ours alone\n"
    "  --device NAME    the device of the daemon that it starts (auto)\n"
    "  --daemon PATH    that daemon's program (the gemmd beside this one)\n"
    "  --clients N      in the cases that have many (14)\n"
    "  --scale N        divide the matrices' sides and the crowd by N, for a small device (1)\n"
    "  --rounds N       windows for each side (5)\n"
    "  --window MS      the length of a window (500)\n";

#define LOAD(M, SIDE, PLACEMENT, DEPTH)                                                            \
    .load = {.m = (M), .n = (SIDE), .k = (SIDE), .placement = (PLACEMENT), .depth = (DEPTH)}
#define SHARED LOAD(1, 4096, WEIGHTS_SHARED, 1)
#define DEEP LOAD(1, 4096, WEIGHTS_SHARED, 8)
#define PRIVATE LOAD(16, 4096, WEIGHTS_PRIVATE, 1)
#define BULK LOAD(8192, 8192, ALL_ON_HOST, 1), .lone = true
#define OVER(TRANSPORT) .transport = (TRANSPORT), .peer = SIDE_ZEROMQ

static const struct sharing_case cases[] = {
    {{"shared", 0, 2.3}, loop_run, SHARED, .peer = SIDE_MPS},
    {{"shared-deep", 0, 7.0}, loop_run, DEEP, .peer = SIDE_MPS},
    {{"private", 0, 0.95}, loop_run, PRIVATE, .peer = SIDE_MPS},
    {{"tiny", 0, 1.2}, loop_run, LOAD(1, 1024, WEIGHTS_PRIVATE, 1), .peer = SIDE_MPS},
    {{"alone", 0, 0.95}, loop_run, PRIVATE, .lone = true, .peer = SIDE_PLAIN},
    {{"remote", 0, 1.0}, loop_run, DEEP, OVER(TRANSPORT_TCP)},
    {{"bulk", 0, 1.15}, loop_run, BULK, .peer = SIDE_PLAIN},
    {{"bulk-remote", 0, 0.8}, loop_run, BULK, OVER(TRANSPORT_TCP)},
    {{"neighbour", 0, 1.0}, neighbour_run, PRIVATE, .lone = true},
    {{"neighbour-ragged", 0, 1.0}, ragged_run, PRIVATE, .lone = true, .peerless = true},
    {{"crowd", 0, 1.0}, crowd_run, LOAD(1, 1024, WEIGHTS_SHARED, 1), .lone = true},
    {{"sweep", 0, 0}, sweep_run, SHARED, .peer = SIDE_MPS},
    {{"curve-remote", 0, 0}, loop_run, DEEP, OVER(TRANSPORT_CURVE)},
    {{"curve-bulk-remote", 0, 0}, loop_run, BULK, OVER(TRANSPORT_CURVE)},
};

enum {
    CASE_COUNT = sizeof cases / sizeof *cases
};

static _Noreturn void print_cases(void)
{
    for (size_t i = 0; i < CASE_COUNT; i++)
        puts(cases[i].target.name);
    exit(0);
}

static void take_option(struct suite *suite, int option)
{
    struct suite_options *options = &suite->options;
    switch (option) {
    case 'j':
        suite->report.json = true;
        break;
    case 'l':
        print_cases();
    case 'e':
        options->endpoint = optarg;
        options->peers = false;
        break;
    case 'P':
        options->peers = false;
        break;
    case 'd':
        options->device = optarg;
        break;
    case 'D':
        options->daemon = optarg;
        break;
    case 'c':
        options->clients = (int)option_number("--clients", optarg, 1, POOL_MOST);
        break;
    case 's':
        options->scale = (int)option_number("--scale", optarg, 1, 128);
        break;
    case 'n':
        options->rounds = (int)option_number("--rounds", optarg, 1, SUITE_MOST_ROUNDS);
        break;
    case 'w':
        options->window_ms = (int)option_number("--window", optarg, 1, 600000);
        break;
    default:
        fputs(usage, option == 'h' ? stdout : stderr);
        exit(option == 'h' ? 0 : 2);
    }
}

static void parse_options(struct suite *suite, int argc, char **argv)
{
    static const struct option known[] = {
        {"json", no_argument, NULL, 'j'},           {"list", no_argument, NULL, 'l'},
        {"endpoint", required_argument, NULL, 'e'}, {"no-peers", no_argument, NULL, 'P'},
        {"device", required_argument, NULL, 'd'},   {"daemon", required_argument, NULL, 'D'},
        {"clients", required_argument, NULL, 'c'},  {"scale", required_argument, NULL, 's'},
        {"rounds", required_argument, NULL, 'n'},   {"window", required_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},           {0},
    };
    static struct path daemon;
    daemon = path_beside("gemmd");
    suite->report.suite = "sharing";
    suite->options = (struct suite_options){.daemon = daemon.text,
                                            .device = "auto",
                                            .clients = 14,
                                            .rounds = 5,
                                            .window_ms = 500,
                                            .scale = 1,
                                            .peers = true};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;)
        take_option(suite, option);
}

static size_t choose_cases(char *const words[], int word_count, const struct sharing_case *list[])
{
    const char *names[CASE_COUNT];
    bool chosen[CASE_COUNT] = {false};
    for (size_t i = 0; i < CASE_COUNT; i++)
        names[i] = cases[i].target.name;
    for (int i = 0; i < word_count; i++) {
        if (!selection_add(words[i], names, CASE_COUNT, chosen)) {
            fprintf(stderr, "gemmd-bench: there is no case '%s'; see --list\n", words[i]);
            exit(2);
        }
    }
    size_t count = 0;
    for (size_t i = 0; i < CASE_COUNT; i++)
        if (chosen[i] || word_count == 0)
            list[count++] = &cases[i];
    return count;
}

static int run_suite(int argc, char **argv)
{
    static struct suite suite;
    const struct sharing_case *list[CASE_COUNT];
    parse_options(&suite, argc, argv);
    const size_t count = choose_cases(argv + optind, argc - optind, list);
    suite_open(&suite, list, count);
    report_heading(&suite.report);
    for (size_t i = 0; i < count; i++)
        suite_run(&suite, list[i]);
    report_verdicts(&suite.report, suite.rows, suite.row_count);
    suite_close(&suite);
    return suite.failed;
}

int main(int argc, char **argv)
{
    const char *role = argc > 1 ? argv[1] : "";
    if (strcmp(role, "--as-echo") == 0)
        echo_serve(argv[2]);
    else if (strcmp(role, "--as-gemmd-client") == 0)
        worker_serve(&through_gemmd);
    else if (strcmp(role, "--as-zeromq-client") == 0)
        worker_serve(&through_zeromq);
    else
        return run_suite(argc, argv);
    return 0;
}
