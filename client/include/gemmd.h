/* gemmd: matrix products on a shared GPU.
 *
 * A function that can fail returns a status, and gemmd_error() then says why. A connection may be
 * used by many threads at once. When it is lost, pending calls fail, nothing is sent again, and the
 * next call reconnects. After fork, the child opens a session of its own on first use: handles to
 * sets still work there, while calls, anonymous tensors and regions stay the parent's.
 *
 * A struct that starts with `size` may grow. Start it from its _INIT macro; fields that this
 * library does not know must be zero.
 */
#ifndef GEMMD_H
#define GEMMD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Keeps GCC from warning that a pointer to an output, not yet written, is read through. */
#if defined(__GNUC__) && __GNUC__ >= 11
#define GEMMD_UNREAD_(argument) __attribute__((access(none, argument)))
#else
#define GEMMD_UNREAD_(argument)
#endif

/* ---- Errors */

typedef enum gemmd_status {
    GEMMD_PENDING = -1, /* No error: it has not ended yet. */
    GEMMD_OK = 0,
    GEMMD_INVALID = 1,
    GEMMD_UNSUPPORTED = 2, /* A value or field that this library or daemon does not know. */
    GEMMD_NOT_FOUND = 3,
    GEMMD_DENIED = 4,
    GEMMD_QUOTA = 5,
    GEMMD_NO_MEMORY = 6,
    GEMMD_STALE = 7,      /* A handle did not outlast a reconnection, or a version is past. */
    GEMMD_DEPENDENCY = 8, /* It reads a tensor whose last write failed. */
    GEMMD_DEADLINE = 9,
    GEMMD_CANCELLED = 10,
    GEMMD_DISCONNECTED = 11,
    GEMMD_DEVICE_LOST = 12,
    GEMMD_STORAGE = 13, /* A file could not be read or written, or has changed. */
} gemmd_status;

/* The message of this thread's last failure, valid until its next. */
const char *gemmd_error(void);

/* Such as "not_found". */
const char *gemmd_status_name(gemmd_status status);

/* This library's release, such as "0.1.0". */
const char *gemmd_release(void);

/* ---- Connections */

typedef struct gemmd gemmd;

/* What is left unset comes from the environment variable, and else from the default. */
typedef struct gemmd_options {
    size_t size;
    const char *endpoint;   /* GEMMD_ENDPOINT; ipc:///run/gemmd/gemmd.sock. Or tcp://HOST:PORT. */
    const char *key_file;   /* GEMMD_KEY_FILE: this client's secret key, for tcp. */
    const char *server_key; /* GEMMD_SERVER_KEY: the daemon's public key, for tcp. */
    int32_t timeout_ms;     /* GEMMD_TIMEOUT, in seconds; 10. How long the daemon may be silent. */
    int32_t device;         /* An index among the daemon's devices; -1 for the least loaded. */
    uint64_t flags;
} gemmd_options;

/* Use ZeroMQ even with a local daemon: no rings and no regions. Also GEMMD_SHARED_MEMORY=0. */
#define GEMMD_NO_SHARED_MEMORY 1u

/* `options` may be NULL. */
gemmd_status gemmd_connect(const gemmd_options *options, gemmd **connection);

/* Cancels what is pending, and frees the connection's calls, handles and memory. No other thread
 * may be using it. NULL is allowed. */
void gemmd_close(gemmd *connection);

typedef struct gemmd_info {
    size_t size;
    char release[32]; /* The daemon's. */
    char tenant[72];
    char device_name[16]; /* "cpu" or "cuda:N" */
    char model[64];
    int32_t device_count;
    int32_t shared_memory; /* 1 when gemmd_alloc gives regions. */
} gemmd_info;

/* One round trip. `info` may be NULL. */
gemmd_status gemmd_ping(gemmd *connection, gemmd_info *info);

/* The daemon's counters as a JSON object, which the caller passes to free(). */
gemmd_status gemmd_stats(gemmd *connection, char **json);

/* Zeroed, page-aligned memory. With a local daemon it is a region, which the device reads and
 * writes in place. Otherwise, and once the connection has been lost, it is plain memory with the
 * same contents. A region holds a file descriptor, so take a few large ones. gemmd_free first waits
 * for the calls that use the memory, and allows NULL. */
