#include "tests/support/daemon.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ARGUMENTS = 64,
    PAUSE_US = 2000,
    MAX_PAUSES = 60 * 1000000 / PAUSE_US
};

struct test_daemon shared_daemon;
static const struct daemon_options *shared_options;

bool test_pause(int *turn)
{
    usleep(PAUSE_US);
    return ++*turn < MAX_PAUSES;
}

static const char *test_device(void)
{
    const char *device = getenv("GEMMD_TEST_DEVICE");
    return device ? device : "cpu";
}

bool test_device_is_gpu(void)
{
    return strcmp(test_device(), "cpu") != 0;
}

const char *test_binary(const char *name)
{
    static char path[PATH_MAX + NAME_MAX];
    ck_assert_ptr_nonnull(realpath("/proc/self/exe", path));
    snprintf(strrchr(path, '/'), NAME_MAX, "/../bin/%s", name);
    return path;
}

struct path {
    char text[128];
};

static struct path path_of(const struct test_daemon *daemon, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", daemon->directory, name);
    return path;
}

/* Moves *offset past each whole line that it reads. */
static const char *search_log(const struct test_daemon *daemon, const char *text, long *offset)
{
    static char line[4096];
    const char *found = NULL;
    FILE *log = fopen(path_of(daemon, "log").text, "re");
    require(log && fseek(log, *offset, SEEK_SET) == 0, "cannot read the daemon's log");
    while (!found && fgets(line, sizeof line, log) && !feof(log)) {
        *offset = ftell(log);
        line[strcspn(line, "\n")] = '\0';
        found = strstr(line, text);
    }
    fclose(log);
    return found ? found + strlen(text) : NULL;
}

const char *daemon_find_log(const struct test_daemon *daemon, const char *text)
{
    long offset = 0;
    return search_log(daemon, text, &offset);
}

static void print_log(const struct test_daemon *daemon)
{
    long offset = 0;
    for (const char *line; (line = search_log(daemon, "", &offset));)
        fprintf(stderr, "%s\n", line);
}

static bool has_ended(const struct test_daemon *daemon)
{
    siginfo_t info = {0};
    return daemon->pid == 0 ||
           (waitid(P_PID, daemon->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid);
}

const char *daemon_await_log(struct test_daemon *daemon, const char *text)
{
    for (int turn = 0;;) {
        const bool ended = has_ended(daemon);
        const char *rest = search_log(daemon, text, &daemon->log_offset);
        if (rest)
            return rest;
        if (ended || !test_pause(&turn)) {
            print_log(daemon);
            ck_abort_msg("the daemon did not log \"%s\"", text);
        }
    }
}

void daemon_configure(struct test_daemon *daemon, const char *config)
{
    FILE *file = fopen(path_of(daemon, "config").text, "we");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "[daemon]\n%s%s\n",
            getenv("GEMMD_TEST_PORTABLE") ? "portable_kernels = true\n" : "", config ? config : "");
    ck_assert_int_eq(fclose(file), 0);
}

static pid_t spawn(const char *const *arguments, const char *log_path)
{
    const int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    ck_assert_int_ge(log, 0);
    const pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
            dup2(log, STDERR_FILENO) >= 0)
            execv(arguments[0], (char *const *)arguments);
        perror(arguments[0]);
        _exit(127);
    }
    close(log);
    ck_assert_int_gt(pid, 0);
    return pid;
}

static void launch(struct test_daemon *daemon)
{
    const struct daemon_options *options = &daemon->options;
    const struct path config = path_of(daemon, "config"), state = path_of(daemon, "state");
    const char *arguments[MAX_ARGUMENTS] = {
        test_binary("gemmd"), "--config",  config.text,
        "--listen",           daemon->ipc, "--listen",
        daemon->tcp,          "--device",  options->device ? options->device : test_device()};
    size_t count = 9;
    if (!options->secure)
        arguments[count++] = "--insecure";
    if (options->durable) {
        arguments[count++] = "--state-dir";
        arguments[count++] = state.text;
    }
    for (const char *const *more = options->arguments; more && *more; more++) {
        ck_assert_uint_lt(count, MAX_ARGUMENTS - 1);
        arguments[count++] = *more;
    }
    daemon->pid = spawn(arguments, path_of(daemon, "log").text);
    const char *address = daemon_await_log(daemon, "listening on tcp://");
    snprintf(daemon->tcp, sizeof daemon->tcp, "tcp://%.*s", (int)strcspn(address, " "), address);
    daemon_await_log(daemon, "gemmd: ready");
}

void daemon_start(struct test_daemon *daemon, const struct daemon_options *options)
{
    *daemon = (struct test_daemon){.tcp = "tcp://127.0.0.1:*"};
    if (options)
        daemon->options = *options;
    const char *temporary = getenv("TMPDIR");
    snprintf(daemon->directory, sizeof daemon->directory, "%s/gemmd-XXXXXX",
             temporary ? temporary : "/tmp");
    ck_assert_msg(mkdtemp(daemon->directory), "cannot create %s", daemon->directory);
    snprintf(daemon->ipc, sizeof daemon->ipc, "ipc://%s/gemmd.sock", daemon->directory);
    daemon_configure(daemon, daemon->options.config);
    launch(daemon);
}

int daemon_end(struct test_daemon *daemon, int signal)
{
    int status;
    ck_assert_int_gt(daemon->pid, 0);
    ck_assert_int_eq(kill(daemon->pid, signal), 0);
    ck_assert_int_eq(waitpid(daemon->pid, &status, 0), daemon->pid);
    daemon->pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void daemon_restart(struct test_daemon *daemon)
{
    if (daemon->pid)
        daemon_end(daemon, SIGKILL);
    launch(daemon);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* False, with the log printed, unless it ended well. */
static bool stop(struct test_daemon *daemon)
{
    const int status = daemon->pid ? daemon_end(daemon, SIGTERM) : 0;
    if (status != 0) {
        print_log(daemon);
        fprintf(stderr, "the daemon ended with status %d\n", status);
    }
    return nftw(daemon->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0 && status == 0;
}

void daemon_stop(struct test_daemon *daemon)
{
    ck_assert_msg(stop(daemon), "the daemon did not stop cleanly");
}

static void start_shared(void)
{
    daemon_start(&shared_daemon, shared_options);
}

/* Check does not count a failure in the teardown of a whole set of cases. */
static void stop_shared(void)
{
    if (!stop(&shared_daemon))
        test_fail_program();
}

static TCase *add_cases(Suite *suite, const char *name)
{
    TCase *cases = tcase_create(name);
    tcase_set_timeout(cases, TEST_TIMEOUT_S);
    suite_add_tcase(suite, cases);
    return cases;
}

TCase *shared_daemon_cases(Suite *suite, const struct daemon_options *options)
{
    TCase *cases = add_cases(suite, "shared");
    shared_options = options;
    tcase_add_unchecked_fixture(cases, start_shared, stop_shared);
    return cases;
}

TCase *private_daemon_cases(Suite *suite)
{
    return add_cases(suite, "private");
}
