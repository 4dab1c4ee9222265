#include "client/cli/calls/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "client/cli/calls/library.h"
#include "client/cli/terminal/figure.h"
#include "proto/base/host.h"

enum {
    REDRAW_MS = 200
};

#define ERASE_LINE "\r\033[K"

struct progress progress_start(const char *verb, uint64_t total_bytes)
{
    const double now = host_now_s();
    return (struct progress){verb, total_bytes, 0, now, now};
}

static void draw(struct progress *progress, uint64_t done_bytes, uint64_t total_bytes)
{
    const double now = host_now_s(), elapsed = now - progress->start_seconds;
    if (1000 * (now - progress->drawn_seconds) < REDRAW_MS || !isatty(STDERR_FILENO))
        return;
    progress->drawn_seconds = now;
    const double done = (double)done_bytes, total = (double)total_bytes;
    fprintf(stderr, ERASE_LINE "%s: %s of %s (%.0f%%), %s/s, %.0f s", progress->verb,
            figure_bytes(done).text, figure_bytes(total).text, total > 0 ? 100 * done / total : 100,
            figure_bytes(done / elapsed).text, elapsed);
}

enum status progress_follow(struct progress *progress, gemmd_call *call, struct error *error)
{
    uint64_t done_bytes, total_bytes;
    enum status status = STATUS_OK;
    for (gemmd_status result = GEMMD_PENDING; result == GEMMD_PENDING;) {
        result = gemmd_call_wait(call, REDRAW_MS);
        if (result != GEMMD_PENDING)
            status = library_check(result, error);
        gemmd_call_progress(call, &done_bytes, &total_bytes);
        draw(progress, progress->done_bytes + done_bytes,
             progress->total_bytes ? progress->total_bytes : total_bytes);
    }
    progress->done_bytes += done_bytes;
    gemmd_call_free(call);
    return status;
}

void progress_end(const struct progress *progress)
{
    if (progress->drawn_seconds > progress->start_seconds)
        fputs(ERASE_LINE, stderr);
}

enum status progress_wait(const char *verb, gemmd_call *call, struct error *error)
{
    struct progress progress = progress_start(verb, 0);
    const enum status status = progress_follow(&progress, call, error);
    progress_end(&progress);
    return status;
}
