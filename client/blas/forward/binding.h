/* Which BLAS each caller would have reached without this library.
 *
 * A process may hold several, and the loader binds all their callers to our one exported entry.
 * A return address cannot tell those callers apart, since a tail call leaves none of its own. So a
 * routine also has private entries, each for one BLAS, and every import of the exported entry is
 * redirected to one of them as soon as the loader has made it: when the library has been loaded,
 * or, if it is bound lazily, in its first call. After that a call looks nothing up.
 *
 * Any thread may call these, and they leave errno alone. */
#ifndef CLIENT_BLAS_FORWARD_BINDING_H
#define CLIENT_BLAS_FORWARD_BINDING_H

#include <stddef.h>

enum {
    ROUTINE_LIBRARIES = 8 /* The callers of any more go straight to theirs. */
};

struct routine {
    const char *name;
    void *exported;
    void *entries[ROUTINE_LIBRARIES];
    void *_Atomic targets[ROUTINE_LIBRARIES]; /* What each of the entries forwards to. */
};

/* Once, before the others. The list ends with NULL. */
void binding_init(struct routine *const *routines);

/* For an address in an object that has just been loaded. */
void binding_note_load(const void *address);

/* The target for a call of the exported entry, or NULL if there is no other BLAS. */
void *binding_resolve(struct routine *routine, const void *return_address);

#endif
