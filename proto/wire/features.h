/* The names in Hello.features and Welcome.features. */
#ifndef PROTO_WIRE_FEATURES_H
#define PROTO_WIRE_FEATURES_H

#include <stdbool.h>
#include <string.h>

#define FEATURE_SET_PAGES "set_pages"
#define FEATURE_OPERATORS "operators"
#define FEATURE_LAYERS "layers"
#define FEATURE_TOPK "topk"
#define FEATURE_APPEND "append"
#define FEATURE_BATCHES "batches"
#define FEATURE_QUANTIZED "quantized"

static inline bool features_have(char *const *features, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(features[i], name) == 0)
            return true;
    return false;
}

#endif
