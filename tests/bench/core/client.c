#include "tests/bench/core/client.h"

#include <string.h>

#include "proto/wire/record.h"
#include "tests/bench/common/process.h"

enum {
    SIDE = 64,
    FIRST_ID = 1 << 28, /* From here on, an id has five bytes for longer than any run. */
    ID_BYTES = 5
};

static bool take_replies(struct link *link, const struct outgoing *outgoing, int fd,
                         uint64_t handle)
{
    struct client *client = container_of(link, struct client, link);
    (void)fd;
    for (size_t i = 0; i < outgoing->reply_count; i++)
        if (outgoing->replies[i].error)
            die("a request failed: %s", outgoing->replies[i].error->message);
    client->handle = handle;
    client->open_count -= (int)outgoing->reply_count;
    client->answered_count += outgoing->reply_count;
    return true;
}

static void forget(struct link *link)
{
    (void)link;
}

static void pack(const struct client *client, Gemmd__Wire__Request **requests, size_t count,
                 struct packed *packed)
{
    static const uint8_t id_field[] = {0x08, 0x80, 0x80, 0x80, 0x80, 0x01};
    Gemmd__Wire__ClientEnvelope envelope = GEMMD__WIRE__CLIENT_ENVELOPE__INIT;
    envelope.token = (ProtobufCBinaryData){TOKEN_BYTES, (uint8_t *)client->link.token};
    envelope.n_requests = packed->count = count;
    envelope.requests = requests;
    for (size_t i = 0; i < count; i++)
        requests[i]->id = FIRST_ID;
    packed->is_records = client->link.has_records && record_fits(*requests);
    packed->size_bytes = packed->is_records
                             ? record_pack(requests, count, 0, packed->bytes)
                             : gemmd__wire__client_envelope__pack(&envelope, packed->bytes);
    uint8_t *at = packed->bytes, *end = at + packed->size_bytes;
    const size_t record_bytes = (packed->size_bytes - sizeof(struct record_head)) / count;
    for (size_t i = 0; i < count; i++)
        packed->ids[i] = at =
            packed->is_records
                ? end - (count - i) * record_bytes
                : (uint8_t *)memmem(at, (size_t)(end - at), id_field, ID_BYTES + 1) + 1;
}

static void put_id(const struct packed *packed, uint8_t *at, uint64_t id)
{
    if (packed->is_records)
        memcpy(at, &id, sizeof id);
    else
        for (int i = 0; i < ID_BYTES; i++)
            at[i] = (uint8_t)((id >> 7 * i & 0x7f) | (i < ID_BYTES - 1) << 7);
}

static void send_packed(struct client *client, struct packed *packed, const void *payload,
                        size_t payload_bytes)
{
    for (size_t i = 0; i < packed->count; i++)
        put_id(packed, packed->ids[i], ++client->last_id);
    client->open_count += (int)packed->count;
    if (!link_receive(&client->link, &(struct incoming){packed->bytes, payload, packed->size_bytes,
                                                        payload_bytes}))
        die("the daemon closed a link");
}

/* Gives the handle that the request ends in, if any. */
static uint64_t ask(struct client *client, Gemmd__Wire__Request *request, const void *payload)
{
    struct packed packed;
    pack(client, &request, 1, &packed);
    send_packed(client, &packed, payload, request->payload_bytes);
    rig_settle(client->rig);
    links_flush(client->link.links);
    return client->handle;
}

static uint64_t create_weight(struct client *client, bool shared)
{
    static const float values[SIDE * SIDE];
    int64_t shape[] = {SIDE, SIDE};
    Gemmd__Wire__Request request = GEMMD__WIRE__REQUEST__INIT;
    Gemmd__Wire__TensorCreate create = GEMMD__WIRE__TENSOR_CREATE__INIT;
    Gemmd__Wire__TensorInfo info = GEMMD__WIRE__TENSOR_INFO__INIT;
    Gemmd__Wire__SetPut put = GEMMD__WIRE__SET_PUT__INIT;
    create.type = info.type = GEMMD__WIRE__TYPE__TYPE_F32;
    create.n_shape = info.n_shape = 2;
    create.shape = info.shape = shape;
    put.name = (ProtobufCBinaryData){1, (uint8_t *)"w"};
    put.n_tensors = 1;
    put.tensors = &(Gemmd__Wire__TensorInfo *){&info};
    if (shared) {
        request.body_case = GEMMD__WIRE__REQUEST__BODY_SET_PUT;
        request.set_put = &put;
        request.input_bytes = request.payload_bytes = sizeof values;
    } else {
        request.body_case = GEMMD__WIRE__REQUEST__BODY_TENSOR_CREATE;
        request.tensor_create = &create;
    }
    return ask(client, &request, values);
}

