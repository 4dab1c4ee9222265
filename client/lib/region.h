/* Asking a local daemon for a region, and mapping it. */
#ifndef CLIENT_LIB_REGION_H
#define CLIENT_LIB_REGION_H

#include "client/lib/request.h"

struct region {
    uint8_t *data;
    size_t size_bytes;
    uint64_t handle; /* The daemon's. */
    int memfd;
};

/* NULL without memory. Its `read_result` should call region_map. */
struct request *region_request(struct gemmd *connection, size_t size_bytes);

/* Closes the daemon's handle if it fails. The memfd is the caller's to close. */
enum status region_map(struct request *request, const Gemmd__Wire__Result *result,
                       struct region *region, struct error *error);

#endif
