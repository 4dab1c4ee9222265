/* The names that programs call the routines by. forward/binding.h says why each has several
 * entries. */
#include <errno.h>
#include <stdlib.h>

#include "client/blas/forward/binding.h"
#include "client/blas/interfaces.h"
#include "client/blas/offload/depot.h"
#include "client/blas/program/say.h"
#include "client/blas/route.h"

#define EXPORT __attribute__((visibility("default")))

/* X(symbol, interface, kind, number, integer), for the names with this prefix and suffix. */
#define FAMILY(X, prefix, suffix, gemm, complex_gemm, syrk, integer)                               \
    X(prefix##sgemm##suffix, gemm, SGEMM, float, integer)                                          \
    X(prefix##dgemm##suffix, gemm, DGEMM, double, integer)                                         \
    X(prefix##cgemm##suffix, complex_gemm, CGEMM, float _Complex, integer)                         \
    X(prefix##zgemm##suffix, complex_gemm, ZGEMM, double _Complex, integer)                        \
    X(prefix##ssyrk##suffix, syrk, SSYRK, float, integer)                                          \
    X(prefix##dsyrk##suffix, syrk, DSYRK, double, integer)
#define FORTRAN(X, prefix, suffix, integer)                                                        \
    FAMILY(X, prefix, suffix, FORTRAN_GEMM, FORTRAN_GEMM, FORTRAN_SYRK, integer)
#define CBLAS(X, prefix, suffix, integer)                                                          \
    FAMILY(X, prefix, suffix, CBLAS_GEMM, CBLAS_COMPLEX_GEMM, CBLAS_SYRK, integer)

#define ROUTINES(X)                                                                                \
    /* The system's BLAS, and the MKL in PyTorch. */                                               \
    FORTRAN(X, , _, int32_t)                                                                       \
    CBLAS(X, cblas_, , int32_t)                                                                    \
    /* The OpenBLAS inside PyPI's NumPy 2. */                                                      \
    FORTRAN(X, scipy_, _64_, int64_t)                                                              \
    CBLAS(X, scipy_cblas_, 64_, int64_t)                                                           \
    /* Inside its NumPy 1. */                                                                      \
    CBLAS(X, cblas_, 64_, int64_t)                                                                 \
    /* Inside its SciPy. */                                                                        \
    FORTRAN(X, scipy_, _, int32_t)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.

#define EACH_LIBRARY(X, ...)                                                                       \
    X(0, __VA_ARGS__)                                                                              \
    X(1, __VA_ARGS__)                                                                              \
    X(2, __VA_ARGS__)                                                                              \
    X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__) X(7, __VA_ARGS__)

#define PRIVATE_ENTRY(index, symbol, interface, number, integer)                                   \
    static void symbol##_##index(interface##_PARAMETERS(number, integer))                          \
    {                                                                                              \
        symbol##_call(symbol##_routine.targets[index], interface##_ARGUMENTS);                     \
    }

#define PRIVATE_ADDRESS(index, symbol) symbol##_##index,

#define DEFINE_ROUTINE(symbol, interface, kind, number, integer)                                   \
    EXPORT void symbol(interface##_PARAMETERS(number, integer));                                   \
    static struct routine symbol##_routine;                                                        \
                                                                                                   \
    static void symbol##_call(void *target, interface##_PARAMETERS(number, integer))               \
    {                                                                                              \
        struct gemm gemm = {kind, interface##_FIELDS};                                             \
        struct route route;                                                                        \
        if (route_begin(&gemm, &route))                                                            \
            return;                                                                                \
        if (!target)                                                                               \
            give_up(#symbol);                                                                      \
        ((void (*)(interface##_PARAMETERS(number, integer) interface##_HIDDEN(size_t)))target)(    \
            interface##_ARGUMENTS interface##_HIDDEN(1));                                          \
        route_end(&gemm, &route);                                                                  \
    }                                                                                              \
                                                                                                   \
    void symbol(interface##_PARAMETERS(number, integer))                                           \
    {                                                                                              \
        start();                                                                                   \
        symbol##_call(binding_resolve(&symbol##_routine, __builtin_return_address(0)),             \
                      interface##_ARGUMENTS);                                                      \
    }                                                                                              \
                                                                                                   \
    EACH_LIBRARY(PRIVATE_ENTRY, symbol, interface, number, integer)                                \
    static struct routine symbol##_routine = {                                                     \
        .name = #symbol, .exported = symbol, .entries = {EACH_LIBRARY(PRIVATE_ADDRESS, symbol)}};

#define ROUTINE_ADDRESS(symbol, ...) &symbol##_routine,

// NOLINTEND(bugprone-macro-parentheses)

/* A BLAS routine has no way to fail. */
static _Noreturn void give_up(const char *name)
{
    say("cannot compute %s: no other BLAS has it", name);
    abort();
}

static void start(void);

ROUTINES(DEFINE_ROUTINE)

static bool started;

/* Another library's constructor may multiply before this one's has run. */
__attribute__((constructor)) static void start(void)
{
    static struct routine *const routines[] = {ROUTINES(ROUTINE_ADDRESS) NULL};
    if (started)
        return;
    int number = errno;
    say_init();
    depot_init();
    binding_init(routines);
    started = true;
    errno = number;
}

/* The start-up code of every program and library calls the profiler's hook, if there is one, after
 * relocation and before its constructors. Wrapping dlopen instead would change whose search path
 * it follows. A sanitizer's own library calls this too, before anything can be checked. */
// NOLINTBEGIN(bugprone-reserved-identifier)
EXPORT void __gmon_start__(void);
__attribute__((no_sanitize("address", "thread"))) void __gmon_start__(void)
{
    if (started)
        binding_note_load(__builtin_return_address(0));
}
// NOLINTEND(bugprone-reserved-identifier)
