/* A weight's description as a row of numbers, which is equal for just the same description. Its
 * protobuf form would serve too, but takes ten times as long to make. */
#ifndef CLIENT_LIB_SESSION_SIGNATURE_H
#define CLIENT_LIB_SESSION_SIGNATURE_H

#include "proto/base/scratchpad.h"
#include "proto/wire/gemmd.pb-c.h"

/* For a weight whose places are all handles. Gives the size in bytes, or 0 without memory. The last
 * view's place comes last. */
size_t signature_write(const Gemmd__Wire__Weight *weight, struct scratchpad *pad);

#endif
