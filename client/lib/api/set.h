/* Opening sets. */
#ifndef CLIENT_LIB_API_SET_H
#define CLIENT_LIB_API_SET_H

#include "client/lib/session/resident.h"

/* Makes a resident, with one reference, from the Result of a SetOpen or a SetPut. */
enum status set_read_result(struct queue *queue, const Gemmd__Wire__Result *result,
                            struct resident **resident, struct error *error);

/* Replaces the set's page with the tensors that a Result describes. */
enum status set_read_page(struct resident *set, const Gemmd__Wire__Result *result,
                          struct error *error);

/* Blocks, and gives one reference. `version` may be NULL. */
enum status set_open_resident(gemmd *connection, const char *name, size_t name_length,
                              const char *version, struct resident **resident, struct error *error);

/* Drops a reference, if `resident` is not NULL, and sends the Close that this may leave. */
void set_let_go(gemmd *connection, struct resident *resident);

void set_read_info(const Gemmd__Wire__SetInfo *from, gemmd_set_info *info);

/* Checks the form of a name, and makes it a message's field without copying it. */
enum status set_name_field(const char *name, size_t length, ProtobufCBinaryData *field,
                           struct error *error);

/* The same for a version, which may be NULL. */
enum status set_version_field(const char *version, ProtobufCBinaryData *field, struct error *error);

#endif
