#include "client/blas/offload/offload.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "client/blas/offload/depot.h"
#include "client/blas/offload/trip.h"
#include "client/blas/program/say.h"
#include "proto/base/host.h"

/* After a failure, rest this long plus a multiple of the time lost, so that a daemon that does not
 * answer costs the program a small share of its time. */
static const double REST_S = 1;
static const double REST_PER_LOST_S = 20;

static _Atomic enum reach reach;
static _Atomic double rest_until_s;
static atomic_flag warned = ATOMIC_FLAG_INIT;

/* With no endpoint set, the library is probably preloaded on a host that has no daemon. */
static void warn_once(const struct error *error)
{
    const char *endpoint = getenv("GEMMD_ENDPOINT");
    if (endpoint && *endpoint && !atomic_flag_test_and_set(&warned))
        say("using the local BLAS after an error from %s: %s", endpoint, error->message);
}

static void rest(double start_s, const struct error *error)
{
    warn_once(error);
    reach = REACH_NONE;
    double now_s = host_now_s();
    rest_until_s = now_s + REST_S + REST_PER_LOST_S * (now_s - start_s);
    depot_leave();
}

/* NULL when there is no way to the daemon for now. */
static const struct courier *find_courier(double start_s)
{
    if (start_s < rest_until_s)
        return NULL;
    struct error error;
    const struct courier *courier = depot_enter(&error);
    if (!courier)
        rest(start_s, &error);
    return courier;
}

enum reach offload_find_reach(void)
{
    const double start_s = host_now_s();
    const struct courier *courier = reach == REACH_NONE ? find_courier(start_s) : NULL;
    if (!courier)
        return reach;
    enum reach found;
    struct error error;
    if (trip_find_reach(courier, &found, &error))
        rest(start_s, &error);
    else
        reach = found;
    return reach;
}

enum outcome offload_run(const struct gemm *gemm)
{
    const double start_s = host_now_s();
    const struct courier *courier =
        offload_find_reach() == REACH_NONE ? NULL : find_courier(start_s);
    if (!courier)
        return OUTCOME_FAILED;
    bool is_delivered;
    struct error error;
    const enum status status = trip_multiply(courier, gemm, &is_delivered, &error);
    if (!status)
        return is_delivered ? OUTCOME_OFFLOADED : OUTCOME_KEPT;
    /* A refusal, as of a product that is too large, says nothing about the next call. */
    if (status == STATUS_DISCONNECTED || status == STATUS_DEVICE_LOST)
        rest(start_s, &error);
    warn_once(&error);
    return OUTCOME_FAILED;
}