gemmd_status gemmd_alloc(gemmd *connection, size_t size_bytes, void **data);
gemmd_status gemmd_free(gemmd *connection, void *data);

/* ---- Calls
 *
 * A function whose last argument is `call` blocks when that is NULL. Otherwise it starts the work
 * and gives a call, without waiting for the daemon. Its arguments are read before it returns, but
 * the matrices and results that they point to are in use until the call has ended. If the function
 * fails, there is no call; if it succeeds, the call may still fail.
 */

typedef struct gemmd_call gemmd_call;

/* Waits for the whole call, without limit when timeout_ms is negative. Gives GEMMD_PENDING, or else
 * the status of its first problem that failed, or GEMMD_OK. */
gemmd_status gemmd_call_wait(gemmd_call *call, int timeout_ms);

/* The status of one problem so far. Problems end, and may be used, in any order. */
gemmd_status gemmd_call_status(gemmd_call *call, size_t index);

/* The bytes copied so far, both ways, and in all. Either pointer may be NULL. */
void gemmd_call_progress(gemmd_call *call, uint64_t *done_bytes, uint64_t *total_bytes);

/* Asks for an early end. Each problem still ends once, cancelled or with its result. */
void gemmd_call_cancel(gemmd_call *call);

/* Cancels the call if it is pending, waits for its end, and frees it. NULL is allowed. */
void gemmd_call_free(gemmd_call *call);

/* A pointer of the caller's, which the library only keeps. It is NULL until it is set, so set it
 * before another thread can take the call from gemmd_next_ended. */
void gemmd_call_set_context(gemmd_call *call, void *context);
void *gemmd_call_context(gemmd_call *call);

/* For other event loops: `fd` is readable while gemmd_next_ended has a call to give, and is the
 * connection's to close. That gives each ended call once, unless it has been waited for or freed,
 * and else NULL. */
gemmd_status gemmd_fd(gemmd *connection, int *fd);
gemmd_call *gemmd_next_ended(gemmd *connection);

/* ---- Tensors and sets */

/* A tensor may have any of these. docs/numerics.md lists those that products take. */
typedef enum gemmd_type {
    GEMMD_NO_TYPE = 0,
    GEMMD_F16 = 1,
    GEMMD_BF16 = 2,
    GEMMD_F32 = 3,
    GEMMD_F64 = 4,
    GEMMD_E4M3 = 5,
    GEMMD_E5M2 = 6,
    GEMMD_INT8 = 7,
    GEMMD_INT32 = 8,
    GEMMD_INT64 = 9,
    GEMMD_INT16 = 10,
    GEMMD_UINT8 = 11,
    GEMMD_UINT16 = 12,
    GEMMD_UINT32 = 13,
    GEMMD_UINT64 = 14,
    GEMMD_BOOL = 15,
    GEMMD_E8M0 = 16,
    GEMMD_E4M3FNUZ = 17,
    GEMMD_E5M2FNUZ = 18,
    GEMMD_C64 = 19, /* Complex: two f32. */

    /* Floats of 4 and 6 bits, packed with no gaps. A tensor of them fills whole bytes. */
    GEMMD_E2M1 = 20,
    GEMMD_E2M3 = 21,
    GEMMD_E3M2 = 22,

    GEMMD_QUANTIZED = 256, /* Of a view only; see gemmd_quantized. */
} gemmd_type;

/* Handles are numbers, never 0 and never reused, so a freed or foreign one is an error. */
typedef uint64_t gemmd_tensor;
typedef uint64_t gemmd_set;

/* A regular file, from which arrays are read a piece at a time as they are sent. If it changes
 * before all have been read, the call is GEMMD_STORAGE and no set is changed. */
typedef struct gemmd_file {
    size_t size;
    int fd;             /* In use until the call has ended. Its position stays as it is. */
    int64_t changed_ns; /* Its st_ctim from before its header was read; 0 for what that is now. */
} gemmd_file;

