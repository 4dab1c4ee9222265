/* Settings and key files, and what gemmd_connect says when it cannot go on. No daemon runs here. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "client/include/gemmd.h"
#include "proto/wire/key.h"
#include "tests/support/main.h"

static char directory[80], key_file[96], absent_ipc[112], refusing_tcp[32];
static int reserved_port; /* Bound but not listening, so that no other program can have it. */
static struct key_pair keys;

static void set_up(void)
{
    snprintf(directory, sizeof directory, "%s/options.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(directory));
    snprintf(key_file, sizeof key_file, "%s/key", directory);
    snprintf(absent_ipc, sizeof absent_ipc, "ipc://%s/socket", directory);

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    reserved_port = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(reserved_port, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(getsockname(reserved_port, (struct sockaddr *)&address, &size), 0);
    snprintf(refusing_tcp, sizeof refusing_tcp, "tcp://127.0.0.1:%d", ntohs(address.sin_port));

    ck_assert_int_eq(zmq_curve_keypair(keys.public_key, keys.secret_key), 0);
    clearenv();
    setenv("GEMMD_ENDPOINT", absent_ipc, 1);
}

static void tear_down(void)
{
    close(reserved_port);
    unlink(key_file);
    rmdir(directory);
}

static void write_key_file(const char *before, const char *key, const char *after)
{
    FILE *file = fopen(key_file, "w");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "%s%s%s", before, key, after);
    fclose(file);
}

static void expect_refusal(const gemmd_options *options, gemmd_status status, const char *text)
{
    gemmd *connection = (gemmd *)&connection;
    ck_assert_int_eq(gemmd_connect(options, &connection), status);
    ck_assert_msg(strstr(gemmd_error(), text), "'%s' lacks '%s'", gemmd_error(), text);
    ck_assert_ptr_null(connection);
}

START_TEST(an_absent_daemon_is_reported_without_waiting)
{
    gemmd_options options = GEMMD_OPTIONS_INIT;
    options.timeout_ms = INT32_MAX;
    expect_refusal(&options, GEMMD_DISCONNECTED, absent_ipc);
    options.endpoint = refusing_tcp;
    expect_refusal(&options, GEMMD_DISCONNECTED, "no daemon at tcp://127.0.0.1:");
}
END_TEST

START_TEST(a_port_that_never_answers_takes_the_timeout)
{
    ck_assert_int_eq(listen(reserved_port, 1), 0);
    setenv("GEMMD_ENDPOINT", refusing_tcp, 1);
    setenv("GEMMD_TIMEOUT", "0.05", 1);
    expect_refusal(NULL, GEMMD_DISCONNECTED, "did not answer within 0.05 s");
}
END_TEST

static const struct {
    const char *variable, *value, *text;
} bad_settings[] = {
    {"GEMMD_ENDPOINT", "gemmd.sock", "neither ipc://PATH nor tcp://HOST:PORT"},
    {"GEMMD_ENDPOINT", "ipc://", "neither"},
    {"GEMMD_ENDPOINT", "tcp://127.0.0.1", "is not HOST:PORT"},
    {"GEMMD_ENDPOINT", "tcp://127.0.0.1:65536", "is not a port"},
    {"GEMMD_ENDPOINT", "tcp://127.0.0.1:*", "the daemon's own port"},
    {"GEMMD_TIMEOUT", "10s", "GEMMD_TIMEOUT is '10s'"},
    {"GEMMD_TIMEOUT", "-1", "takes seconds"},
    {"GEMMD_TIMEOUT", "0", "takes seconds"},
    {"GEMMD_SHARED_MEMORY", "no", "takes 0 or 1"},
};

START_TEST(a_bad_setting_is_named)
{
    setenv(bad_settings[_i].variable, bad_settings[_i].value, 1);
    expect_refusal(NULL, GEMMD_INVALID, bad_settings[_i].text);
}
END_TEST

START_TEST(options_of_a_later_release_pass_only_if_unused)
{
    struct {
        gemmd_options known;
        uint64_t later;
    } options = {GEMMD_OPTIONS_INIT, 0};
    options.known.size = sizeof options;
    expect_refusal(&options.known, GEMMD_DISCONNECTED, "no daemon");
    options.later = 1;
    expect_refusal(&options.known, GEMMD_UNSUPPORTED, "does not know");
    options.known.size = 0;
    expect_refusal(&options.known, GEMMD_INVALID, "_INIT");
    options.known.size = sizeof options.known;
    options.known.flags = 2;
    expect_refusal(&options.known, GEMMD_UNSUPPORTED, "flags 0x2");
}
END_TEST

START_TEST(keys_come_in_pairs_and_are_checked)
{
    gemmd_options options = GEMMD_OPTIONS_INIT;
    options.endpoint = refusing_tcp;
    options.key_file = key_file;
    expect_refusal(&options, GEMMD_INVALID, "the daemon's key is missing");
    options.server_key = "short";
    expect_refusal(&options, GEMMD_INVALID, "of 5 characters");
    options.server_key = keys.public_key;
    expect_refusal(&options, GEMMD_NOT_FOUND, key_file);
    write_key_file("# Nothing yet\n\n", "", "");
    expect_refusal(&options, GEMMD_INVALID, "holds no key");
    write_key_file("\n", keys.secret_key, "x\n");
    expect_refusal(&options, GEMMD_INVALID, "line 2");
    ck_assert_ptr_null(strstr(gemmd_error(), keys.secret_key));
}
END_TEST

START_TEST(a_key_file_may_have_comments_and_any_line_ends)
{
    struct key_pair loaded;
    struct error error;
    write_key_file("# A comment\r\n\r\n  ", keys.secret_key, " \r\nmore");
    ck_assert_int_eq(key_pair_load(key_file, &loaded, &error), STATUS_OK);
    ck_assert_str_eq(loaded.secret_key, keys.secret_key);
    ck_assert_str_eq(loaded.public_key, keys.public_key);
    loaded.public_key[7] = '\x80';
    ck_assert(!key_is_valid(loaded.public_key));
    ck_assert(!key_is_valid("########################################"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("options");
    TCase *cases = tcase_create("options");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, an_absent_daemon_is_reported_without_waiting);
    tcase_add_test(cases, a_port_that_never_answers_takes_the_timeout);
    tcase_add_loop_test(cases, a_bad_setting_is_named, 0,
                        sizeof bad_settings / sizeof *bad_settings);
    tcase_add_test(cases, options_of_a_later_release_pass_only_if_unused);
    tcase_add_test(cases, keys_come_in_pairs_and_are_checked);
    tcase_add_test(cases, a_key_file_may_have_comments_and_any_line_ends);
    suite_add_tcase(suite, cases);
    return suite;
}
