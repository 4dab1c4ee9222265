#include "client/lib/session/feature.h"

#include "proto/wire/features.h"

static const struct {
    const char *name, *purpose;
} known[NEEDS_COUNT] = {
    [NEEDS_SET_PAGES] = {FEATURE_SET_PAGES,
                         "sets of more than 16384 tensors, or of more than 2 MiB of names"},
    [NEEDS_OPERATORS] = {FEATURE_OPERATORS,
                         "loading or warming sets, and listing or ending sessions"},
    [NEEDS_QUANTIZED] = {FEATURE_QUANTIZED, "quantised weights and scale_block"},
    [NEEDS_APPEND] = {FEATURE_APPEND, "appending to a set, or expecting its version"},
    [NEEDS_LAYERS] = {FEATURE_LAYERS, "mlp, moe and take"},
    [NEEDS_TOPK] = {FEATURE_TOPK, "topk"},
    [NEEDS_BATCHES] = {FEATURE_BATCHES, "a batch of dense products as one problem"},
};

unsigned features_read(const Gemmd__Wire__Welcome *welcome)
{
    unsigned features = 0;
    for (int feature = NEEDS_NOTHING + 1; feature < NEEDS_COUNT; feature++)
        if (features_have(welcome->features, welcome->n_features, known[feature].name))
            features |= 1u << feature;
    return features;
}

enum status features_check(unsigned features, enum feature needed, const char *release,
                           struct error *error)
{
    if (needed == NEEDS_NOTHING || features & 1u << needed)
        return STATUS_OK;
    return failure(error, STATUS_UNSUPPORTED, "the daemon, of release %s, is too old for %s",
                   release, known[needed].purpose);
}
