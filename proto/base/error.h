/* Status codes, and the message that goes with a failure. */
#ifndef PROTO_ERROR_H
#define PROTO_ERROR_H

/* The numbers are those of gemmd.proto and gemmd.h. */
enum status {
    STATUS_OK,
    STATUS_INVALID,
    STATUS_UNSUPPORTED,
    STATUS_NOT_FOUND,
    STATUS_DENIED,
    STATUS_QUOTA,
    STATUS_NO_MEMORY,
    STATUS_STALE,
    STATUS_DEPENDENCY,
    STATUS_DEADLINE,
    STATUS_CANCELLED,
    STATUS_DISCONNECTED,
    STATUS_DEVICE_LOST,
    STATUS_STORAGE,
    STATUS_COUNT
};

struct error {
    enum status status;
    char message[380];
};

/* Fills `error`, cutting a long message short. An argument may be the error's own message. */
void error_format(struct error *error, enum status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, with the status as its value: `return failure(error, STATUS_INVALID, "...")`. It is a
 * macro so that analysers see that value. */
#define failure(error, status, ...) (error_format((error), (status), __VA_ARGS__), (status))

/* Such as "not_found". */
const char *status_name(enum status status);

#endif
