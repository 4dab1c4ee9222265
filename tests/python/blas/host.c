/* Usage: host SCENE
 * A program that multiplies, and prints what it can tell about its own state. */
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#include "tests/python/blas/dgemm.h"

static void show_product(double a, double b)
{
    printf("%a\n", multiply(dgemm_, a, b));
}

static void keeps_errno(void)
{
    for (int call = 0; call < 3; call++) {
        errno = EDOM;
        multiply(dgemm_, 2, 3);
        printf("%d\n", errno);
    }
}

static void keeps_flags(void)
{
    static const double factors[][2] = {{2, 3}, {1e200, 1e200}, {1e-200, 1e-200}, {1 / 0., 0}};
    for (int i = 0; i < 8; i++) {
        feclearexcept(FE_ALL_EXCEPT);
        if (i >= 4)
            feraiseexcept(FE_DIVBYZERO);
        multiply(dgemm_, factors[i % 4][0], factors[i % 4][1]);
        printf("%d\n", fetestexcept(FE_ALL_EXCEPT));
    }
}

static void keeps_rounding(void)
{
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (int i = 0; i < 4; i++) {
        fesetround(modes[i]);
        show_product(0.1, 0.3);
        show_product(-0.1, 0.3);
        printf("%d\n", fegetround());
    }
}

static void leave_quietly(int number)
{
    printf("signal %d\n", number);
    exit(0);
}

static void keeps_traps(void)
{
    signal(SIGFPE, leave_quietly);
    feenableexcept(FE_ALL_EXCEPT);
    show_product(2, 3);
    fedisableexcept(FE_INEXACT);
    show_product(2, 3);
    show_product(1e200, 1e200);
}

static void keeps_signals(void)
{
    show_product(2, 3);
    sigset_t mask, awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, &mask);
    kill(getpid(), SIGUSR1);
    printf("%d\n", sigwaitinfo(&awaited, NULL));
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("%d %d\n", sigismember(&mask, number), action.sa_handler == SIG_DFL);
    }
}

static void on_tick(int number)
{
    (void)number;
}

static void is_interrupted(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    double sum = 0;
    for (int i = 1; i <= 200; i++)
        sum += multiply(dgemm_, i, 3);
    alarm(0);
    printf("%g\n", sum);
}

static void ends_its_last_thread(void)
{
    show_product(2, 3);
    pthread_exit(NULL);
}

static void *multiply_when_cancelled(void *product)
{
    pthread_cancel(pthread_self());
    *(double *)product = multiply(dgemm_, 2, 3);
    pthread_testcancel();
    return NULL;
}

static void cancels_a_thread(void)
{
    double product = 0;
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, multiply_when_cancelled, &product);
    pthread_join(thread, &result);
    printf("%g %d\n", product, result == PTHREAD_CANCELED);
    show_product(4, 5);
}

static void multiply_at_exit(void)
{
    show_product(4, 5);
}

static void multiplies_at_exit(void)
{
    atexit(multiply_at_exit);
    show_product(2, 3);
}

static void executes(void)
{
    multiply(dgemm_, 2, 3);
    printf("%d %d\n", (int)wait(NULL), errno == ECHILD);
    fflush(stdout);
    execle("/bin/ls", "ls", "/proc/self/fd", NULL, (char *[]){NULL});
}

static void keeps_stderr_unused(void)
{
    show_product(2, 3);
    printf("%d\n", fwide(stderr, 0));
}

static void reuses_stderr(void)
{
    FILE *data = tmpfile();
    dup2(fileno(data), STDERR_FILENO);
    show_product(2, 3);
    printf("%ld\n", (long)lseek(STDERR_FILENO, 0, SEEK_END));
}

int main(int count, char **arguments)
{
#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(keeps_errno),          SCENE(keeps_flags),
                  SCENE(keeps_rounding),       SCENE(keeps_traps),
                  SCENE(keeps_signals),        SCENE(is_interrupted),
                  SCENE(ends_its_last_thread), SCENE(cancels_a_thread),
                  SCENE(multiplies_at_exit),   SCENE(executes),
                  SCENE(reuses_stderr),        SCENE(keeps_stderr_unused)};
    for (size_t i = 0; count == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(scenes[i].name, arguments[1]) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
