/* For the protocol's fuzz targets: a link to a core with a fake device, whose replies are checked
 * and thrown away. With GEMMD_FUZZ_STRICT set, it aborts when a request fails. */
#ifndef TESTS_FUZZ_CONVERSATION_H
#define TESTS_FUZZ_CONVERSATION_H

#include "daemon/io/link/link.h"

/* Gives a link with a session, whose token is zeros. Its first handle is 2^20. An operator is an
 * administrator, who may load /model, and whose client takes sets in pages. */
struct link *conversation_begin(bool as_operator);

/* Steps the core and sends the replies; after a pause, the device has finished. False once the link
 * is closed. */
bool conversation_continue(uint32_t pause_ms);

/* Closes the link, and aborts unless all that the session held has been freed. */
void conversation_end(void);

#endif
