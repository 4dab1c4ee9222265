/* Opening a set's tensors. A large set comes without their names and shapes, so the daemon is asked
 * for those: for one at a time, or for a page when the caller goes through them in order. */
#include <string.h>

#include "client/lib/api/set.h"
#include "client/lib/api/submit.h"
#include "proto/base/name.h"

struct wish {
    struct resident *set;
    const char *name; /* Or NULL, for `index`. */
    size_t index;
    gemmd_tensor *tensor;
};

static const struct array *find_in_page(const struct wish *wish)
{
    const struct resident *set = wish->set;
    if (wish->name)
        return checkpoint_find(&set->page, wish->name);
    const size_t at = wish->index - set->first_member;
    return at < set->page.count ? &set->page.arrays[at] : NULL;
}

static enum status open_from_page(gemmd *connection, const struct wish *wish, struct error *error)
{
    struct resident *set = wish->set;
    const struct array *array = find_in_page(wish);
    if (!array && wish->name)
        return failure(error, STATUS_NOT_FOUND, "the set %s has no tensor '%s'", set->info.name,
                       wish->name);
    if (!array)
        return failure(error, STATUS_NOT_FOUND, "the set %s has %zu tensors, so none at index %zu",
                       set->info.name, (size_t)set->info.tensor_count, wish->index);
    if (array->shape.type == ELEMENT_NONE)
        return failure(error, STATUS_UNSUPPORTED,
                       "libgemmd %s does not know the type of the tensor '%s' in the set %s",
                       GEMMD_RELEASE, array->name, set->info.name);
    const size_t member = set->first_member + (size_t)(array - set->page.arrays);
    return handle_open(connection_handles(connection), set, member, array, wish->tensor, error);
}

/* Another thread's page may replace this one before the caller wakes, so it is used at once. */
static enum status read_page(struct request *request, const Gemmd__Wire__Result *result,
                             struct error *error)
{
    const struct wish *wish = request->context;
    if (set_read_page(wish->set, result, error))
        return error->status;
    return open_from_page(connection_of(request->call), wish, error);
}

static void choose(Gemmd__Wire__SetTensors *ask, const struct wish *wish)
{
    const size_t next = wish->set->first_member + wish->set->page.count;
    if (wish->name) {
        ask->choice_case = GEMMD__WIRE__SET_TENSORS__CHOICE_NAME;
        ask->name = (ProtobufCBinaryData){strlen(wish->name), (uint8_t *)wish->name};
    } else {
        ask->choice_case = GEMMD__WIRE__SET_TENSORS__CHOICE_COUNT;
        ask->count = wish->index == next ? LIMIT_PAGE_TENSORS : 1;
    }
}

static enum status fetch(gemmd *connection, struct wish *wish, struct error *error)
{
    struct request *request = submit_request(connection, 1);
    if (!request)
        return out_of_memory(error);
    struct binding *binding = request_add_binding(request);
    resident_place(wish->set, (uint32_t)wish->index, 0, ACCESS_READ, request, binding);
    Gemmd__Wire__SetTensors *ask = request_set_body(request, set_tensors, SET_TENSORS);
    ask->set = &binding->place;
    choose(ask, wish);
    request->needs = NEEDS_SET_PAGES;
    request->read_result = read_page;
    request->context = wish;
    return submit_one(connection, request, NULL, error);
}

/* A set that was opened without its tensors may since have moved to a daemon of release 0.1, which
 * has no pages, but describes them all when the set is opened. */
static enum status fetch_whole(gemmd *connection, const struct wish *wish, struct error *error)
{
    struct resident *set = wish->set, *again = NULL;
    if (set_open_resident(connection, set->info.name, strlen(set->info.name), set->info.version,
                          &again, error))
        return error->status;
    const bool is_whole = again->page.count == set->info.tensor_count;
    if (is_whole) {
        checkpoint_fini(&set->page);
        set->page = again->page;
        set->first_member = 0;
        again->page = (struct checkpoint){0};
    }
    const enum status status = is_whole ? open_from_page(connection, wish, error) : error->status;
    set_let_go(connection, again);
    return status;
}

static enum status open_wish(gemmd *connection, struct wish *wish, struct error *error)
{
    const struct resident *set = wish->set;
    if (set->page.count == set->info.tensor_count || wish->index >= set->info.tensor_count ||
        find_in_page(wish))
        return open_from_page(connection, wish, error);
    const enum status status = fetch(connection, wish, error);
    return status == STATUS_UNSUPPORTED ? fetch_whole(connection, wish, error) : status;
}

/* With no name, the set's only tensor. */
static enum status open_named(gemmd *connection, struct wish *wish, struct error *error)
{
    const gemmd_set_info *info = &wish->set->info;
    if (!wish->name && info->tensor_count != 1)
        return failure(error, STATUS_INVALID, "the set %s has %zu tensors: name one, as SET:TENSOR",
                       info->name, (size_t)info->tensor_count);
    if (wish->name && name_check_tensor(wish->name, strlen(wish->name), error))
        return STATUS_INVALID;
    return open_wish(connection, wish, error);
}

gemmd_status gemmd_tensor_open(gemmd *connection, const char *name, gemmd_tensor *tensor)
{
    API_REQUIRE(connection);
    API_REQUIRE(name);
    API_REQUIRE(tensor);
    *tensor = 0;
    const size_t set_length = strcspn(name, ":");
    struct wish wish = {.name = name[set_length] ? name + set_length + 1 : NULL, .tensor = tensor};
    struct error error;
    connection_enter(connection);
    enum status status = set_open_resident(connection, name, set_length, NULL, &wish.set, &error);
    if (wish.set)
        status = open_named(connection, &wish, &error);
    set_let_go(connection, wish.set);
    return connection_leave(connection, status, &error);
}

/* Another thread may close the set's handle while this one waits. */
static gemmd_status open_in_set(gemmd *connection, gemmd_set set, struct wish wish,
                                enum status (*open)(gemmd *, struct wish *, struct error *))
{
    struct error error;
    *wish.tensor = 0;
    connection_enter(connection);
    const struct handle *handle =
        handle_find(connection_handles(connection), HANDLE_SET, set, &error);
    if (!handle)
        return connection_leave(connection, STATUS_INVALID, &error);
    wish.set = handle->resident;
    wish.set->references++;
    const enum status status = open(connection, &wish, &error);
    set_let_go(connection, wish.set);
    return connection_leave(connection, status, &error);
}

gemmd_status gemmd_set_tensor(gemmd *connection, gemmd_set set, const char *name,
                              gemmd_tensor *tensor)
{
    API_REQUIRE(connection);
    API_REQUIRE(tensor);
    return open_in_set(connection, set, (struct wish){.name = name, .tensor = tensor}, open_named);
}

gemmd_status gemmd_set_tensor_at(gemmd *connection, gemmd_set set, size_t index,
                                 gemmd_tensor *tensor)
{
    API_REQUIRE(connection);
    API_REQUIRE(tensor);
    return open_in_set(connection, set, (struct wish){.index = index, .tensor = tensor}, open_wish);
}
