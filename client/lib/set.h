/* Opening sets, and opening them again in a later session. */
#ifndef CLIENT_LIB_SET_H
#define CLIENT_LIB_SET_H

#include "client/lib/connection.h"

/* Makes a resident, with one reference, from the Result of a SetOpen or a SetPut. */
enum status set_read_result(struct gemmd *connection, const Gemmd__Wire__Result *result,
                            struct resident **resident, struct error *error);

void set_read_info(const Gemmd__Wire__SetInfo *from, gemmd_set_info *info);

/* Checks the form of a name, and makes it a message's field without copying it. */
enum status set_name_field(const char *name, size_t length, ProtobufCBinaryData *field,
                           struct error *error);

/* Gives a resident of an earlier session a handle in this one, or fails as stale. It waits, so the
 * caller must look up its handles afresh, and check its session. */
enum status set_reopen(struct gemmd *connection, struct resident *resident, struct error *error);

#endif
