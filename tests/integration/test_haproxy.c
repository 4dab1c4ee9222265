/* Two daemons behind HAProxy, with deploy/haproxy.cfg moved to loopback. */
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/connection.h"

#define HAPROXY "/usr/sbin/haproxy"
#define EXAMPLE "deploy/haproxy.cfg"

enum {
    CLIENT_COUNT = 6,
    SIDE = 32,
    RESULTS_PER_PHASE = 50
};

static struct client {
    pthread_t thread;
    gemmd *connection;
    atomic_int results;
} clients[CLIENT_COUNT];

static struct test_daemon daemons[2], front;
static float weight[SIDE][SIDE];
static atomic_bool stopping;

static void write_checkpoint(char *path)
{
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            weight[i][j] = (float)((i * 7 + j * 3) % 11 - 5);
    char header[128];
    const uint64_t length =
        (uint64_t)snprintf(header, sizeof header,
                           "{\"w\":{\"dtype\":\"F32\",\"shape\":[%d,%d],\"data_offsets\":[0,%zu]}}",
                           SIDE, SIDE, sizeof weight);
    FILE *file = fdopen(mkstemp(path), "w");
    ck_assert_ptr_nonnull(file);
    fwrite(&length, sizeof length, 1, file);
    fwrite(header, length, 1, file);
    fwrite(weight, sizeof weight, 1, file);
    ck_assert_int_eq(fclose(file), 0);
}

/* Every line that names an address is replaced. */
static void write_config(const char *path, int front_fd)
{
    FILE *in = fopen(EXAMPLE, "re"), *out = fopen(path, "we");
    ck_assert(in && out);
    char line[256];
    int count = 0;
    while (fgets(line, sizeof line, in)) {
        const char *word = line + strspn(line, " ");
        if (strncmp(word, "bind ", 5) == 0) {
            fprintf(out, "bind fd@%d\n", front_fd);
        } else if (strncmp(word, "server ", 7) == 0) {
            ck_assert_int_lt(count, 2);
            fprintf(out, "server gpu%d %s port %s\n", count, daemons[count].tcp + strlen("tcp://"),
                    daemon_find_log(&daemons[count], "metrics on 127.0.0.1:"));
            count++;
        } else {
            fputs(line, out);
        }
    }
    fclose(in);
    ck_assert_int_eq(fclose(out), 0);
}

static void start_haproxy(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(listen(fd, 64), 0);
    ck_assert_int_eq(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    snprintf(front.tcp, sizeof front.tcp, "tcp://127.0.0.1:%d", ntohs(address.sin_port));

    char path[128];
    snprintf(path, sizeof path, "%s/haproxy.cfg", daemons[0].directory);
    write_config(path, fd);
    front.pid = fork();
    if (front.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl(HAPROXY, HAPROXY, "-q", "-db", "-n", "100", "-f", path, NULL);
        _exit(127);
    }
    ck_assert_int_gt(front.pid, 0);
    close(fd);
}

static void multiply(struct client *client, gemmd_problem *problem, int turn)
{
    float x[SIDE], y[SIDE];
    for (int i = 0; i < SIDE; i++)
        x[i] = (float)((turn + i * (client - clients + 1)) % 13);
    problem->a = gemmd_matrix(GEMMD_F32, 1, SIDE, x);
    problem->d = gemmd_matrix(GEMMD_F32, 1, SIDE, memset(y, 0xff, sizeof y));

    gemmd_status status;
    while ((status = gemmd_matmul(client->connection, problem, 1, NULL)) == GEMMD_DISCONNECTED)
        continue;
    assert_ok(status);

    for (int j = 0; j < SIDE; j++) {
        double sum = 0;
        for (int i = 0; i < SIDE; i++)
            sum += (double)x[i] * weight[i][j];
        require(y[j] == sum, "column %d is %g, not %g", j, y[j], sum);
    }
}

static void *run_client(void *argument)
{
    struct client *client = argument;
    gemmd_tensor tensor;
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    assert_ok(gemmd_tensor_open(client->connection, "system/model:w", &tensor));
    assert_ok(gemmd_tensor_view(client->connection, tensor, &problem.b));
    for (; !stopping; client->results++)
        multiply(client, &problem, client->results);
    return NULL;
}

static void await_more_results(void)
{
    for (struct client *client = clients; client < clients + CLIENT_COUNT; client++) {
        const int goal = client->results + RESULTS_PER_PHASE;
        for (int turn = 0; client->results < goal;)
            require(test_pause(&turn), "a client makes no progress");
    }
}

static int64_t figure_of(const struct test_daemon *daemon, const char *path)
{
    gemmd *admin = connection_open(daemon, TRANSPORT_RINGS);
    const int64_t figure = stats_number(admin, path);
    gemmd_close(admin);
    return figure;
}

START_TEST(clients_of_a_killed_daemon_finish_on_the_other)
{
    char path[96], config[256];
    const char *temporary = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/gemmd-model-XXXXXX", temporary ? temporary : "/tmp");
    write_checkpoint(path);
    snprintf(config, sizeof config, "metrics = 127.0.0.1:0\nload = model=%s", path);
    for (int i = 0; i < 2; i++)
        daemon_start(&daemons[i], &(struct daemon_options){.config = config, .device = "cpu"});
    unlink(path);
    start_haproxy();

    for (struct client *client = clients; client < clients + CLIENT_COUNT; client++) {
        client->connection = connection_open(&front, TRANSPORT_TCP);
        ck_assert_int_eq(pthread_create(&client->thread, NULL, run_client, client), 0);
    }
    await_more_results();
    ck_assert_int_gt(figure_of(&daemons[0], "problems"), 0);
    ck_assert_int_gt(figure_of(&daemons[1], "problems"), 0);

    daemon_end(&daemons[0], SIGKILL);
    await_more_results();
    ck_assert_int_eq(figure_of(&daemons[1], "tenants.anonymous.sessions"), CLIENT_COUNT);

    stopping = true;
    for (struct client *client = clients; client < clients + CLIENT_COUNT; client++) {
        pthread_join(client->thread, NULL);
        gemmd_close(client->connection);
    }
    daemon_end(&front, SIGKILL);
    daemon_stop(&daemons[0]);
    daemon_stop(&daemons[1]);
}

Suite *test_suite(void)
{
    if (access(HAPROXY, X_OK) != 0 || access(EXAMPLE, R_OK) != 0)
        test_skip_program("it needs " HAPROXY ", and the repository as its working directory");
    Suite *suite = suite_create("haproxy");
    tcase_add_test(private_daemon_cases(suite), clients_of_a_killed_daemon_finish_on_the_other);
    return suite;
}