/* A row-major array with no gaps. */
typedef struct gemmd_array {
    size_t size;
    const char *name; /* Within its set; NULL or "" for a lone tensor. */
    gemmd_type type;
    int32_t rank;
    const int64_t *shape;
    const void *data;
    const gemmd_file *file;     /* In place of `data`, for a set: the bytes lie here... */
    uint64_t file_offset_bytes; /* ...from this one on. */
} gemmd_array;

/* A writable tensor that ends with the session. It starts as array->data, or as zeros for NULL. */
gemmd_status gemmd_tensor_create(gemmd *connection, const gemmd_array *array, gemmd_tensor *tensor);

/* Opens [TENANT/]SET:TENSOR, or the only tensor of [TENANT/]SET. */
gemmd_status gemmd_tensor_open(gemmd *connection, const char *name, gemmd_tensor *tensor);

/* Fills `array`, but for `data` and the file. Its pointers last as long as the handle. */
gemmd_status gemmd_tensor_describe(gemmd *connection, gemmd_tensor tensor, gemmd_array *array);

/* Copy a range of a tensor's bytes. They take effect in order with the problems that use it. */
gemmd_status gemmd_tensor_write(gemmd *connection, gemmd_tensor tensor, uint64_t offset_bytes,
                                const void *data, uint64_t size_bytes, gemmd_call **call);
gemmd_status gemmd_tensor_read(gemmd *connection, gemmd_tensor tensor, uint64_t offset_bytes,
                               void *data, uint64_t size_bytes, gemmd_call **call);

/* Frees the handle, and an anonymous tensor with it. Work already submitted still completes. */
gemmd_status gemmd_tensor_close(gemmd *connection, gemmd_tensor tensor);

#define GEMMD_PUBLISH 1u   /* Every tenant may open it. */
#define GEMMD_IF_ABSENT 2u /* Keep a set that already has the name, and open that. */

/* Stores the arrays under `name`, replacing any such set whole. `set`, which may be NULL, is
 * written when the call ends. */
gemmd_status gemmd_set_put(gemmd *connection, const char *name, const gemmd_array *arrays,
                           size_t count, uint64_t flags, gemmd_set *set, gemmd_call **call);

/* The same, but GEMMD_STALE unless the set still has `version`. NULL stands for any, or none. */
gemmd_status gemmd_set_replace(gemmd *connection, const char *name, const char *version,
                               const gemmd_array *arrays, size_t count, uint64_t flags,
                               gemmd_set *set, gemmd_call **call);

/* Adds each array's rows to the set's tensor of its name, all or none, as a new version. The types
 * and all sides but the first must agree. A set that does not exist is made of the arrays. The one
 * flag is GEMMD_PUBLISH: a set that is made is published, and one that exists must be so already.
 * Without it a set stays as it is, published or not. `version` and `set` are as above. */
gemmd_status gemmd_set_append(gemmd *connection, const char *name, const char *version,
                              const gemmd_array *arrays, size_t count, uint64_t flags,
                              gemmd_set *set, gemmd_call **call);

/* The handle keeps the content that it opened. With a `version`, any other content is stale. */
gemmd_status gemmd_set_open(gemmd *connection, const char *name, const char *version,
                            gemmd_set *set);

typedef struct gemmd_set_info {
    size_t size;
    char name[200];   /* TENANT/SET */
    char version[72]; /* A hash of what was put and appended, the same on every daemon. */
    uint64_t size_bytes;
    uint64_t tensor_count;
    uint64_t flags; /* GEMMD_PUBLISH */
} gemmd_set_info;

gemmd_status gemmd_set_describe(gemmd *connection, gemmd_set set, gemmd_set_info *info);

/* Open a tensor of the set by name (NULL for its only one), or by its index in the order of the
 * names. The new handle is closed by itself, and may outlive the set's. A tensor whose type is a
 * later release's is GEMMD_UNSUPPORTED. In a set of more than 64 they may ask the daemon. */
gemmd_status gemmd_set_tensor(gemmd *connection, gemmd_set set, const char *name,
                              gemmd_tensor *tensor);
gemmd_status gemmd_set_tensor_at(gemmd *connection, gemmd_set set, size_t index,
                                 gemmd_tensor *tensor);

gemmd_status gemmd_set_close(gemmd *connection, gemmd_set set);

