#include "tests/bench/kernels/session.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/kernels/cublas_peers.h"
#include "tests/bench/kernels/ours.h"
#include "tests/bench/kernels/torch_peer.h"

/* An H100's measured ceilings for 16-bit products, in flops and bytes per microsecond. */
static const double FLOOR_FLOPS = 790e6, FLOOR_BYTES = 3e6;

/* cuBLAS may round partial sums to D's type. */
static const double PEER_SLACK = 16;

struct session {
    struct session_options options;
    const struct report *report;
    struct workload *workload;
    struct race race;
    struct ours usual, portable; /* Each is opened by the first case that needs it. */
    struct ours *ours;           /* One of those. */
    struct cublas_peers *cublas;
    struct child *torch;
    uint64_t *launches; /* Of each variant, when last looked at. */
    struct contender *contenders;
};

struct session *session_open(const struct session_options *options, struct report *report,
                             struct child *torch)
{
    struct cudaDeviceProp properties;
    cudaStream_t stream;
    GPU(cudaGetDeviceProperties(&properties, 0));
    GPU(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    snprintf(report->device, sizeof report->device, "%s", properties.name);

    const size_t variants = (size_t)kernels_variant_count();
    struct workload *workload = workload_open(stream, properties.l2CacheSize);
    struct session *session = allocate(1, sizeof *session);
    *session = (struct session){
        .options = *options,
        .report = report,
        .workload = workload,
        .race = race_open(&options->race, workload),
        .cublas = options->peers ? cublas_peers_open(workload) : NULL,
        .torch = torch,
        .launches = allocate(variants, sizeof(uint64_t)),
        .contenders = allocate(1 + variants + CUBLAS_PEERS_MOST, sizeof(struct contender)),
    };
    return session;
}

static void choose_kernels(struct session *session, bool portable)
{
    session->ours = portable ? &session->portable : &session->usual;
    if (!session->ours->kernels)
        *session->ours = ours_open(session->workload, portable);
}

static uint64_t launches_of(const struct session *session, int variant)
{
    return kernels_variant_grids(session->ours->kernels, variant);
}

static int run_once(struct session *session, const struct contender *contender)
{
    const int set = workload_next_set(session->workload);
    for (int variant = 0; variant < kernels_variant_count(); variant++)
        session->launches[variant] = launches_of(session, variant);
    workload_poison(session->workload, set);
    contender->enqueue(contender, set);
    GPU(cudaStreamSynchronize(session->workload->stream));
    return set;
}

static bool just_ran(const struct session *session, int variant)
{
    return launches_of(session, variant) != session->launches[variant];
}

static int run_ours_once(struct session *session, const struct contender *contender)
{
    race_watch(true);
    const int set = run_once(session, contender);
    race_watch(false);
    return set;
}

/* Returns how many peers are there and right. */
static size_t enter_peers(struct session *session, struct contender peers[], struct row *row)
{
    if (!session->options.peers)
        return 0;
    if (session->workload->problems[0].ragged != RAGGED_NONE)
        return torch_peer_load(session->torch, session->workload, peers, row);
    size_t planned = 1;
    if (session->workload->source->row_invariant)
        peers[0] = ours_contender(session->ours, VARIANT_NOT_INVARIANT);
    else
        planned = cublas_peers_load(session->cublas, peers, row);
    size_t count = 0;
    for (size_t i = 0; i < planned; i++)
        if (workload_check(session->workload, run_once(session, &peers[i]), PEER_SLACK,
                           peers[i].name, row))
            peers[count++] = peers[i];
    return count;
}

/* Returns how many variants take the case and are right. */
static size_t enter_variants(struct session *session, struct contender variants[], struct row *row,
                             bool *right)
{
    size_t count = 0;
    for (int variant = 0; variant < kernels_variant_count(); variant++) {
        if (!kernels_variant_usable(session->ours->kernels, variant))
            continue;
        variants[count] = ours_contender(session->ours, variant);
        const int set = run_ours_once(session, &variants[count]);
        if (!just_ran(session, variant))
            continue;
        if (workload_check(session->workload, set, 1, variants[count].name, row))
            count++;
        else
            *right = false;
    }
    return count;
}

static void score(struct row *row, const struct workload *workload, const struct contender *ours,
                  const struct contender *peer)
{
    if (peer) {
        row->peer_name = peer->name;
        row->peer = peer->lap.device_us;
    }
    if (ours)
        row->ours = ours->lap.device_us;
    row->ratio = row->peer / row->ours;
    row_detail(row, "tflops", workload->flops / row->ours / 1e6);
}

static void add_details(struct row *row, const struct workload *workload,
                        const struct contender *ours, const struct contender *peer)
{
    row_detail(row, "peer_tflops", workload->flops / row->peer / 1e6);
    if (element_size(workload->source->type) == 2)
        row_detail(row, "floor_us",
                   fmax(workload->flops / FLOOR_FLOPS, workload->moved_bytes / FLOOR_BYTES));
    row_detail(row, "host_us", ours ? ours->lap.host_us : NAN);
    row_detail(row, "peer_host_us", peer ? peer->lap.host_us : NAN);
    row_detail(row, "least", ours ? ours->least_us : NAN);
    row_detail(row, "most", ours ? ours->most_us : NAN);
    row_detail(row, "peer_least", peer ? peer->least_us : NAN);
    row_detail(row, "peer_most", peer ? peer->most_us : NAN);
}

static const struct contender *fastest_peer(const struct contender peers[], size_t count,
                                            struct row *row)
{
    if (count < 2)
        return count ? peers : NULL;
    const bool second = peers[1].lap.device_us < peers[0].lap.device_us;
    row_detail(row, "slower_peer_us", peers[!second].lap.device_us);
    return &peers[second];
}

static void report_variant(const struct session *session, const struct contender *variant,
                           const struct contender *peer)
{
    struct row row = row_blank("", "us", NULL);
    snprintf(row.name, sizeof row.name, "%s/%s", session->workload->source->name, variant->name);
    score(&row, session->workload, variant, peer);
    report_row(session->report, &row);
}

bool session_run(struct session *session, const struct kernel_case *c, struct row *row)
{
    workload_load(session->workload, c);
    choose_kernels(session, session->options.portable || c->portable);

    /* The contenders are ours if it is right, then its variants, then the peers. */
    struct contender *first = session->contenders;
    *first = ours_contender(session->ours, session->options.variant);
    const int set = run_ours_once(session, first);
    for (int variant = 0; variant < kernels_variant_count(); variant++)
        if (just_ran(session, variant))
            row_note(row, "%s", kernels_variant_name(variant));
    bool right = workload_check(session->workload, set, 1, "ours", row);
    const struct contender *ours = right ? first : NULL;

    struct contender *variants = first + right, *peers = variants;
    if (session->options.sweep)
        peers += enter_variants(session, variants, row, &right);
    const size_t peer_count = enter_peers(session, peers, row);
    race_run(&session->race, first, (size_t)(peers - first) + peer_count);

    const struct contender *peer = fastest_peer(peers, peer_count, row);
    score(row, session->workload, ours, peer);
    add_details(row, session->workload, ours, peer);
    report_row(session->report, row);
    for (const struct contender *variant = variants; variant < peers; variant++)
        report_variant(session, variant, peer);
    return right;
}
