#include "client/blas/offload/bands.h"

#include <signal.h>

#include "client/blas/offload/workers.h"
#include "proto/base/host.h"

enum {
    MAX_BANDS = 8,
    LEAST_BAND_BYTES = 1 << 20
};

struct band {
    struct errand errand;
    struct pass *pass;
    int64_t first, end;
};

static void run_band(struct errand *errand)
{
    const struct band *band = container_of(errand, struct band, errand);
    band->pass->band(band->pass, band->first, band->end);
}

static int count_bands(const struct pass *pass)
{
    const size_t worthwhile = (size_t)pass->rows * pass->row_bytes / LEAST_BAND_BYTES;
    if (worthwhile < 2)
        return 1;
    const int processors = host_processors();
    const int most = processors < MAX_BANDS ? processors : MAX_BANDS;
    return worthwhile < (size_t)most ? (int)worthwhile : most;
}

/* Every worker may be waiting for the daemon, so the caller takes back what none has started. */
static void share(struct pass *pass, int count)
{
    struct band bands[MAX_BANDS];
    for (int i = 0; i < count; i++)
        bands[i] = (struct band){.errand.run = run_band,
                                 .pass = pass,
                                 .first = pass->rows * i / count,
                                 .end = pass->rows * (i + 1) / count};
    for (int i = 1; i < count; i++)
        workers_send(&bands[i].errand);
    run_band(&bands[0].errand);
    for (int i = count - 1; i > 0; i--) {
        if (workers_withdraw(&bands[i].errand))
            run_band(&bands[i].errand);
        else
            workers_wait(&bands[i].errand);
    }
}

/* Signals wait, since a handler that jumped out would leave workers using this stack, and C. */
void bands_run(struct pass *pass)
{
    const int count = count_bands(pass);
    if (count < 2) {
        pass->band(pass, 0, pass->rows);
        return;
    }
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    share(pass, count);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
