#include "daemon/device/cuda/self_test.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/device/cuda/device.h"
#include "daemon/device/self_test/copies.h"
#include "daemon/device/self_test/trial.h"

enum {
    PLANNER = -1, /* In place of a variant. */
    COPY_ROUNDS = 6,
    FAILURES_SHOWN = 12 /* For each row of the table. */
};

/* A row of the table. */
struct tally {
    int cases, failures;
};

struct session {
    const struct self_test_options *options;
    FILE *out;
    struct tally total;
    struct error failure; /* The latest. */

    /* The device under test, and the product that its variants are taking in turn. */
    struct rig rig;
    struct kernels *kernels;
    struct tally *tallies; /* The planner's, and then each variant's. */
    struct trial trial;
    char title[128];
    char *agreed; /* The arena as the first variant that passed left it, or NULL. */
    int agreed_variant;
};

static const char *variant_name(int variant)
{
    return variant == PLANNER ? "planner's choice" : kernels_variant_name(variant);
}

static bool matches(const char *filter, const char *name)
{
    return !filter || strstr(name, filter);
}

static void announce(const struct session *session, const char *row)
{
    if (!session->options->verbose)
        return;
    fprintf(session->out, "  %s: %s\n", row, session->title);
    fflush(session->out);
}

static void record(struct session *session, const char *row, struct tally *tally,
                   enum status status)
{
    tally->cases++;
    if (status == STATUS_OK || (++tally->failures > FAILURES_SHOWN && !session->rig.broken))
        return;
    fprintf(session->out, "FAILED %s: %s: %s\n", row, session->title, session->failure.message);
    fflush(session->out);
}

static void print_row(struct session *session, const char *row, const struct tally *tally)
{
    const char *verdict = tally->failures > 0 ? "FAILED" : tally->cases > 0 ? "ok" : "not run";
    fprintf(session->out, "%-28s %6d %6d  %s\n", row, tally->cases, tally->failures, verdict);
    fflush(session->out);
    session->total.cases += tally->cases;
    session->total.failures += tally->failures;
}

static void check_copies(struct session *session)
{
    const unsigned lists = COPY_LIST_LENGTHS * (session->options->quick ? 1 : COPY_ROUNDS);
    for (enum route route = 0; route < ROUTE_COUNT && !session->rig.broken; route++) {
        struct tally tally = {0};
        for (unsigned seed = 0; seed < lists && !session->rig.broken; seed++) {
            snprintf(session->title, sizeof session->title, "list %u", seed);
            announce(session, route_name(route));
            record(session, route_name(route), &tally,
                   copies_check(&session->rig, route, seed, &session->failure));
        }
        print_row(session, route_name(route), &tally);
    }
}

static void check_tile_layout(struct session *session)
{
    const char *row = "tile layout";
    snprintf(session->title, sizeof session->title, "a TMA load as wgmma reads it");
    announce(session, row);
    const enum status status = kernels_check_tile_layout(session->kernels, &session->failure);
    if (status == STATUS_UNSUPPORTED)
        return;
    struct tally tally = {0};
    record(session, row, &tally, status);
    print_row(session, row, &tally);
}

/* The first result to pass the reference stands in for it afterwards, which also checks that all
 * variants give the same bits. */
static enum status judge(struct session *session, int variant, struct error *error)
{
    struct rig *rig = &session->rig;
    if (trial_fault(&session->trial).found)
        return trial_judge(&session->trial, rig, error);
    if (session->agreed) {
        if (rig_difference(rig, session->agreed, rig->after) < 0 && !rig->fault->found)
            return STATUS_OK;
        if (trial_judge(&session->trial, rig, error) != STATUS_OK)
            return error->status;
        return failure(error, STATUS_DEVICE_LOST, "the bits differ from those of %s",
                       variant_name(session->agreed_variant));
    }
    char *image = malloc(rig->used_bytes);
    if (!image)
        return failure(error, STATUS_NO_MEMORY, "no memory to keep a result");
    memcpy(image, rig->after, rig->used_bytes);
    if (trial_judge(&session->trial, rig, error) != STATUS_OK) {
        free(image);
        return error->status;
    }
    session->agreed = image;
    session->agreed_variant = variant;
    return STATUS_OK;
}

static enum status try_variant(struct session *session, int variant, struct error *error)
{
    kernels_force_variant(session->kernels, variant);
    const uint64_t grids =
        variant == PLANNER ? 0 : kernels_variant_grids(session->kernels, variant);
    if (trial_run(&session->trial, &session->rig, error) != STATUS_OK)
        return error->status;
    if (variant != PLANNER && kernels_variant_grids(session->kernels, variant) == grids)
        return failure(error, STATUS_DEVICE_LOST, "the variant was forced, but did not run");
    return judge(session, variant, error);
}

