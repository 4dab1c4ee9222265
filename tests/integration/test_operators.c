/* Managing a running daemon. A local client is an administrator here, and one over tcp is not. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/limits.h"
#include "tests/integration/library.h"

static struct test_daemon own;
static gemmd *admin, *other;

static void start(const char *config)
{
    daemon_start(&own, &(struct daemon_options){.config = config, .durable = true});
    admin = connection_open(&own, TRANSPORT_RINGS);
    other = connection_open(&own, TRANSPORT_TCP);
}

static void stop(void)
{
    gemmd_close(admin);
    gemmd_close(other);
    daemon_stop(&own);
}

struct path {
    char text[128];
};

static struct path path_of(const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", own.directory, name);
    return path;
}

/* A checkpoint of one vector, which starts with `value`. It is a new file, in place of any other.
 */
static struct path write_checkpoint(const char *name, float value, int length)
{
    char header[128];
    const uint64_t size_bytes =
        sprintf(header, "{\"w\":{\"dtype\":\"F32\",\"shape\":[%d],\"data_offsets\":[0,%d]}}",
                length, 4 * length);
    const struct path path = path_of(name);
    unlink(path.text);
    FILE *file = fopen(path.text, "we");
    ck_assert(file && fwrite(&size_bytes, 8, 1, file) && fwrite(header, size_bytes, 1, file) &&
              fwrite(&value, 4, 1, file) && fclose(file) == 0);
    ck_assert_int_eq(truncate(path.text, (off_t)size_bytes + 8 + 4L * length), 0);
    return path;
}

static gemmd_view open_view(gemmd *connection, const char *name)
{
    gemmd_tensor tensor;
    assert_ok(gemmd_tensor_open(connection, name, &tensor));
    return view_of(connection, tensor);
}

static void assert_absent(const char *name)
{
    assert_fails(gemmd_tensor_open(admin, name, &(gemmd_tensor){0}), GEMMD_NOT_FOUND, "no set");
}

START_TEST(a_loaded_set_is_replaced_and_unloaded_and_handles_keep_theirs)
{
    start(NULL);
    assert_ok(gemmd_set_load(admin, "m", write_checkpoint("a", 1, 1).text, NULL));
    const gemmd_view first = open_view(other, "system/m");
    assert_ok(gemmd_set_load(admin, "system/m", write_checkpoint("a", 5, 1).text, NULL));
    ck_assert(doubles_to(other, open_view(other, "system/m:w"), 10));
    assert_ok(gemmd_set_unload(admin, "m", NULL));
    assert_absent("system/m");
    assert_fails(gemmd_set_unload(admin, "m", NULL), GEMMD_NOT_FOUND, "no set system/m");
    ck_assert(doubles_to(other, first, 2));

    assert_ok(gemmd_set_load(admin, "m", path_of("a").text, NULL));
    daemon_restart(&own);
    assert_absent("system/m");
    stop();
}
END_TEST

START_TEST(a_load_and_a_warm_need_not_block_or_keep_their_arguments)
{
    start(NULL);
    struct path path = write_checkpoint("a", 3, 1);
    char name[] = "system/m";
    gemmd_call *call, *ahead[LIMIT_OPEN_REQUESTS]; /* They keep the load from being sent. */
    ck_assert_int_eq(kill(own.pid, SIGSTOP), 0);
    for (int i = 0; i < LIMIT_OPEN_REQUESTS; i++)
        assert_ok(gemmd_set_warm(admin, "absent", &ahead[i]));
    assert_ok(gemmd_set_load(admin, name, path.text, &call));
    path.text[0] = name[0] = 'x';
    ck_assert_int_eq(gemmd_call_wait(call, 0), GEMMD_PENDING);
    ck_assert_int_eq(kill(own.pid, SIGCONT), 0);
    assert_ok(gemmd_call_wait(call, -1));
    gemmd_call_free(call);
    for (int i = 0; i < LIMIT_OPEN_REQUESTS; i++)
        gemmd_call_free(ahead[i]);

    assert_ok(gemmd_set_warm(admin, "system/m", &call));
    assert_ok(gemmd_call_wait(call, -1));
    gemmd_call_free(call);
    ck_assert_int_eq(stats_number(admin, "devices.0.set_copied_bytes"), 4);

    assert_ok(gemmd_set_unload(admin, "absent", &call));
    assert_fails(gemmd_call_wait(call, -1), GEMMD_NOT_FOUND, "no set system/absent");
    gemmd_call_free(call);
    assert_fails(gemmd_set_warm(admin, NULL, &call), GEMMD_INVALID, "name");
    ck_assert_ptr_null(call);
    stop();
}
END_TEST

