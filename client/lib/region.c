#include "client/lib/region.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/session.h"

struct request *region_request(struct gemmd *connection, size_t size_bytes)
{
    struct request *request = request_create(connection, 0);
    if (request)
        request_set_body(request, region_create, REGION_CREATE)->size_bytes = size_bytes;
    return request;
}

static enum status map(struct region *region, struct error *error)
{
    if (region->memfd < 0)
        return failure(error, STATUS_NO_MEMORY,
                       "a region needs a file descriptor, and this process has none left");
    /* The pages exist already, and mapping them together costs far less than a fault for each. */
    region->data = mmap(NULL, region->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        region->memfd, 0);
    if (region->data != MAP_FAILED)
        return STATUS_OK;
    error_format(error, STATUS_NO_MEMORY, "cannot map a region of %zu bytes: %s",
                 region->size_bytes, strerror(errno));
    close(region->memfd);
    return STATUS_NO_MEMORY;
}

enum status region_map(struct request *request, const Gemmd__Wire__Result *result,
                       struct region *region, struct error *error)
{
    struct link *link = request->connection->session->link;
    *region = (struct region){.size_bytes = request->body.region_create.size_bytes,
                              .handle = result->handle,
                              .memfd = link->methods->take_region(link, result->handle)};
    const enum status status = map(region, error);
    if (status)
        request_close_handle(request->connection, result->handle, REQUEST_LAST);
    return status;
}
