/* gemmd-bench kernels. A CUDA error cannot be cleared in a process, so the cases run in a child,
 * and a new child takes over after a case that ends one. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/kernels/ours.h"
#include "tests/bench/kernels/session.h"
#include "tests/bench/kernels/torch_peer.h"

static const char usage[] =
    "usage: gemmd-bench kernels [OPTION]... [CASE]...\n"
    "Times the kernels against cuBLAS and CUTLASS, with operands already on the first GPU.\n"
    "A CASE is a name, the start of some names, a target (dense, layouts, ragged, wgrad),\n"
    "or a shape such as bf16-100x200x300. With none, every named case runs.\n\n"
    "  --json           one object a line, not a table\n"
    "  --list           print the cases and the kernel variants, and stop\n"
    "  --random SEED    30 random bf16 shapes; may be given more than once\n"
    "  --variant NAME   force a variant on each problem that it takes\n"
    "  --sweep          add a row for each variant that takes the case\n"
    "  --portable       leave the Hopper kernels unused\n"
    "  --no-peers       time ours alone\n"
    "  --no-hold        let the host's cost of launching count, on both sides\n"
    "  --rounds N       windows for each side (15)\n"
    "  --window US      the length of a window (2000)\n";

/* Shared with each child. */
struct run {
    struct session_options options;
    bool list;
    struct report report;
    struct case_list cases;
    struct row rows[CASES_MOST];
    struct child torch;
    size_t done;
    bool opened; /* The latest child reached the GPU. */
    bool failed;
};

static _Noreturn void refuse(const char *what, const char *word)
{
    fprintf(stderr, "gemmd-bench: there is no %s '%s'; see --list\n", what, word);
    exit(2);
}

static int variant_named(const char *name)
{
    for (int variant = 0; variant < kernels_variant_count(); variant++)
        if (strcmp(kernels_variant_name(variant), name) == 0)
            return variant;
    refuse("variant", name);
}

static void take_option(struct run *run, int option)
{
    struct session_options *options = &run->options;
    switch (option) {
    case 'j':
        run->report.json = true;
        break;
    case 'l':
        run->list = true;
        break;
    case 'r':
        cases_add_random(&run->cases, (uint32_t)option_number("--random", optarg, 0, UINT32_MAX));
        break;
    case 'v':
        options->variant = variant_named(optarg);
        break;
    case 's':
        options->sweep = true;
        break;
    case 'p':
        options->portable = true;
        break;
    case 'P':
        options->peers = false;
        break;
    case 'H':
        options->race.hold = false;
        break;
    case 'n':
        options->race.rounds = (int)option_number("--rounds", optarg, 1, 100000);
        break;
    case 'w':
        options->race.window_us = (int)option_number("--window", optarg, 1, 200000);
        break;
    default:
        fputs(usage, option == 'h' ? stdout : stderr);
        exit(option == 'h' ? 0 : 2);
    }
}

static void parse(struct run *run, int argc, char **argv)
{
    static const struct option known[] = {
        {"json", no_argument, NULL, 'j'},         {"list", no_argument, NULL, 'l'},
        {"random", required_argument, NULL, 'r'}, {"variant", required_argument, NULL, 'v'},
        {"sweep", no_argument, NULL, 's'},        {"portable", no_argument, NULL, 'p'},
        {"no-peers", no_argument, NULL, 'P'},     {"no-hold", no_argument, NULL, 'H'},
        {"rounds", required_argument, NULL, 'n'}, {"window", required_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    run->report.suite = "kernels";
    run->options = (struct session_options){
        .race = {.rounds = 15, .window_us = 2000, .hold = true},
        .variant = VARIANT_PLANNED,
        .peers = true,
    };
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;)
        take_option(run, option);
    if (optind == argc && run->cases.count > 0)
        return;
    const char *unknown = cases_add_named(&run->cases, argv + optind, (size_t)(argc - optind));
    if (unknown)
        refuse("case", unknown);
}

static void print_list(const struct case_list *cases)
{
    for (size_t i = 0; i < cases->count; i++)
        printf("case %s\n", cases->cases[i].name);
    for (int variant = 0; variant < kernels_variant_count(); variant++)
        printf("variant %s\n", kernels_variant_name(variant));
}

static bool needs_torch(const struct run *run)
{
    for (size_t i = 0; i < run->cases.count; i++)
        if (run->cases.cases[i].kind == CASE_RAGGED || run->cases.cases[i].kind == CASE_WGRAD)
            return run->options.peers;
    return false;
}

static void run_remaining(struct run *run)
{
    struct session *session = session_open(&run->options, &run->report, &run->torch);
    run->opened = true;
    if (run->done == 0)
        report_heading(&run->report);
    for (; run->done < run->cases.count; run->done++) {
        const struct kernel_case *c = &run->cases.cases[run->done];
        struct row *row = &run->rows[run->done];
        *row = row_blank(c->name, "us", case_target(c, run->report.device));
        if (!session_run(session, c, row))
            run->failed = true;
    }
}

static void supervise_child(struct run *run)
{
    run->opened = false;
    const pid_t pid = fork_bound();
    if (pid == 0) {
        run_remaining(run);
        _exit(0);
    }
    int status = 0;
    waitpid(pid, &status, 0);
    if (!run->opened)
        die("cannot use the GPU");
    if (run->done == run->cases.count)
        return;
    struct row *row = &run->rows[run->done++];
    row_note(row, "FAILED: %s",
             !WIFSIGNALED(status)          ? "see the error above"
             : WTERMSIG(status) == SIGALRM ? "the device hung"
                                           : strsignal(WTERMSIG(status)));
    report_row(&run->report, row);
    run->failed = true;
}

int main(int argc, char **argv)
{
    struct run *run = allocate_shared(sizeof *run);
    parse(run, argc, argv);
    if (run->list) {
        print_list(&run->cases);
        return 0;
    }
    run->torch = needs_torch(run) ? torch_peer_start() : (struct child){.socket = -1};
    while (run->done < run->cases.count)
        supervise_child(run);
    child_stop(&run->torch, SIGKILL);
    report_verdicts(&run->report, run->rows, run->cases.count);
    return run->failed;
}
