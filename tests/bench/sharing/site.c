#include "tests/bench/sharing/site.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

#include "tests/bench/common/sample.h"

enum {
    START_TIMEOUT_MS = 60000,
    START_POLL_US = 10000
};

static int free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        die("cannot find a free port: %s", strerror(errno));
    close(fd);
    return ntohs(address.sin_port);
}

static int create_private(const char *path)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        die("cannot create %s: %s", path, strerror(errno));
    return fd;
}

static void write_key(const char *path, char public_key[KEY_CHARACTERS + 1])
{
    char secret_key[KEY_CHARACTERS + 1];
    if (zmq_curve_keypair(public_key, secret_key) != 0)
        die("cannot make a CURVE key: %s", zmq_strerror(errno));
    const int fd = create_private(path);
    dprintf(fd, "%s\n", secret_key);
    close(fd);
}

static void configure_curve(struct site *site, int config)
{
    char client_key[KEY_CHARACTERS + 1];
    snprintf(site->client_key_file, sizeof site->client_key_file, "%s/client.key", site->folder);
    snprintf(site->server_key_file, sizeof site->server_key_file, "%s/server.key", site->folder);
    write_key(site->client_key_file, client_key);
    write_key(site->server_key_file, site->server_key);
    dprintf(config, "secret_key_file = %s\n[tenant bench]\nkey = %s\n", site->server_key_file,
            client_key);
    site->remote.key_file = site->client_key_file;
    site->remote.server_key = site->server_key;
}

void site_start(struct site *site, const char *program, const char *device, bool curve)
{
    *site = (struct site){.folder = "/tmp/gemmd-bench-XXXXXX"};
    if (!mkdtemp(site->folder))
        die("cannot make a folder in /tmp: %s", strerror(errno));
    snprintf(site->config, sizeof site->config, "%s/gemmd.conf", site->folder);
    snprintf(site->ipc, sizeof site->ipc, "ipc://%s/gemmd.sock", site->folder);
    snprintf(site->tcp, sizeof site->tcp, "tcp://127.0.0.1:%d", free_port());
    site->local.endpoint = site->ipc;
    site->remote.endpoint = site->tcp;

    const int config = create_private(site->config);
    dprintf(config, "[daemon]\nlog_level = error\n");
    if (curve)
        configure_curve(site, config);
    else
        dprintf(config, "insecure = true\n");
    close(config);
    site->daemon =
        child_start((const char *[]){program, "--config", site->config, "--device", device,
                                     "--listen", site->ipc, "--listen", site->tcp, NULL});
}

void site_borrow(struct site *site, const char *endpoint)
{
    *site = (struct site){.local.endpoint = endpoint};
}

bool site_has_died(struct site *site)
{
    siginfo_t ended = {0};
    if (site->daemon.pid > 0)
        waitid(P_PID, (id_t)site->daemon.pid, &ended, WEXITED | WNOHANG | WNOWAIT);
    return ended.si_pid != 0;
}

gemmd_status site_connect(struct site *site, const struct address *address, gemmd **connection)
{
    const double deadline_us = now_us() + START_TIMEOUT_MS * 1e3;
    for (;;) {
        const gemmd_status status = connection_open(address, connection);
        if (status != GEMMD_DISCONNECTED || site->daemon.pid == 0 || site_has_died(site) ||
            now_us() > deadline_us)
            return status;
        usleep(START_POLL_US);
    }
}

struct address site_echo(struct site *site)
{
    if (site->echo.pid == 0) {
        const char *key_file = site->remote.key_file ? site->server_key_file : NULL;
        site->echo = child_start((const char *[]){"/proc/self/exe", "--as-echo", key_file, NULL});
        child_hear(&site->echo, site->echo_endpoint, sizeof site->echo_endpoint, START_TIMEOUT_MS);
    }
    struct address address = site->remote;
    address.endpoint = site->echo_endpoint;
    return address;
}

double site_memory_kib(const struct site *site)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/status", (int)site->daemon.pid);
    FILE *status = fopen(text, "re");
    if (!status)
        return NAN;
    double kib = NAN;
    while (fgets(text, sizeof text, status))
        if (strncmp(text, "VmRSS:", 6) == 0)
            kib = strtod(text + 6, NULL);
    fclose(status);
    return kib;
}

void site_stop(struct site *site)
{
    if (site->echo.pid > 0)
        child_stop(&site->echo, SIGKILL);
    if (site->daemon.pid > 0) {
        child_stop(&site->daemon, SIGKILL);
        struct child remover = child_start((const char *[]){"rm", "-rf", site->folder, NULL});
        child_stop(&remover, 0);
    }
    *site = (struct site){0};
}
