/* The declarations of gemmd.h in release 0.1. This copy never changes. */
#ifndef GEMMD_H
#define GEMMD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#if defined(__GNUC__) && __GNUC__ >= 11
#define GEMMD_UNREAD_(argument) __attribute__((access(none, argument)))
#else
#define GEMMD_UNREAD_(argument)
#endif

typedef enum gemmd_status {
    GEMMD_PENDING = -1,
    GEMMD_OK = 0,
    GEMMD_INVALID = 1,
    GEMMD_UNSUPPORTED = 2,
    GEMMD_NOT_FOUND = 3,
    GEMMD_DENIED = 4,
    GEMMD_QUOTA = 5,
    GEMMD_NO_MEMORY = 6,
    GEMMD_STALE = 7,
    GEMMD_DEPENDENCY = 8,
    GEMMD_DEADLINE = 9,
    GEMMD_CANCELLED = 10,
    GEMMD_DISCONNECTED = 11,
    GEMMD_DEVICE_LOST = 12,
    GEMMD_STORAGE = 13,
} gemmd_status;

const char *gemmd_error(void);
const char *gemmd_status_name(gemmd_status status);
const char *gemmd_release(void);

typedef struct gemmd gemmd;

typedef struct gemmd_options {
    size_t size;
    const char *endpoint;
    const char *key_file;
    const char *server_key;
    int32_t timeout_ms;
    int32_t device;
    uint64_t flags;
} gemmd_options;

#define GEMMD_NO_SHARED_MEMORY 1u

gemmd_status gemmd_connect(const gemmd_options *options, gemmd **connection);
void gemmd_close(gemmd *connection);

typedef struct gemmd_info {
    size_t size;
    char release[32];
    char tenant[72];
    char device_name[16];
    char model[64];
    int32_t device_count;
    int32_t shared_memory;
} gemmd_info;

gemmd_status gemmd_ping(gemmd *connection, gemmd_info *info);
gemmd_status gemmd_stats(gemmd *connection, char **json);
gemmd_status gemmd_alloc(gemmd *connection, size_t size_bytes, void **data);
gemmd_status gemmd_free(gemmd *connection, void *data);

typedef struct gemmd_call gemmd_call;

gemmd_status gemmd_call_wait(gemmd_call *call, int timeout_ms);
gemmd_status gemmd_call_status(gemmd_call *call, size_t index);
void gemmd_call_progress(gemmd_call *call, uint64_t *done_bytes, uint64_t *total_bytes);
void gemmd_call_cancel(gemmd_call *call);
void gemmd_call_free(gemmd_call *call);
gemmd_status gemmd_fd(gemmd *connection, int *fd);
gemmd_call *gemmd_next_ended(gemmd *connection);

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

typedef uint64_t gemmd_tensor;
typedef uint64_t gemmd_set;

typedef struct gemmd_array {
    size_t size;
    const char *name;
    gemmd_type type;
    int32_t rank;
    const int64_t *shape;
    const void *data;
} gemmd_array;

gemmd_status gemmd_tensor_create(gemmd *connection, const gemmd_array *array, gemmd_tensor *tensor);
gemmd_status gemmd_tensor_open(gemmd *connection, const char *name, gemmd_tensor *tensor);
gemmd_status gemmd_tensor_describe(gemmd *connection, gemmd_tensor tensor, gemmd_array *array);
gemmd_status gemmd_tensor_write(gemmd *connection, gemmd_tensor tensor, uint64_t offset_bytes,
                                const void *data, uint64_t size_bytes, gemmd_call **call);
gemmd_status gemmd_tensor_read(gemmd *connection, gemmd_tensor tensor, uint64_t offset_bytes,
                               void *data, uint64_t size_bytes, gemmd_call **call);
gemmd_status gemmd_tensor_close(gemmd *connection, gemmd_tensor tensor);

#define GEMMD_PUBLISH 1u
#define GEMMD_IF_ABSENT 2u

gemmd_status gemmd_set_put(gemmd *connection, const char *name, const gemmd_array *arrays,
                           size_t count, uint64_t flags, gemmd_set *set, gemmd_call **call);
gemmd_status gemmd_set_open(gemmd *connection, const char *name, const char *version,
                            gemmd_set *set);

typedef struct gemmd_set_info {
    size_t size;
    char name[200];
    char version[72];
    uint64_t size_bytes;
    uint64_t tensor_count;
    uint64_t flags;
} gemmd_set_info;

gemmd_status gemmd_set_describe(gemmd *connection, gemmd_set set, gemmd_set_info *info);
gemmd_status gemmd_set_tensor(gemmd *connection, gemmd_set set, const char *name,
                              gemmd_tensor *tensor);
gemmd_status gemmd_set_tensor_at(gemmd *connection, gemmd_set set, size_t index,
                                 gemmd_tensor *tensor);
gemmd_status gemmd_set_close(gemmd *connection, gemmd_set set);
gemmd_status gemmd_set_remove(gemmd *connection, const char *name);
gemmd_status gemmd_set_list(gemmd *connection,
                            void (*visit)(void *context, const gemmd_set_info *info),
                            void *context);

typedef struct gemmd_view {
    gemmd_type type;
    uint32_t reserved;
    int64_t rows, cols;
    int64_t row_stride, col_stride;
    int64_t groups, group_stride;
    void *data;
    gemmd_tensor tensor;
    int64_t offset;
} gemmd_view;

gemmd_view gemmd_matrix(gemmd_type type, int64_t rows, int64_t cols, const void *data)
    GEMMD_UNREAD_(4);
gemmd_view gemmd_transpose(gemmd_view view);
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
    GEMMD_RAGGED_M = 1,
    GEMMD_RAGGED_K = 2,
} gemmd_ragged;

typedef enum gemmd_priority {
    GEMMD_PRIORITY_NORMAL = 0,
    GEMMD_PRIORITY_LOW = 1,
    GEMMD_PRIORITY_HIGH = 2,
} gemmd_priority;

#define GEMMD_TF32 1u

typedef struct gemmd_problem {
    size_t size;
    gemmd_view a;
    gemmd_view b;
    gemmd_view c;
    gemmd_view d;
    gemmd_view bias;
    gemmd_view scale_a;
    gemmd_view scale_b;
    gemmd_view sizes;
    const gemmd_view *b_list;
    size_t b_count;
    double alpha, beta;
    gemmd_activation activation;
    gemmd_ragged ragged;
    gemmd_priority priority;
    uint32_t deadline_ms;
    uint64_t flags;
} gemmd_problem;

gemmd_status gemmd_matmul(gemmd *connection, const gemmd_problem *problems, size_t count,
                          gemmd_call **call);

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