/* Open handles keep the content. */
gemmd_status gemmd_set_remove(gemmd *connection, const char *name);

/* Calls `visit` for each set that this tenant may open, in the order of their names. It may use
 * the connection. `info->size` says which fields this library has filled. */
gemmd_status gemmd_set_list(gemmd *connection,
                            void (*visit)(void *context, const gemmd_set_info *info),
                            void *context);

/* ---- Operating a daemon. One of release 0.1 has none of these, and gives GEMMD_UNSUPPORTED. */

/* For administrators. Publishes the checkpoint at an absolute path on the daemon's host as
 * system/SET, in place of any such set; or removes one. Neither outlasts a restart. They take
 * turns, and a cancel comes too late for the one whose turn has come. */
gemmd_status gemmd_set_load(gemmd *connection, const char *name, const char *path,
                            gemmd_call **call);
gemmd_status gemmd_set_unload(gemmd *connection, const char *name, gemmd_call **call);

/* Copies a set to every device now, for its own tenant or an administrator. The connection's later
 * work waits behind it. */
gemmd_status gemmd_set_warm(gemmd *connection, const char *name, gemmd_call **call);

/* The tenant's sessions, or for an administrator all, as a JSON array to pass to free(). */
gemmd_status gemmd_session_list(gemmd *connection, char **json);

/* For administrators. Its calls fail and all that it holds is freed. Its client may reconnect. */
gemmd_status gemmd_session_end(gemmd *connection, uint64_t session);

/* ---- Products */

/* Element (g, i, j) is offset + g * group_stride + i * row_stride + j * col_stride elements from
 * `data`, or from the start of `tensor`. Strides may be negative, and 0 on an input. A view whose
 * type is GEMMD_NO_TYPE is absent. */
typedef struct gemmd_view {
    gemmd_type type;
    uint32_t reserved; /* 0 */
    int64_t rows, cols;
    int64_t row_stride, col_stride;
    int64_t groups, group_stride; /* For a stack of matrices; else 0. */
    void *data;
    gemmd_tensor tensor;
    int64_t offset;
} gemmd_view;

/* A row-major matrix in the caller's memory. */
gemmd_view gemmd_matrix(gemmd_type type, int64_t rows, int64_t cols, const void *data)
    GEMMD_UNREAD_(4);

gemmd_view gemmd_transpose(gemmd_view view);

/* A whole tensor: of rank 0 or 1 as a row, of rank 2 as a matrix, of rank 3 as a stack. */
gemmd_status gemmd_tensor_view(gemmd *connection, gemmd_tensor tensor, gemmd_view *view);

/* docs/quantized.md has their layouts. */
typedef enum gemmd_format {
    GEMMD_NO_FORMAT = 0,
    GEMMD_FORMAT_FP8 = 1,
    GEMMD_FORMAT_INT8 = 2,
    GEMMD_FORMAT_MXFP4 = 3,
    GEMMD_FORMAT_NVFP4 = 4,
    GEMMD_FORMAT_INT4 = 5, /* Of compressed-tensors. */
    GEMMD_FORMAT_GPTQ = 6,
    GEMMD_FORMAT_GPTQ_V2 = 7,
    GEMMD_FORMAT_AWQ = 8,
} gemmd_format;

/* A weight of n rows with k values each, or a stack of them, in a checkpoint's own tensors. */
typedef struct gemmd_quantized {
    size_t size;
    gemmd_format format;
    gemmd_view data, scales, zeros;
    gemmd_view g_idx;                        /* A row with the group of each of k. */
    gemmd_view global_scale, global_divisor; /* One value. These three may serve a whole stack. */
    int64_t rows, cols;                      /* n and k; 0 for all that the tensors hold. */
    int64_t block_rows, block_cols; /* What shares a scale; 0 for the power of two that fits. */
} gemmd_quantized;

/* Checks the weight's types and shapes, and gives a view of the row-major values that it stands
 * for, which points to it. The view may be transposed, and narrowed to any rows and experts by its
 * sides, strides and offset. It serves as B or as a layer's weight, for inputs of bf16 or f16. */
