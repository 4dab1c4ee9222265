/* What every public function does at its edges: checks of its arguments, and its report. */
#ifndef CLIENT_LIB_API_H
#define CLIENT_LIB_API_H

#include "client/include/gemmd.h"
#include "proto/error.h"

/* Makes a failure this thread's last. `error` is read only then. */
gemmd_status api_report(enum status status, const struct error *error);

gemmd_status api_refuse_null(const char *function, const char *argument);

/* Returns from a public function whose argument is NULL. */
#define API_REQUIRE(argument)                                                                      \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return api_refuse_null(__func__, #argument);                                           \
    } while (0)

/* Whether a struct's `size` could be that of some release's. */
enum status api_check_size(size_t size, size_t known_bytes, const char *type, struct error *error);

/* For a struct that starts with its size: checks that, and that the fields past ours are zero. */
enum status api_check_struct(const void *given, size_t known_bytes, const char *type,
                             struct error *error);

/* An array of such structs has the stride of the first one's size, which must have been checked. */
const void *api_element(const void *array, size_t index);
enum status api_check_element(const void *array, size_t index, size_t known_bytes, const char *type,
                              struct error *error);

/* Fills a checked struct of the caller's from ours, but for its size. */
void api_fill_struct(void *given, const void *known, size_t known_bytes);

enum status api_check_flags(uint64_t flags, uint64_t known, struct error *error);

#define out_of_memory(error) failure((error), STATUS_NO_MEMORY, "the client is out of memory")

#endif
