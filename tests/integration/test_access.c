/* Keys, tenants and quotas, on a daemon whose tcp port needs CURVE. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include "tests/support/placement.h"

enum {
    NOBODY = 65534
};

enum holder {
    SERVER,
    ALICE,
    BOB,
    STRANGER,
    HOLDER_COUNT
};

static struct key {
    char path[96], public_key[41], secret_key[41];
} keys[HOLDER_COUNT];

static struct test_daemon gemmd_daemon;
static const float values[1024] = {1, 2, 3};

static void make_key(struct key *key)
{
    const char *folder = getenv("TMPDIR");
    snprintf(key->path, sizeof key->path, "%s/gemmd-key-XXXXXX", folder ? folder : "/tmp");
    const int file = mkstemp(key->path);
    ck_assert_int_ge(file, 0);
    ck_assert_int_eq(zmq_curve_keypair(key->public_key, key->secret_key), 0);
    ck_assert_int_gt(dprintf(file, "%s\n", key->secret_key), 0);
    close(file);
}

/* `more` continues bob's section. */
static const char *config_with(enum holder bob, const char *more)
{
    static char text[1024];
    snprintf(text, sizeof text,
             "log_level = debug\nsecret_key_file = %s\n[tenant alice]\nkey = %s\n"
             "[tenant bob]\nkey = %s\n%s",
             keys[SERVER].path, keys[ALICE].public_key, keys[bob].public_key, more);
    return text;
}

static void start(void)
{
    for (int i = 0; i < HOLDER_COUNT; i++)
        make_key(&keys[i]);
    daemon_start(
        &gemmd_daemon,
        &(struct daemon_options){.config = config_with(BOB, ""), .device = "cpu", .secure = true});
}

static void stop(void)
{
    for (int i = 0; i < HOLDER_COUNT; i++) {
        ck_assert_ptr_null(daemon_find_log(&gemmd_daemon, keys[i].secret_key));
        unlink(keys[i].path);
    }
    daemon_stop(&gemmd_daemon);
}

static void reload(enum holder bob, const char *more, const char *outcome)
{
    daemon_configure(&gemmd_daemon, config_with(bob, more));
    ck_assert_int_eq(kill(gemmd_daemon.pid, SIGHUP), 0);
    daemon_await_log(&gemmd_daemon, outcome);
}

static gemmd_options options_of(enum holder holder)
{
    gemmd_options options = connection_options(&gemmd_daemon, TRANSPORT_TCP);
    options.key_file = keys[holder].path;
    options.server_key = keys[SERVER].public_key;
    return options;
}

static gemmd *connect_as(enum holder holder)
{
    const gemmd_options options = options_of(holder);
    gemmd *connection;
    assert_ok(gemmd_connect(&options, &connection));
    return connection;
}

static void assert_refused(gemmd_options options)
{
    gemmd *connection;
    options.timeout_ms = 1000;
    const gemmd_status status = gemmd_connect(&options, &connection);
    ck_assert_msg(status == GEMMD_DENIED || status == GEMMD_DISCONNECTED, "%s",
                  gemmd_status_name(status));
}

static void assert_tenant(gemmd *connection, const char *tenant)
{
    gemmd_info info = GEMMD_INFO_INIT;
    assert_ok(gemmd_ping(connection, &info));
    ck_assert_str_eq(info.tenant, tenant);
}

static gemmd_array array_of(const int64_t *count)
{
    return (gemmd_array){sizeof(gemmd_array), NULL, GEMMD_F32, 1, count, values, NULL, 0};
}

static gemmd_status put(gemmd *connection, const char *name, int64_t count, uint64_t flags)
{
    const gemmd_array array = array_of(&count);
    return gemmd_set_put(connection, name, &array, 1, flags, NULL, NULL);
}

static void count_set(void *count, const gemmd_set_info *info)
{
    (void)info;
    ++*(int *)count;
}

static int visible_sets(gemmd *connection)
{
    int count = 0;
    assert_ok(gemmd_set_list(connection, count_set, &count));
    return count;
}

START_TEST(a_wrong_key_and_no_key_get_no_session)
{
    gemmd_options wrong_server = options_of(ALICE);
    wrong_server.server_key = keys[STRANGER].public_key;
    assert_refused(wrong_server);
    assert_refused(options_of(STRANGER));
    assert_refused(connection_options(&gemmd_daemon, TRANSPORT_TCP));

    gemmd *alice = connect_as(ALICE), *admin = connection_open(&gemmd_daemon, TRANSPORT_RINGS);
    const struct recipe recipe = recipe_plain(ELEMENT_F32, 33, 17, 9);
    assert_tenant(alice, "alice");
    recipe_run(alice, &recipe);
    ck_assert_int_eq(stats_number(admin, "sessions"), 2);
    gemmd_close(alice);
    gemmd_close(admin);
}