gemmd_status gemmd_quantized_view(const gemmd_quantized *weight, gemmd_view *view);

typedef enum gemmd_activation {
    GEMMD_NO_ACTIVATION = 0,
    GEMMD_RELU = 1,
    GEMMD_GELU = 2,
    GEMMD_GELU_TANH = 3,
    GEMMD_SILU = 4,
    GEMMD_QUICK_GELU = 5,
} gemmd_activation;

typedef enum gemmd_ragged {
    GEMMD_DENSE = 0,
    GEMMD_RAGGED_M = 1, /* Row block g of A times weight g. Rows past the last group become 0. */
    GEMMD_RAGGED_K = 2, /* Column block g of A times row block g of B gives output g. */
} gemmd_ragged;

/* Among the problems of one tenant; it takes nothing from other tenants. */
typedef enum gemmd_priority {
    GEMMD_PRIORITY_NORMAL = 0,
    GEMMD_PRIORITY_LOW = 1,
    GEMMD_PRIORITY_HIGH = 2,
} gemmd_priority;

#define GEMMD_TF32 1u          /* f32 inputs may be cut to tf32, for speed. */
#define GEMMD_ROW_INVARIANT 2u /* On a GPU, a row's bits do not depend on the other rows. */

/* D = activation(alpha * (A·B) * scale_a * scale_b + beta * C + bias)
 *
 * A dense problem whose D is a stack is a batch, with a product for each of D's matrices. Each
 * input is then a stack of as many, or one matrix for them all. */
typedef struct gemmd_problem {
    size_t size;
    gemmd_view a;             /* m×k */
    gemmd_view b;             /* k×n; in ragged M, a stack with one for each group */
    gemmd_view c;             /* Like D, and it may be D. Not read when beta is 0. */
    gemmd_view d;             /* m×n; in ragged K, a stack with one for each group */
    gemmd_view bias;          /* A vector of n, of D's type or f32 */
    gemmd_view scale_a;       /* A vector of 1 or m, f32 */
    gemmd_view scale_b;       /* A vector of 1 or n, f32. It and bias may be stacks, when ragged. */
    gemmd_view sizes;         /* Ragged: a vector of int32 or int64, with each group's size */
    const gemmd_view *b_list; /* Ragged M, in place of b: one k×n weight for each group */
    size_t b_count;
    double alpha, beta;
    gemmd_activation activation;
    gemmd_ragged ragged;
    gemmd_priority priority;
    uint32_t deadline_ms; /* From its arrival at the daemon; 0 for none. */
    uint64_t flags;

    /* 128, for fp8: scale_a is m×⌈k/128⌉ and scale_b is ⌈k/128⌉×⌈n/128⌉, and each 128 of k is
     * scaled before it is added to the sum. Not in ragged K. */
    int64_t scale_block;
} gemmd_problem;

/* Runs any number of problems. A bad one fails alone, and two fail if the D of one overlaps what
 * the other uses, outside tensors. A vector above is one row or one column. */
gemmd_status gemmd_matmul(gemmd *connection, const gemmd_problem *problems, size_t count,
                          gemmd_call **call);

/* ---- Layers. A daemon of release 0.1 has none, and gives GEMMD_UNSUPPORTED. */

/* One of the two: a matrix, or in an expert layer a stack; or a list with one for each expert. */
typedef struct gemmd_weight {
    gemmd_view view;
    const gemmd_view *list;
    size_t count;
} gemmd_weight;

/* With a gate, y = (activation(x·gate) * (x·up + up_offset))·down; without, activation(x·up)·down.
 * Each product may have a bias. */
typedef struct gemmd_layer {
    size_t size;
    gemmd_view x;          /* t×k: a row for each token, of f16, bf16 or f32 */
    gemmd_view y;          /* t×n, of x's type or f32 */
    gemmd_weight up, gate; /* k×h, of x's type */
    gemmd_weight down;     /* h×n */
    gemmd_weight up_bias, gate_bias, down_bias; /* Rows, of x's type or f32. One may serve all. */
    gemmd_view choices; /* t×slots, int32 or int64: the experts that the router chose */
    gemmd_view weights; /* t×slots: the router's factor for the result of each */
    double limit;       /* x·gate is clamped above it, and x·up on both sides; 0 for no limit. */
    double up_offset;   /* Added to x·up after that. */
    gemmd_activation activation;
    gemmd_priority priority;
    uint32_t deadline_ms;
    uint64_t flags; /* 0 */
} gemmd_layer;