static bool is_wanted(const struct session *session, int variant)
{
    return variant == PLANNER ? !session->options->variant
                              : kernels_variant_usable(session->kernels, variant) &&
                                    matches(session->options->variant, variant_name(variant));
}

static bool try_scenario(const struct scenario *scenario, void *context)
{
    struct session *session = context;
    scenario_describe(scenario, session->title, sizeof session->title);
    if (!matches(session->options->scenario, session->title))
        return true;
    trial_init(&session->trial, &session->rig, scenario);
    for (int variant = kernels_variant_count() - 1; variant >= PLANNER && !session->rig.broken;
         variant--) {
        if (!is_wanted(session, variant) ||
            (variant != PLANNER &&
             !kernels_variant_takes(session->kernels, variant, &session->trial.problems[0])))
            continue;
        announce(session, variant_name(variant));
        record(session, variant_name(variant), &session->tallies[variant - PLANNER],
               try_variant(session, variant, &session->failure));
    }
    free(session->agreed);
    session->agreed = NULL;
    return !session->rig.broken;
}

static void check_products(struct session *session)
{
    scenarios_visit(session->options->quick, try_scenario, session);
    const bool all_tried = !session->options->scenario && !session->rig.broken;
    for (int variant = PLANNER; variant < kernels_variant_count(); variant++) {
        struct tally *tally = &session->tallies[variant - PLANNER];
        if (!is_wanted(session, variant))
            continue;
        tally->failures += all_tried && tally->cases == 0;
        print_row(session, variant_name(variant), tally);
    }
}

static void check_device(struct session *session, bool portable)
{
    const struct self_test_options *options = session->options;
    const struct device *device = session->rig.device;
    fprintf(session->out, "%s, %s%s\n%-28s %6s %6s\n", device->name, device->model,
            portable ? ", with portable kernels only" : "", "check", "cases", "failed");
    fflush(session->out);
    if (!portable && !options->skip_copies)
        check_copies(session);
    if ((!portable && options->skip_native) || session->rig.broken)
        return;
    check_tile_layout(session);
    check_products(session);
}

/* A device that has hung cannot be destroyed without hanging too, so it is abandoned. */
static enum status run_pass(struct session *session, int ordinal, bool portable, bool *native,
                            struct error *error)
{
    struct device *device;
    const struct device_options options = {.portable_kernels = portable};
    if (cuda_device_create(ordinal, &options, &device, error) != STATUS_OK)
        return error->status;
    session->kernels = cuda_device_kernels(device);
    *native = kernels_gpu(session->kernels)->families != FAMILY_BIT(FAMILY_PORTABLE);
    memset(session->tallies, 0, (kernels_variant_count() + 1) * sizeof *session->tallies);
    const enum status status = rig_init(&session->rig, device, error);
    if (status == STATUS_OK) {
        check_device(session, portable);
        if (session->rig.broken)
            return failure(error, STATUS_DEVICE_LOST, "the self-test stopped at %s: %s",
                           session->title, session->failure.message);
        rig_fini(&session->rig);
    }
    device->ops->destroy(device);
    return status;
}

static enum status run_passes(struct session *session, int ordinal, struct error *error)
{
    const struct self_test_options *options = session->options;
    bool native = false;
    if (run_pass(session, ordinal, false, &native, error) != STATUS_OK)
        return error->status;
    if (!options->skip_portable && (native || options->skip_native) &&
        run_pass(session, ordinal, true, &native, error) != STATUS_OK)
        return error->status;
    if (session->total.failures > 0)
        return failure(error, STATUS_DEVICE_LOST, "cuda:%d failed %d of the self-test's %d cases",
                       ordinal, session->total.failures, session->total.cases);
    if (session->total.cases == 0)
        return failure(error, STATUS_INVALID, "no case of the self-test matches");
    fprintf(session->out, "all %d cases passed\n", session->total.cases);
    return STATUS_OK;
}

enum status cuda_self_test_part(int ordinal, const struct self_test_options *options, FILE *out,
                                struct error *error)
{
    struct session session = {.options = options, .out = out};
    session.tallies = calloc(kernels_variant_count() + 1, sizeof *session.tallies);
    if (!session.tallies)
        return failure(error, STATUS_NO_MEMORY, "no memory for the self-test");
    const enum status status = run_passes(&session, ordinal, error);
    free(session.tallies);
    return status;
}

enum status cuda_self_test(int ordinal, FILE *out, struct error *error)
{
    return cuda_self_test_part(ordinal, &(struct self_test_options){0}, out, error);
}