START_TEST(a_removed_key_loses_its_sessions_and_a_new_one_gets_in)
{
    gemmd *alice = connect_as(ALICE), *admin = connection_open(&gemmd_daemon, TRANSPORT_RINGS);
    gemmd_options impatient = options_of(BOB);
    impatient.timeout_ms = 5000;
    gemmd *bob;
    assert_ok(gemmd_connect(&impatient, &bob));
    const gemmd_array array = array_of(&(int64_t){4});
    gemmd_tensor kept, lost;
    assert_ok(gemmd_tensor_create(alice, &array, &kept));
    assert_ok(gemmd_tensor_create(bob, &array, &lost));

    reload(STRANGER, "", "reloaded");
    stats_await(admin, "sessions", 2);
    stats_await(admin, "tenants.bob.device_bytes", 0);
    ck_assert_int_ne(gemmd_ping(bob, NULL), GEMMD_OK);
    assert_refused(options_of(BOB));

    float first;
    assert_ok(gemmd_tensor_read(alice, kept, 0, &first, sizeof first, NULL));
    ck_assert_float_eq(first, values[0]);
    gemmd *newcomer = connect_as(STRANGER);
    assert_tenant(newcomer, "bob");
    gemmd_close(newcomer);
    gemmd_close(alice);
    gemmd_close(bob);
    gemmd_close(admin);
}

START_TEST(a_bad_file_leaves_the_old_config)
{
    reload(STRANGER, "shares = 2", "shares: no such key");
    gemmd *bob = connect_as(BOB);
    assert_tenant(bob, "bob");
    assert_refused(options_of(STRANGER));
    gemmd_close(bob);
    reload(BOB, "[daemon]\ncpu_threads = 1", "cpu_threads has changed");
}

START_TEST(another_tenant_can_neither_see_nor_change_a_private_set)
{
    gemmd *alice = connect_as(ALICE), *bob = connect_as(BOB);
    gemmd_set set;
    assert_ok(put(alice, "w", 4, 0));
    ck_assert_int_eq(visible_sets(bob), 0);

    /* Even the codes must not tell a set that exists from one that does not. */
    const gemmd_status opened = gemmd_set_open(bob, "alice/w", NULL, &set);
    const gemmd_status removed = gemmd_set_remove(bob, "alice/w");
    ck_assert(opened != GEMMD_OK && removed != GEMMD_OK);
    ck_assert_int_eq(gemmd_set_open(bob, "alice/absent", NULL, &set), opened);
    ck_assert_int_eq(gemmd_set_remove(bob, "alice/absent"), removed);
    assert_fails(put(bob, "alice/w", 8, 0), GEMMD_DENIED, "may not change");
    assert_fails(put(bob, "alice/w", 8, GEMMD_IF_ABSENT), GEMMD_DENIED, "may not change");
    assert_fails(put(bob, "system/w", 8, 0), GEMMD_DENIED, "read-only");
    assert_ok(put(bob, "w", 8, 0));

    json_t *stats = stats_read(bob);
    ck_assert(stats_find(stats, "tenants.bob") && !stats_find(stats, "tenants.alice"));
    json_decref(stats);

    gemmd_set_info info = GEMMD_SET_INFO_INIT;
    assert_ok(gemmd_set_open(alice, "w", NULL, &set));
    assert_ok(gemmd_set_describe(alice, set, &info));
    ck_assert_uint_eq(info.size_bytes, 4 * sizeof(float));
    gemmd_close(alice);
    gemmd_close(bob);
}

START_TEST(only_its_tenant_or_an_administrator_changes_a_published_set)
{
    gemmd *alice = connect_as(ALICE), *bob = connect_as(BOB);
    gemmd_set set;
    assert_ok(put(alice, "w", 4, GEMMD_PUBLISH));
    ck_assert_int_eq(visible_sets(bob), 1);
    assert_ok(gemmd_set_open(bob, "alice/w", NULL, &set));
    assert_fails(put(bob, "alice/w", 8, 0), GEMMD_DENIED, "may not change");
    assert_fails(gemmd_set_remove(bob, "alice/w"), GEMMD_DENIED, "may not change");
    gemmd_close(bob);

    reload(BOB, "admin = true", "reloaded");
    bob = connect_as(BOB);
    assert_fails(put(bob, "system/w", 8, 0), GEMMD_DENIED, "read-only");
    assert_ok(gemmd_set_remove(bob, "alice/w"));
    ck_assert_int_eq(visible_sets(alice), 0);
    gemmd_close(alice);
    gemmd_close(bob);
}

