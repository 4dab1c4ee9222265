/* Client processes for a test to kill. Start them while the test has no connection open: a thread
 * of the library could hold a lock of the sanitizer's at the fork. They may use `require` and
 * `assert_ok`, but nothing that calls ck_assert, which writes to Check's file even when it passes.
 */
#ifndef TESTS_SUPPORT_OFFSPRING_H
#define TESTS_SUPPORT_OFFSPRING_H

#include "tests/support/connection.h"

/* Like fork, but the child dies with the test. It should end in _exit. */
pid_t offspring_fork(void);

gemmd *offspring_connect(const struct test_daemon *daemon, enum transport transport);

/* Fails the test if the child had already ended. */
void offspring_kill(pid_t pid);

/* Zeroed, and shared with later children. */
void *offspring_share(size_t size_bytes);

#endif
