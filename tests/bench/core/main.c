/* gemmd-bench core: what a request costs the daemon's one thread, from its bytes to its reply's.
 * The device is the tests' fake one, told to move and multiply nothing. */
#include <getopt.h>
#include <stdio.h>

#include "tests/bench/common/process.h"
#include "tests/bench/common/report.h"
#include "tests/bench/common/sample.h"
#include "tests/bench/common/selection.h"
#include "tests/bench/core/client.h"

static const char usage[] =
    "usage: gemmd-bench core [OPTION]... [CASE]...\n"
    "Times a small product through the codec and the core, with no transport and no device:\n"
    "as a record, which local clients send, and then in the protobuf form.\n\n"
    "  --json           one object a line, not a table\n"
    "  --window MS      the length of each of the seven windows (200)\n";

enum {
    CLIENTS = 14,
    WINDOWS = 7
};

struct core_case {
    const char *name;
    int clients, depth;
    enum load load;
    bool has_records;
};

static const struct core_case cases[] = {
    {"alone", 1, 1, LOAD_PRIVATE, true},
    {"private", CLIENTS, 1, LOAD_PRIVATE, true},
    {"shared", CLIENTS, 1, LOAD_SHARED, true},
    {"shared-deep", CLIENTS, 8, LOAD_SHARED, true},
    {"mixed", 1, MIXED_PROBLEMS, LOAD_MIXED, true},
    {"alone-protobuf", 1, 1, LOAD_PRIVATE, false},
    {"private-protobuf", CLIENTS, 1, LOAD_PRIVATE, false},
    {"shared-protobuf", CLIENTS, 1, LOAD_SHARED, false},
    {"shared-deep-protobuf", CLIENTS, 8, LOAD_SHARED, false},
    {"mixed-protobuf", 1, MIXED_PROBLEMS, LOAD_MIXED, false},
};

enum {
    CASE_COUNT = sizeof cases / sizeof *cases
};

static struct rig rig;
static struct links links;
static struct client clients[CLIENTS];

static bool identify(void *context, const struct peer *peer, struct identity *identity)
{
    (void)context, (void)peer;
    *identity = (struct identity){.tenant = "bench"};
    return true;
}

static void run_round(const struct core_case *c)
{
    for (struct client *client = clients; client < clients + c->clients; client++)
        client_fill(client, c->depth);
    rig_settle(&rig);
    links_flush(&links);
}

static uint64_t count_answered(const struct core_case *c)
{
    uint64_t count = 0;
    for (int i = 0; i < c->clients; i++)
        count += clients[i].answered_count;
    return count;
}

static double time_window(const struct core_case *c, double window_us)
{
    const uint64_t before = count_answered(c);
    const double start_us = now_us();
    while (now_us() - start_us < window_us)
        for (int i = 0; i < 16; i++)
            run_round(c);
    return (now_us() - start_us) / (double)(count_answered(c) - before);
}

static void run_case(const struct report *report, const struct core_case *c, double window_us)
{
    for (int i = 0; i < c->clients; i++)
        client_open(&clients[i], &rig, &links, c->load, c->has_records);
    double times_us[WINDOWS];
    for (int i = 0; i < WINDOWS; i++)
        times_us[i] = time_window(c, window_us);
    struct row row = row_blank(c->name, "us", NULL);
    row.ours = quantile(times_us, WINDOWS, 0.5);
    row_detail(&row, "least", times_us[0]);
    row_detail(&row, "most", times_us[WINDOWS - 1]);
    row_detail(&row, "requests", (double)count_answered(c));
    report_row(report, &row);
    for (int i = 0; i < c->clients; i++)
        link_close(&clients[i].link);
}

static void choose_cases(char **words, int count, bool chosen[CASE_COUNT])
{
    const char *names[CASE_COUNT];
    for (size_t i = 0; i < CASE_COUNT; i++) {
        names[i] = cases[i].name;
        chosen[i] = count == 0;
    }
    for (int i = 0; i < count; i++)
        if (!selection_add(words[i], names, CASE_COUNT, chosen))
            die("there is no case %s", words[i]);
}

int main(int argc, char **argv)
{
    static const struct option known[] = {{"json", no_argument, NULL, 'j'},
                                          {"window", required_argument, NULL, 'w'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    struct report report = {.suite = "core", .device = "fake"};
    long window_ms = 200;
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 'j') {
            report.json = true;
        } else if (option == 'w') {
            window_ms = option_number("--window", optarg, 1, 10000);
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }

    bool chosen[CASE_COUNT];
    choose_cases(argv + optind, argc - optind, chosen);

    struct error error;
    rig_init(&rig);
    rig.fake.skips_products = rig.fake.skips_copies = true;
    if (links_init(&links, rig.core, &(struct server_hooks){.identify = identify}, &error))
        die("%s", error.message);
    report_heading(&report);
    for (size_t i = 0; i < CASE_COUNT; i++)
        if (chosen[i])
            run_case(&report, &cases[i], 1e3 * (double)window_ms);
    links_fini(&links);
    rig_fini(&rig);
    return 0;
}
