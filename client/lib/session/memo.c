#include "client/lib/session/memo.h"

#include <string.h>

#include "client/lib/session/signature.h"
#include "proto/problem/operand.h"

enum {
    MOST_WEIGHTS = 2048,
    MOST_BYTES = 16 << 20
};

struct weight {
    struct hash_entry entry;
    struct list in_memo;
    uint64_t handle;             /* 0 until the daemon has kept it, and for ever if it would not. */
    Gemmd__Wire__Weight *asking; /* What the request to keep it sends, until that has ended. */
    size_t size_bytes;
    uint8_t signature[];
};

void memo_init(struct memo *memo, struct queue *queue)
{
    *memo = (struct memo){.queue = queue};
    list_init(&memo->weights);
}

void memo_fini(struct memo *memo)
{
    list_for_each(struct weight, weight, &memo->weights, in_memo)
        free(weight);
    hash_table_fini(&memo->table);
    scratchpad_fini(&memo->pad);
}

/* False when there is no room, because the oldest is still being asked for. */
static bool make_room(struct memo *memo, size_t size_bytes)
{
    list_for_each(struct weight, oldest, &memo->weights, in_memo) {
        if (memo->table.count < MOST_WEIGHTS && memo->size_bytes + size_bytes <= MOST_BYTES)
            break;
        if (oldest->asking)
            return false;
        if (oldest->handle)
            queue_close_handle(memo->queue, oldest->handle, QUEUE_LAST);
        memo->size_bytes -= oldest->size_bytes;
        hash_table_remove(&memo->table, &oldest->entry);
        list_remove(&oldest->in_memo);
        free(oldest);
    }
    return true;
}

static enum status read_handle(struct request *request, const Gemmd__Wire__Result *result,
                               struct error *error)
{
    (void)error;
    ((struct weight *)request->context)->handle = result->handle;
    return STATUS_OK;
}

static void end_asking(struct request *request, const struct error *error)
{
    struct weight *weight = request->context;
    (void)error;
    gemmd__wire__weight__free_unpacked(weight->asking, NULL);
    weight->asking = NULL;
}

/* The layer's request may end first, so this one needs a message of its own. */
static Gemmd__Wire__Weight *copy_message(const Gemmd__Wire__Weight *message, struct scratchpad *pad)
{
    if (!scratchpad_reserve(pad, gemmd__wire__weight__get_packed_size(message)))
        return NULL;
    return gemmd__wire__weight__unpack(NULL, gemmd__wire__weight__pack(message, pad->data),
                                       pad->data);
}

static void ask(struct memo *memo, struct weight *weight, const Gemmd__Wire__Weight *message)
{
    weight->asking = copy_message(message, &memo->pad);
    struct request *request = weight->asking ? request_create(&memo->queue->spares, 0) : NULL;
    if (!request) {
        gemmd__wire__weight__free_unpacked(weight->asking, NULL);
        weight->asking = NULL;
        return;
    }
    request->message.body_case = GEMMD__WIRE__REQUEST__BODY_KEEP;
    request->message.keep = weight->asking;
    request->context = weight;
    request->read_result = read_handle;
    request->on_end = end_asking;
    queue_add(memo->queue, request, QUEUE_FIRST);
}

static void add(struct memo *memo, const Gemmd__Wire__Weight *message, size_t size_bytes,
                uint64_t hash)
{
    struct weight *weight =
        make_room(memo, size_bytes) ? malloc(sizeof *weight + size_bytes) : NULL;
    if (!weight)
        return;
    *weight = (struct weight){.size_bytes = size_bytes};
    memcpy(weight->signature, memo->pad.data, size_bytes);
    hash_table_add(&memo->table, &weight->entry, hash);
    list_append(&memo->weights, &weight->in_memo);
    memo->size_bytes += size_bytes;
    ask(memo, weight, message);
}

/* FNV-1a, of the end only: that names the last expert's tensor, which is enough to tell lists
 * apart. */
static uint64_t hash_signature(const uint8_t *signature, size_t size_bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = size_bytes > 128 ? size_bytes - 128 : 0; i < size_bytes; i++)
        hash = (hash ^ signature[i]) * UINT64_C(0x100000001b3);
    return hash ^ hash >> 32;
}

static void shorten(struct memo *memo, Gemmd__Wire__Weight *message)
{
    const size_t size_bytes = signature_write(message, &memo->pad);
    if (size_bytes == 0)
        return;
    const uint64_t hash = hash_signature(memo->pad.data, size_bytes);
    for (struct hash_entry *at = NULL; (at = hash_table_find(&memo->table, hash, at));) {
        struct weight *weight = container_of(at, struct weight, entry);
        if (weight->size_bytes != size_bytes ||
            memcmp(weight->signature, memo->pad.data, size_bytes) != 0)
            continue;
        list_remove(&weight->in_memo);
        list_append(&memo->weights, &weight->in_memo);
        if (weight->handle) {
            gemmd__wire__weight__init(message);
            message->kept = weight->handle;
        }
        return;
    }
    add(memo, message, size_bytes, hash);
}

void memo_shorten(struct memo *memo, struct request *request)
{
    const Gemmd__Wire__Layer *layer = &request->body.layer;
    if (!request->long_weights || (!memo->table.buckets && !hash_table_init(&memo->table)))
        return;
#define SHORTEN(NAME, field, ...)                                                                  \
    if (request->long_weights & 1U << (OPERAND_##NAME - OPERAND_UP))                               \
        shorten(memo, layer->field);
    LAYER_WEIGHTS(SHORTEN)
#undef SHORTEN
    request->long_weights = 0;
}