static uint64_t create_region(struct client *client)
{
    Gemmd__Wire__Request request = GEMMD__WIRE__REQUEST__INIT;
    Gemmd__Wire__RegionCreate create = GEMMD__WIRE__REGION_CREATE__INIT;
    create.size_bytes = sizeof(float) * 2 * MESSAGES * SIDE;
    request.body_case = GEMMD__WIRE__REQUEST__BODY_REGION_CREATE;
    request.region_create = &create;
    return ask(client, &request, NULL);
}

/* It points into itself. */
struct product {
    Gemmd__Wire__Request request;
    Gemmd__Wire__Problem problem;
    struct placed_view {
        Gemmd__Wire__View view;
        Gemmd__Wire__Place place;
    } a, b, d;
};

static Gemmd__Wire__View *place_rows(struct placed_view *room, uint64_t handle, int first, int rows)
{
    *room = (struct placed_view){GEMMD__WIRE__VIEW__INIT, GEMMD__WIRE__PLACE__INIT};
    room->place.base_case = GEMMD__WIRE__PLACE__BASE_HANDLE;
    room->place.handle = handle;
    room->place.offset_bytes = sizeof(float) * SIDE * (size_t)first;
    room->view.type = GEMMD__WIRE__TYPE__TYPE_F32;
    room->view.rows = rows;
    room->view.cols = room->view.row_stride = SIDE;
    room->view.col_stride = 1;
    room->view.place = &room->place;
    return &room->view;
}

static Gemmd__Wire__Request *start_product(struct product *product)
{
    gemmd__wire__request__init(&product->request);
    gemmd__wire__problem__init(&product->problem);
    product->request.body_case = GEMMD__WIRE__REQUEST__BODY_PROBLEM;
    product->request.problem = &product->problem;
    return &product->request;
}

static void pack_rows(struct client *client, bool shares_weight)
{
    const uint64_t weight = create_weight(client, shares_weight), region = create_region(client);
    for (int i = 0; i < MESSAGES; i++) {
        struct product product;
        Gemmd__Wire__Request *request = start_product(&product);
        product.problem.a = place_rows(&product.a, region, 2 * i, 1);
        product.problem.b = place_rows(&product.b, weight, 0, SIDE);
        product.problem.d = place_rows(&product.d, region, 2 * i + 1, 1);
        pack(client, &request, 1, &client->products[i]);
    }
}

static void pack_mixed(struct client *client)
{
    static struct product products[MIXED_PROBLEMS];
    Gemmd__Wire__Request *requests[MIXED_PROBLEMS];
    for (int i = 0; i < MIXED_PROBLEMS; i++) {
        struct product *product = &products[i];
        const int rows = 1 + i % SIDE;
        requests[i] = start_product(product);
        product->problem.a = place_rows(&product->a, create_weight(client, false), 0, rows);
        product->problem.b = place_rows(&product->b, create_weight(client, false), 0, SIDE);
        product->problem.d = place_rows(&product->d, create_weight(client, false), 0, rows);
        product->b.view.cols = product->d.view.cols = SIDE - 8 * (i / SIDE);
    }
    for (int i = 0; i < MESSAGES; i++)
        pack(client, &requests[i * MOST_BATCH % MIXED_PROBLEMS], MOST_BATCH, &client->products[i]);
}

void client_open(struct client *client, struct rig *rig, struct links *links, enum load load,
                 bool has_records)
{
    static char *features[] = {RECORD_FEATURE};
    static const struct link_ops ops = {.send = take_replies, .destroy = forget};
    Gemmd__Wire__Request request = GEMMD__WIRE__REQUEST__INIT;
    Gemmd__Wire__Hello hello = GEMMD__WIRE__HELLO__INIT;
    *client = (struct client){.rig = rig, .last_id = FIRST_ID};
    link_init(&client->link, &ops, links, &(struct peer){.kind = PEER_UID}, true);
    hello.version = PROTOCOL_VERSION;
    hello.features = features;
    hello.n_features = has_records;
    request.body_case = GEMMD__WIRE__REQUEST__BODY_HELLO;
    request.hello = &hello;
    ask(client, &request, NULL);
    if (load == LOAD_MIXED)
        pack_mixed(client);
    else
        pack_rows(client, load == LOAD_SHARED);
}

void client_fill(struct client *client, int depth)
{
    while (client->open_count < depth)
        send_packed(client, &client->products[client->sent_count++ % MESSAGES], NULL, 0);
}