gemmd_status gemmd_mlp(gemmd *connection, const gemmd_layer *layer, gemmd_call **call);

/* Each token goes through the experts that it chooses, and gets the weighted sum of the results. A
 * choice of -1, or of the number of experts, adds nothing. With no up or down there are no experts.
 */
gemmd_status gemmd_moe(gemmd *connection, const gemmd_layer *layer, gemmd_call **call);

typedef struct gemmd_lookup {
    size_t size;
    gemmd_view table; /* r×n, of any type */
    gemmd_view ids;   /* A vector of t, int32 or int64, each from 0 to r - 1 */
    gemmd_view rows;  /* t×n, of the table's type */
    gemmd_priority priority;
    uint32_t deadline_ms;
    uint64_t flags; /* 0 */
} gemmd_lookup;

/* Row i of `rows` becomes row ids[i] of the table. */
gemmd_status gemmd_take(gemmd *connection, const gemmd_lookup *lookup, gemmd_call **call);

/* ---- Search. A daemon of release 0.1 has none, and gives GEMMD_UNSUPPORTED. */

#define GEMMD_TOPK_LIMIT 2048

/* For gemmd_topk's own flags, not the problem's: the best scores are the smallest. */
#define GEMMD_SMALLEST 4u

/* Finds the best k scores in each row of a dense m×n product, which never exists whole. The
 * problem's D is m×k, of f32, or of f64 for f64 inputs, and gets them, best first. `ids` is m×k, of
 * int64, and gets their columns. Ties go to the lower id, and NaN comes last. */
gemmd_status gemmd_topk(gemmd *connection, const gemmd_problem *problem, const gemmd_view *ids,
                        uint64_t flags, gemmd_call **call);

/* ---- Initialisers */

// clang-format off
#ifdef __cplusplus
#define GEMMD_ZERO_ {}
#else
#define GEMMD_ZERO_ {0}
#endif
#define GEMMD_OPTIONS_INIT {sizeof(gemmd_options), NULL, NULL, NULL, 0, -1, 0}
#define GEMMD_INFO_INIT {sizeof(gemmd_info), "", "", "", "", 0, 0}
#define GEMMD_FILE_INIT {sizeof(gemmd_file), -1, 0}
#define GEMMD_ARRAY_INIT {sizeof(gemmd_array), NULL, GEMMD_NO_TYPE, 0, NULL, NULL, NULL, 0}
#define GEMMD_SET_INFO_INIT {sizeof(gemmd_set_info), "", "", 0, 0, 0}
#define GEMMD_PROBLEM_INIT \
    {sizeof(gemmd_problem), GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, \
     GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, NULL, 0, 1.0, 0.0, GEMMD_NO_ACTIVATION, GEMMD_DENSE, \
     GEMMD_PRIORITY_NORMAL, 0, 0, 0}
#define GEMMD_QUANTIZED_INIT \
    {sizeof(gemmd_quantized), GEMMD_NO_FORMAT, GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, \
     GEMMD_ZERO_, GEMMD_ZERO_, 0, 0, 0, 0}
#define GEMMD_NO_WEIGHT_ {GEMMD_ZERO_, NULL, 0}
#define GEMMD_LAYER_INIT \
    {sizeof(gemmd_layer), GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_NO_WEIGHT_, GEMMD_NO_WEIGHT_, \
     GEMMD_NO_WEIGHT_, GEMMD_NO_WEIGHT_, GEMMD_NO_WEIGHT_, GEMMD_NO_WEIGHT_, GEMMD_ZERO_, \
     GEMMD_ZERO_, 0.0, 0.0, GEMMD_NO_ACTIVATION, GEMMD_PRIORITY_NORMAL, 0, 0}
#define GEMMD_LOOKUP_INIT \
    {sizeof(gemmd_lookup), GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_PRIORITY_NORMAL, 0, 0}
// clang-format on

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