START_TEST(a_load_that_fails_leaves_the_old_set)
{
    start(NULL);
    assert_ok(gemmd_set_load(admin, "m", write_checkpoint("a", 1, 1).text, NULL));
    ck_assert_int_eq(mkfifo(path_of("pipe").text, 0600), 0);
    assert_fails(gemmd_set_load(admin, "m", path_of("pipe").text, NULL), GEMMD_INVALID,
                 "plain file");
    assert_fails(gemmd_set_load(admin, "m", path_of("none").text, NULL), GEMMD_NOT_FOUND, "none");
    assert_fails(gemmd_set_load(admin, "m", "a", NULL), GEMMD_INVALID, "absolute");
    assert_fails(gemmd_set_load(admin, "bob/m", path_of("a").text, NULL), GEMMD_INVALID,
                 "not to bob");
    ck_assert(doubles_to(other, open_view(other, "system/m"), 2));
    stop();
}
END_TEST

START_TEST(only_an_administrator_acts_on_others)
{
    start(NULL);
    const struct path path = write_checkpoint("a", 1, 1);
    assert_ok(gemmd_set_load(admin, "m", path.text, NULL));
    named_scalar(admin, "secret", 1);
    char secret[64];
    snprintf(secret, sizeof secret, "uid-%u/secret", (unsigned)getuid());
    assert_fails(gemmd_set_load(other, "n", path.text, NULL), GEMMD_DENIED, "administrator");
    assert_fails(gemmd_set_load(other, "n", path_of("none").text, NULL), GEMMD_DENIED,
                 "administrator");
    assert_fails(gemmd_set_unload(other, "m", NULL), GEMMD_DENIED, "administrator");
    assert_fails(gemmd_session_end(other, 1), GEMMD_DENIED, "administrator");
    assert_fails(gemmd_set_warm(other, "system/m", NULL), GEMMD_DENIED, "may not warm");
    assert_fails(gemmd_set_warm(other, secret, NULL), GEMMD_NOT_FOUND, "no set");
    named_scalar(other, "mine", 1);
    assert_ok(gemmd_set_warm(other, "mine", NULL));
    assert_ok(gemmd_set_warm(admin, "anonymous/mine", NULL));
    stop();
}
END_TEST

static void reload(const char *config)
{
    daemon_configure(&own, config);
    ck_assert_int_eq(kill(own.pid, SIGHUP), 0);
}

START_TEST(a_reload_follows_the_load_lines)
{
    char config[640];
    start(NULL);
    const struct path a = write_checkpoint("a", 1, 1), b = write_checkpoint("b", 2, 1);
    assert_ok(gemmd_set_load(admin, "by-hand", a.text, NULL));
    sprintf(config, "[daemon]\nload = gone=%s\nload = kept=%s\nload = moved=%s\n", a.text, a.text,
            a.text);
    reload(config);
    daemon_await_log(&own, "loaded system/moved from");

    write_checkpoint("a", 7, 1);
    sprintf(config, "[daemon]\nload = kept=%s\nload = bad=%s\nload = moved=%s\n", a.text,
            path_of("c").text, b.text);
    reload(config);
    daemon_await_log(&own, "cannot load system/bad");
    daemon_await_log(&own, "loaded system/moved from");
    assert_absent("system/gone");
    ck_assert(doubles_to(other, open_view(other, "system/kept"), 2));
    ck_assert(doubles_to(other, open_view(other, "system/by-hand"), 2));
    ck_assert(doubles_to(other, open_view(other, "system/moved"), 4));

    write_checkpoint("c", 3, 1);
    reload(config);
    daemon_await_log(&own, "loaded system/bad from");
    ck_assert_ptr_null(daemon_find_log(&own, "next start"));
    stop();
}
END_TEST

enum {
    PIECES = 600,
    PIECE_LENGTH = 4096,
    SET_BYTES = PIECES * PIECE_LENGTH * 4
};

/* Of 9.4 MiB, and one more tensor that is empty. */
static void put_pieces(gemmd *connection, const char *name)
{
    static const int64_t length = PIECE_LENGTH, none = 0;
    static float values[PIECE_LENGTH] = {3};
    static char names[PIECES][8];
    gemmd_array arrays[PIECES + 1] = {[PIECES] = array_of("empty", &none, NULL)};
    for (int i = 0; i < PIECES; i++) {
        sprintf(names[i], "%d", i);
        arrays[i] = array_of(names[i], &length, values);
    }
    assert_ok(gemmd_set_put(connection, name, arrays, PIECES + 1, 0, NULL, NULL));
}

