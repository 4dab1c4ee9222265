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
    GEMMD_STALE = 7,      /* What the handle stood for did not outlast a reconnection. */
    GEMMD_DEPENDENCY = 8, /* It reads a tensor whose last write failed. */
    GEMMD_DEADLINE = 9,
    GEMMD_CANCELLED = 10,
    GEMMD_DISCONNECTED = 11,
    GEMMD_DEVICE_LOST = 12,
    GEMMD_STORAGE = 13, /* The daemon could not write its state directory. */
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
 * A function whose last argument is `call` blocks when that is NULL. Otherwise it starts the work,
 * waiting only while too much is in flight, and gives a call. Its arguments are read before it
 * returns, but the matrices and results that they point to are in use until the call has ended. If
 * the function fails, there is no call; if it succeeds, the call may still fail.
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
} gemmd_type;

/* Handles are numbers, never 0 and never reused, so a freed or foreign one is an error. */
typedef uint64_t gemmd_tensor;
typedef uint64_t gemmd_set;

/* A row-major array with no gaps. */
typedef struct gemmd_array {
    size_t size;
    const char *name; /* Within its set; NULL or "" for a lone tensor. */
    gemmd_type type;
    int32_t rank;
    const int64_t *shape;
    const void *data;
} gemmd_array;

/* A writable tensor that ends with the session. It starts as array->data, or as zeros for NULL. */
gemmd_status gemmd_tensor_create(gemmd *connection, const gemmd_array *array, gemmd_tensor *tensor);

/* Opens [TENANT/]SET:TENSOR, or the only tensor of [TENANT/]SET. */
gemmd_status gemmd_tensor_open(gemmd *connection, const char *name, gemmd_tensor *tensor);

/* Fills `array`, but for `data`. Its pointers last as long as the handle. */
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

/* The handle keeps the content that it opened. With a `version`, any other content is stale. */
gemmd_status gemmd_set_open(gemmd *connection, const char *name, const char *version,
                            gemmd_set *set);

typedef struct gemmd_set_info {
    size_t size;
    char name[200];   /* TENANT/SET */
    char version[72]; /* A hash of the content, the same on every daemon. */
    uint64_t size_bytes;
    uint64_t tensor_count;
    uint64_t flags; /* GEMMD_PUBLISH */
} gemmd_set_info;

gemmd_status gemmd_set_describe(gemmd *connection, gemmd_set set, gemmd_set_info *info);

/* Open a tensor of the set by name (NULL for its only one), or by its index in the order of the
 * names. The new handle is closed by itself, and may outlive the set's. A tensor whose type is a
 * later release's is GEMMD_UNSUPPORTED. */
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

/* ---- Products */

/* Element (g, i, j) is offset + g * group_stride + i * row_stride + j * col_stride elements from
 * `data`, or from the start of `tensor`. Strides may be negative, and 0 on an input. A view whose
 * type is GEMMD_NO_TYPE is absent. */
typedef struct gemmd_view {
    gemmd_type type;
    uint32_t reserved; /* 0 */
    int64_t rows, cols;
    int64_t row_stride, col_stride;
    int64_t groups, group_stride; /* For a stack of matrices, in a ragged product; else 0. */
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

typedef enum gemmd_activation {
    GEMMD_NO_ACTIVATION = 0,
    GEMMD_RELU = 1,
    GEMMD_GELU = 2,
    GEMMD_GELU_TANH = 3,
    GEMMD_SILU = 4,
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

#define GEMMD_TF32 1u /* f32 inputs may be cut to tf32, for speed. */

/* D = activation(alpha * (A·B) * scale_a * scale_b + beta * C + bias) */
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
} gemmd_problem;

/* Runs any number of problems. A bad one fails alone. A vector above is one row or one column. */
gemmd_status gemmd_matmul(gemmd *connection, const gemmd_problem *problems, size_t count,
                          gemmd_call **call);

/* ---- Initialisers */

// clang-format off
#ifdef __cplusplus
#define GEMMD_ZERO_ {}
#else
#define GEMMD_ZERO_ {0}
#endif
#define GEMMD_OPTIONS_INIT {sizeof(gemmd_options), NULL, NULL, NULL, 0, -1, 0}
#define GEMMD_INFO_INIT {sizeof(gemmd_info), "", "", "", "", 0, 0}
#define GEMMD_ARRAY_INIT {sizeof(gemmd_array), NULL, GEMMD_NO_TYPE, 0, NULL, NULL}
#define GEMMD_SET_INFO_INIT {sizeof(gemmd_set_info), "", "", 0, 0, 0}
#define GEMMD_PROBLEM_INIT \
    {sizeof(gemmd_problem), GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, \
     GEMMD_ZERO_, GEMMD_ZERO_, GEMMD_ZERO_, NULL, 0, 1.0, 0.0, GEMMD_NO_ACTIVATION, GEMMD_DENSE, \
     GEMMD_PRIORITY_NORMAL, 0, 0}
// clang-format on

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