START_TEST(a_quota_gives_its_figures_and_binds_one_tenant)
{
    reload(BOB, "max_device_bytes = 3000\nmax_set_bytes = 4000\nmax_sessions = 1", "reloaded");
    gemmd *alice = connect_as(ALICE), *bob = connect_as(BOB), *second;
    const gemmd_array array = array_of(&(int64_t){1024});
    gemmd_tensor tensor;
    assert_fails(gemmd_tensor_create(bob, &array, &tensor), GEMMD_QUOTA, "3000");
    assert_fails(put(bob, "w", 1024, 0), GEMMD_QUOTA, "4000");
    ck_assert_ptr_nonnull(strstr(gemmd_error(), "tenant bob needs "));
    ck_assert_int_eq(stats_number(bob, "tenants.bob.errors.quota"), 2);
    const gemmd_options options = options_of(BOB);
    assert_fails(gemmd_connect(&options, &second), GEMMD_QUOTA, "quota of 1 sessions");

    assert_ok(put(bob, "w", 100, 0));
    assert_ok(put(alice, "w", 1024, 0));
    assert_ok(gemmd_tensor_create(alice, &array, &tensor));
    gemmd_close(alice);
    gemmd_close(bob);
}

START_TEST(a_local_user_is_its_own_tenant_until_the_config_maps_it)
{
    char text[96];
    gemmd *local = connection_open(&gemmd_daemon, _i);
    snprintf(text, sizeof text, "uid-%u", (unsigned)getuid());
    assert_tenant(local, text);
    gemmd_close(local);

    snprintf(text, sizeof text, "user = %u", (unsigned)getuid());
    reload(BOB, text, "reloaded");
    local = connection_open(&gemmd_daemon, _i);
    assert_tenant(local, "bob");
    gemmd_close(local);
}

/* The kernel names a peer by its effective uid when it connects. */
START_TEST(another_local_user_is_another_tenant_and_no_administrator)
{
    gemmd *root = connection_open(&gemmd_daemon, _i);
    assert_ok(put(root, "w", 4, 0));
    ck_assert(chdir(gemmd_daemon.directory) == 0 && chmod(".", 0711) == 0);
    ck_assert(chmod("gemmd.sock", 0666) == 0 && chmod("gemmd.sock.local", 0666) == 0);

    ck_assert_int_eq(seteuid(NOBODY), 0);
    gemmd *nobody = connection_open(&(struct test_daemon){.ipc = "ipc://gemmd.sock"}, _i);
    ck_assert_int_eq(seteuid(0), 0);
    assert_tenant(nobody, "uid-65534");
    ck_assert_int_eq(visible_sets(nobody), 0);
    assert_fails(gemmd_set_remove(nobody, "uid-0/w"), GEMMD_DENIED, "may not change");
    assert_ok(put(nobody, "w", 4, 0));
    assert_ok(gemmd_set_remove(root, "uid-65534/w"));
    gemmd_close(nobody);
    gemmd_close(root);
}

START_TEST(regions_count_against_their_quota)
{
    reload(BOB, "[defaults]\nmax_region_bytes = 3000000", "reloaded");
    gemmd *local = connection_open(&gemmd_daemon, TRANSPORT_RINGS);
    void *data;
    assert_fails(gemmd_alloc(local, 4 << 20, &data), GEMMD_QUOTA, "3000000");
    assert_ok(gemmd_alloc(local, 1 << 20, &data));
    gemmd_close(local);
}

START_TEST(the_sockets_are_closed_to_other_users)
{
    static const char *const suffixes[] = {"", ".local"};
    char path[256];
    struct stat file;
    snprintf(path, sizeof path, "%s%s", gemmd_daemon.ipc + strlen("ipc://"), suffixes[_i]);
    ck_assert_int_eq(stat(path, &file), 0);
    ck_assert_uint_eq(file.st_mode & 0777, 0660);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("access");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_checked_fixture(cases, start, stop);
    tcase_add_test(cases, a_wrong_key_and_no_key_get_no_session);
    tcase_add_test(cases, a_removed_key_loses_its_sessions_and_a_new_one_gets_in);
    tcase_add_test(cases, a_bad_file_leaves_the_old_config);
    tcase_add_test(cases, another_tenant_can_neither_see_nor_change_a_private_set);
    tcase_add_test(cases, only_its_tenant_or_an_administrator_changes_a_published_set);
    tcase_add_test(cases, a_quota_gives_its_figures_and_binds_one_tenant);
    tcase_add_loop_test(cases, a_local_user_is_its_own_tenant_until_the_config_maps_it,
                        TRANSPORT_RINGS, TRANSPORT_TCP);
    if (geteuid() == 0)
        tcase_add_loop_test(cases, another_local_user_is_another_tenant_and_no_administrator,
                            TRANSPORT_RINGS, TRANSPORT_TCP);
    tcase_add_test(cases, regions_count_against_their_quota);
    tcase_add_loop_test(cases, the_sockets_are_closed_to_other_users, 0, 2);
    return suite;
}
