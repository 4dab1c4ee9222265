#include "tests/bench/kernels/torch_peer.h"

#include <stdlib.h>
#include <string.h>

enum {
    LOAD_TIMEOUT_MS = 120000,
    WINDOW_TIMEOUT_MS = 10000
};

struct child torch_peer_start(void)
{
    const struct path script = path_beside("gemmd-bench-grouped-mm.py");
    return child_start((const char *[]){"python3", script.text, NULL});
}

static struct lap run_window(const struct contender *contender, struct window window)
{
    char answer[256], *rest;
    child_say(contender->state, "time %d %.0f\n", window.calls, window.hold_us);
    if (!child_hear(contender->state, answer, sizeof answer, WINDOW_TIMEOUT_MS) ||
        strncmp(answer, "ok ", 3) != 0)
        die("the PyTorch peer stopped: %s", answer);
    const double device_us = strtod(answer + 3, &rest);
    return (struct lap){device_us, strtod(rest, NULL)};
}

size_t torch_peer_load(struct child *script, const struct workload *workload,
                       struct contender *contender, struct row *row)
{
    const struct kernel_case *c = workload->source;
    child_say(script, "load %d %d %d %d", c->kind == CASE_WGRAD, (int)c->n, (int)c->k,
              workload->sets);
    for (int g = 0; g < c->count; g++)
        child_say(script, " %d", workload->sizes[g]);
    child_say(script, "\n");

    char answer[256];
    if (!child_hear(script, answer, sizeof answer, LOAD_TIMEOUT_MS) || strcmp(answer, "ok") != 0) {
        row_note(row, "peer missing: %s", answer[0] ? answer : "python3 did not answer");
        return 0;
    }
    *contender = (struct contender){.name = "CUTLASS", .state = script, .run_window = run_window};
    return 1;
}
