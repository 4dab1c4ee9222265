/* The daemon's sets by name: removing and listing them. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/api/set.h"
#include "client/lib/api/submit.h"

static enum status remove_set(gemmd *connection, const char *name, struct error *error)
{
    ProtobufCBinaryData name_field;
    if (set_name_field(name, strlen(name), &name_field, error))
        return STATUS_INVALID;
    struct request *request = submit_request(connection, 0);
    if (!request)
        return out_of_memory(error);
    request_set_body(request, set_remove, SET_REMOVE)->name = name_field;
    return submit_one(connection, request, NULL, error);
}

gemmd_status gemmd_set_remove(gemmd *connection, const char *name)
{
    API_REQUIRE(connection);
    API_REQUIRE(name);
    struct error error;
    connection_enter(connection);
    const enum status status = remove_set(connection, name, &error);
    return connection_leave(connection, status, &error);
}

struct page {
    gemmd_set_info *sets;
    size_t count;
};

static enum status read_page(struct request *request, const Gemmd__Wire__Result *result,
                             struct error *error)
{
    struct page *page = request->context;
    if (result->n_sets > 0 && !(page->sets = calloc(result->n_sets, sizeof *page->sets)))
        return out_of_memory(error);
    for (; page->count < result->n_sets; page->count++)
        set_read_info(result->sets[page->count], &page->sets[page->count]);
    return STATUS_OK;
}

static enum status fetch_page(gemmd *connection, const char *after, struct page *page,
                              struct error *error)
{
    struct request *request = submit_request(connection, 0);
    if (!request)
        return out_of_memory(error);
    request_set_body(request, set_list, SET_LIST)->after =
        (ProtobufCBinaryData){strlen(after), (uint8_t *)after};
    request->read_result = read_page;
    request->context = page;
    return submit_one(connection, request, NULL, error);
}

/* `visit` runs without the lock, so it may use the connection. */
gemmd_status gemmd_set_list(gemmd *connection,
                            void (*visit)(void *context, const gemmd_set_info *info), void *context)
{
    API_REQUIRE(connection);
    API_REQUIRE(visit);
    for (gemmd_set_info last = GEMMD_SET_INFO_INIT;;) {
        struct error error;
        struct page page = {0};
        connection_enter(connection);
        const enum status status = fetch_page(connection, last.name, &page, &error);
        connection_unlock(connection);
        if (page.count == 0)
            return report(status, &error);
        last = page.sets[page.count - 1];
        for (size_t i = 0; i < page.count; i++)
            visit(context, &page.sets[i]);
        free(page.sets);
    }
}
