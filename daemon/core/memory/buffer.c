#include "daemon/core/memory/buffer.h"

const struct buffer_traits buffer_traits[BUFFER_KIND_COUNT] = {
    [BUFFER_STREAM] = {"stream", .writable = true},
    [BUFFER_REGION] = {"region", .writable = true, .exposed = true},
    [BUFFER_TENSOR] = {"tensor", .on_device = true, .writable = true, .ordered = true},
    [BUFFER_MEMBER] = {"tensor", .on_device = true},
    [BUFFER_SCRATCH] = {"scratch", .on_device = true, .writable = true},
    [BUFFER_NOTES] = {"notes", .writable = true},
    [BUFFER_KEPT] = {.name = "kept weight"},
};
