/* Decodes the fields that many messages have. A refusal stops nothing and keeps the last reason,
 * since a refused write must still say which tensor it was for. */
#ifndef DAEMON_IO_LINK_FIELDS_H
#define DAEMON_IO_LINK_FIELDS_H

#include "daemon/core/request.h"
#include "proto/wire/gemmd.pb-c.h"

/* The value; or 0, with the refusal set, unless it is below `count`. */
int decode_enum(const char *name, int value, int count, struct error *refusal);

/* `message` may be NULL. */
struct place decode_place(const Gemmd__Wire__Place *message, struct error *refusal);

/* Refuses a message with a field that this daemon does not know. It does not look inside others. */
enum status decode_check_known(const ProtobufCMessage *message, struct error *error);

#endif
