/* The test plays the service manager: it owns the notification socket and the listening ones. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/support/placement.h"

enum {
    FIRST_PASSED_FD = 3,
    PASSED_COUNT = 3
};

static struct test_daemon gemmd_daemon;
static char folder[80];
static int passed[PASSED_COUNT];

static struct sockaddr_un address_of(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", folder, name);
    return address;
}

static void make_folder(void)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/gemmd-XXXXXX", temporary ? temporary : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder));
}

static void remove_folder(void)
{
    unlink(address_of("s").sun_path);
    unlink(address_of("s.local").sun_path);
    ck_assert_msg(rmdir(folder) == 0, "the daemon wrote beside the manager's sockets");
}

static int open_socket(int type, const void *address, socklen_t length)
{
    const int fd = socket(((const struct sockaddr *)address)->sa_family, type | SOCK_CLOEXEC, 0);
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(bind(fd, address, length), 0);
    ck_assert(type == SOCK_DGRAM || listen(fd, 16) == 0);
    return fd;
}

static int open_unix_socket(int type, const char *name)
{
    const struct sockaddr_un address = address_of(name);
    return open_socket(type, &address, sizeof address);
}

/* Only the watchdog's messages may come before it. */
static void expect_message(int fd, const char *start)
{
    char message[256];
    do {
        const ssize_t length = recv(fd, message, sizeof message - 1, 0);
        ck_assert_int_gt(length, 0);
        message[length] = '\0';
    } while (strcmp(message, "WATCHDOG=1") == 0 && strcmp(start, message) != 0);
    ck_assert_msg(strstr(message, start) == message, "got %s, not %s", message, start);
}

START_TEST(the_manager_hears_of_each_state_and_the_watchdog_is_fed)
{
    const int manager = open_unix_socket(SOCK_DGRAM, "s");
    setenv("NOTIFY_SOCKET", address_of("s").sun_path, 1);
    setenv("WATCHDOG_USEC", "900000", 1);
    unsetenv("WATCHDOG_PID");
    daemon_start(&gemmd_daemon, &(struct daemon_options){.device = "cpu"});
    expect_message(manager, "READY=1\n");
    for (int i = 0; i < 3; i++)
        expect_message(manager, "WATCHDOG=1");

    daemon_configure(&gemmd_daemon, "nonsense");
    kill(gemmd_daemon.pid, SIGHUP);
    expect_message(manager, "RELOADING=1\nMONOTONIC_USEC=");
    expect_message(manager, "READY=1\nSTATUS=Serving with the old config");

    kill(gemmd_daemon.pid, SIGINT);
    expect_message(manager, "STOPPING=1\n");
    ck_assert_int_eq(daemon_end(&gemmd_daemon, 0), 0);
    daemon_stop(&gemmd_daemon);
}

/* Runs in each child, between its fork and its exec. */
static void pass_sockets(void)
{
    int clear[PASSED_COUNT];
    for (int i = 0; i < PASSED_COUNT; i++)
        clear[i] = fcntl(passed[i], F_DUPFD_CLOEXEC, FIRST_PASSED_FD + PASSED_COUNT);
    for (int i = 0; i < PASSED_COUNT; i++)
        dup2(clear[i], FIRST_PASSED_FD + i);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    setenv("LISTEN_PID", pid, 1);
    setenv("LISTEN_FDS", "3", 1);
}

START_TEST(activated_sockets_serve_every_transport_and_outlast_the_daemon)
{
    struct sockaddr_in tcp = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    passed[0] = open_unix_socket(SOCK_SEQPACKET, "s.local");
    passed[1] = open_unix_socket(SOCK_STREAM, "s");
    passed[2] = open_socket(SOCK_STREAM, &tcp, sizeof tcp);
    ck_assert_int_eq(getsockname(passed[2], (struct sockaddr *)&tcp, &(socklen_t){sizeof tcp}), 0);
    pthread_atfork(NULL, NULL, pass_sockets);

    struct test_daemon activated;
    snprintf(activated.ipc, sizeof activated.ipc, "ipc://%s/s", folder);
    snprintf(activated.tcp, sizeof activated.tcp, "tcp://127.0.0.1:%d", ntohs(tcp.sin_port));
    const char *const also_in_the_config[] = {"--listen", activated.ipc, NULL};
    const struct recipe recipe = recipe_plain(ELEMENT_F32, 5, 6, 7);

    for (int start = 0; start < 2; start++) {
        daemon_start(&gemmd_daemon,
                     &(struct daemon_options){.arguments = also_in_the_config, .device = "cpu"});
        for (enum transport transport = 0; transport < TRANSPORT_COUNT; transport++) {
            gemmd *connection = connection_open(&activated, transport);
            recipe_run(connection, &recipe);
            gemmd_close(connection);
        }
        daemon_stop(&gemmd_daemon);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("systemd");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_checked_fixture(cases, make_folder, remove_folder);
    tcase_add_test(cases, the_manager_hears_of_each_state_and_the_watchdog_is_fed);
    tcase_add_test(cases, activated_sockets_serve_every_transport_and_outlast_the_daemon);
    return suite;
}
