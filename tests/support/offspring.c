#include "tests/support/offspring.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t offspring_fork(void)
{
    const pid_t parent = getpid(), pid = fork();
    require(pid >= 0, "cannot fork");
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(1);
    return pid;
}

gemmd *offspring_connect(const struct test_daemon *daemon, enum transport transport)
{
    const gemmd_options options = connection_options(daemon, transport);
    gemmd *connection;
    assert_ok(gemmd_connect(&options, &connection));
    return connection;
}

/* A child that fails has told Check why, and a second message would hide that one. */
void offspring_kill(pid_t pid)
{
    int status = 0;
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    if (WIFEXITED(status))
        _exit(1);
    require(WTERMSIG(status) == SIGKILL, "a client died of signal %d", WTERMSIG(status));
}

void *offspring_share(size_t size_bytes)
{
    void *memory =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "cannot map shared memory");
    return memory;
}