static void use_piece(const char *name)
{
    gemmd_view view = open_view(other, name);
    view.cols = 1;
    ck_assert(doubles_to(other, view, 6));
}

START_TEST(a_warm_set_has_no_misses_and_the_counters_say_so)
{
    start("[tenant anonymous]\nmax_device_bytes = 12MiB\n");
    put_pieces(other, "a");
    put_pieces(other, "b");
    for (int again = 0; again < 2; again++) {
        assert_ok(gemmd_set_warm(other, "a", NULL));
        ck_assert_int_eq(stats_number(admin, "devices.0.set_copied_bytes"), SET_BYTES);
    }
    use_piece("a:599");
    ck_assert_int_eq(stats_number(admin, "devices.0.set_hits"), 1);
    ck_assert_int_eq(stats_number(admin, "devices.0.set_misses"), 0);
    ck_assert_int_gt(stats_number(admin, "tenants.anonymous.moved_bytes"), 0);
    ck_assert_int_eq(stats_number(admin, "devices.0.set_evictions"), 0);

    assert_ok(gemmd_set_warm(other, "b", NULL));
    ck_assert_int_eq(stats_number(admin, "devices.0.set_evictions"), 2 * PIECES - 768);
    use_piece("a:0");
    ck_assert_int_eq(stats_number(admin, "devices.0.set_misses"), 1);
    stop();
}
END_TEST

START_TEST(a_set_that_does_not_fit_is_not_called_warm)
{
    start("[tenant anonymous]\nmax_device_bytes = 12MiB\n");
    put_pieces(other, "a");
    const gemmd_array ballast = array_of(NULL, &(int64_t){1 << 20}, NULL);
    assert_ok(gemmd_tensor_create(other, &ballast, &(gemmd_tensor){0}));
    assert_fails(gemmd_set_warm(other, "a", NULL), GEMMD_NO_MEMORY, "does not fit");
    reload("[tenant anonymous]\nmax_device_bytes = 8MiB\n");
    daemon_await_log(&own, "reloaded");
    assert_fails(gemmd_set_warm(other, "a", NULL), GEMMD_QUOTA, "need 9830400 bytes");
    stop();
}
END_TEST

static json_t *list_sessions(gemmd *connection)
{
    char *text;
    assert_ok(gemmd_session_list(connection, &text));
    json_t *sessions = json_loads(text, 0, NULL);
    free(text);
    return sessions;
}

START_TEST(sessions_are_listed_and_ended)
{
    char pid[32];
    start(NULL);
    const gemmd_view held = resident_scalar(other, 1);
    ck_assert(doubles_to(other, held, 2));
    json_t *all = list_sessions(admin), *visible = list_sessions(other);
    ck_assert(json_array_size(all) == 2 && json_array_size(visible) == 1);
    sprintf(pid, "pid %d", (int)getpid());
    ck_assert_str_eq(json_string_value(stats_find(all, "0.origin")), pid);
    ck_assert_str_eq(json_string_value(stats_find(all, "1.origin")), "127.0.0.1");
    ck_assert_str_eq(json_string_value(stats_find(visible, "0.tenant")), "anonymous");
    ck_assert_int_eq(json_integer_value(stats_find(all, "1.tensor_bytes")), 4);
    ck_assert(json_real_value(stats_find(all, "1.device_seconds")) > 0);
    ck_assert(json_real_value(stats_find(all, "0.device_seconds")) == 0);

    const json_int_t number = json_integer_value(stats_find(all, "1.session"));
    assert_fails(gemmd_session_end(admin, number - 1), GEMMD_INVALID, "the one that asks");
    assert_ok(gemmd_session_end(admin, number));
    daemon_await_log(&own, "was ended: an administrator");
    stats_await(admin, "tenants.anonymous.device_bytes", 0);
    assert_fails(gemmd_session_end(admin, number), GEMMD_NOT_FOUND, "no session");
    json_decref(all);
    json_decref(visible);
    stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("operators");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_test(cases, a_loaded_set_is_replaced_and_unloaded_and_handles_keep_theirs);
    tcase_add_test(cases, a_load_and_a_warm_need_not_block_or_keep_their_arguments);
    tcase_add_test(cases, a_load_that_fails_leaves_the_old_set);
    tcase_add_test(cases, only_an_administrator_acts_on_others);
    tcase_add_test(cases, a_reload_follows_the_load_lines);
    tcase_add_test(cases, a_warm_set_has_no_misses_and_the_counters_say_so);
    tcase_add_test(cases, a_set_that_does_not_fit_is_not_called_warm);
    tcase_add_test(cases, sessions_are_listed_and_ended);
    return suite;
}
