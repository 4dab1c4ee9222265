#include <stdio.h>
#include <string.h>

#include "daemon/config/file.h"
#include "daemon/config/identity.h"
#include "tests/support/main.h"

#define KEY "rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7"
#define OTHER_KEY "Yne@$w-vo<fVvi]a<NY6T1ed:M$fCG*[IaLV{hID"
#define TEN "0123456789"
#define SIXTY TEN TEN TEN TEN TEN TEN

static struct config config;
static struct error error;

static void set_up(void)
{
    config_init(&config);
}

static void tear_down(void)
{
    config_fini(&config);
}

static enum status read_bytes(const char *text, size_t length)
{
    FILE *file = fmemopen((void *)text, length, "r");
    ck_assert_ptr_nonnull(file);
    const enum status status = config_file_read(&config, file, "f", &error);
    fclose(file);
    return status ? status : config_finish(&config, &error);
}

static void read_valid(const char *text)
{
    ck_assert_msg(read_bytes(text, strlen(text)) == STATUS_OK, "%s", error.message);
}

START_TEST(the_defaults_are_safe)
{
    read_valid("\n");
    ck_assert_uint_eq(config.listen.count, 0);
    ck_assert(!config.insecure && !config.metrics);
    ck_assert_uint_eq(config.socket_mode, 0660);
    ck_assert_int_eq(config.device_options.fault, DEVICE_FAULT_NONE);
}

START_TEST(each_key_of_the_daemon_reaches_its_field)
{
    read_valid("[daemon]\nlisten = ipc://a\nlisten = tcp://[::1]:*\nsocket_mode = 0600\n"
               "secret_key_file = /k\nmetrics = *:0\ndevice = cuda:1\ndevice = cuda:1\n"
               "portable_kernels = true\ncpu_threads = 3\nstate_dir = /a b\nload = m=/x=y\n"
               "inject_fault = hang\ninject_fault_after = 5000000000\nmax_sessions = 7\n"
               "max_device_bytes = 1.5GiB\nmax_host_bytes = 2 GB\nmax_state_bytes = 4096\n"
               "lease_timeout = 2.5s\nstall_timeout = 5min\nhang_timeout = 1h\n"
               "drain_timeout = 0ms\nlog_level = debug");
    ck_assert_uint_eq(config.listen.count, 2);
    ck_assert_str_eq(config.listen.items[1], "tcp://[::1]:*");
    ck_assert_uint_eq(config.socket_mode, 0600);
    ck_assert_str_eq(config.secret_key_file, "/k");
    ck_assert_str_eq(config.metrics, "*:0");
    ck_assert_uint_eq(config.devices.count, 2);
    ck_assert(config.device_options.portable_kernels);
    ck_assert_int_eq(config.device_options.cpu_threads, 3);
    ck_assert_str_eq(config.state_dir, "/a b");
    ck_assert_str_eq(config.load.items[0], "m=/x=y");
    ck_assert_int_eq(config.device_options.fault, DEVICE_FAULT_HANG);
    ck_assert_uint_eq(config.device_options.fault_after, 5000000000);
    ck_assert_uint_eq(config.settings.sessions, 7);
    ck_assert_uint_eq(config.settings.device_bytes, 3U << 29);
    ck_assert_uint_eq(config.settings.host_bytes, 2000000000);
    ck_assert_uint_eq(config.state_bytes, 4096);
    ck_assert_uint_eq(config.settings.lease_ms, 2500);
    ck_assert_uint_eq(config.settings.stall_ms, 300000);
    ck_assert_uint_eq(config.settings.hang_ms, 3600000);
    ck_assert_uint_eq(config.drain_ms, 0);
    ck_assert_int_eq(config.log_level, LOG_LEVEL_DEBUG);
}

START_TEST(tenants_inherit_defaults_that_come_later)
{
    read_valid(
        "[tenant a]\nshare = 3\nmax_set_bytes = unlimited\nmax_region_bytes = 2\n[tenant b]\n"
        "[defaults]\nshare = 2\nmax_set_bytes = 1KiB\nmax_flight_bytes = 3\n"
        "max_device_bytes = 4\nmax_sessions = 5\n");
    ck_assert_uint_eq(config.settings.tenant_count, 2);
    const struct tenant_settings *a = &config.settings.tenants[0], *b = a + 1;
    ck_assert_str_eq(b->name, "b");
    ck_assert(a->share == 3 && b->share == 2 && a->sessions == 5);
    ck_assert(a->quota_bytes[RESOURCE_SETS] == UNLIMITED && b->quota_bytes[RESOURCE_SETS] == 1024);
    ck_assert(a->quota_bytes[RESOURCE_REGIONS] == 2 &&
              b->quota_bytes[RESOURCE_REGIONS] == UNLIMITED);
    ck_assert(a->quota_bytes[RESOURCE_FLIGHT] == 3 && a->quota_bytes[RESOURCE_DEVICE] == 4);
    ck_assert_uint_eq(config.settings.sessions, LIMIT_SESSIONS);
}

START_TEST(layout_does_not_change_the_meaning)
{
    read_valid("\xef\xbb\xbf# " SIXTY SIXTY SIXTY SIXTY "\r\n  [tenant  " SIXTY "abcd] ; why\r\n"
               "\tshare=3 # why\r\n    max_sessions = 4\r\n\r\n");
    ck_assert_str_eq(config.settings.tenants[0].name, SIXTY "abcd");
    ck_assert_uint_eq(config.settings.tenants[0].share, 3);
    ck_assert_uint_eq(config.settings.tenants[0].sessions, 4);
}

static const struct {
    const char *text, *message;
} mistakes[] = {
    {"share = 1", "f:1: share: a section such as [daemon] must come first"},
    {"[daemon]\n\n# c\nlisen = x", "f:4: lisen: no such key"},
    {"[daemon]\nshare = 1", "f:2: share: this key belongs in [defaults]"},
    {"[defaults]\nadmin = true", "f:2: admin: this key belongs in [tenant NAME]"},
    {"[deamon]", "f:1: [deamon] is not [daemon]"},
    {"[daemon", "f:1: a section's line"},
    {"[daemon] insecure = true", "f:1: a section's line"},
    {"[daemon]\ninsecure", "f:2: expected KEY = VALUE"},
    {"[daemon]\n" KEY, "f:2: expected KEY = VALUE"},
    {"[daemon]\nstate_dir =", "f:2: state_dir: the value is empty"},
    {"[daemon]\nstate_dir = a\nstate_dir = b", "f:3: state_dir: given twice"},
    {"[daemon]\nstate_dir = " SIXTY SIXTY SIXTY TEN, "f:2: a line may have 197 bytes"},
    {"[daemon]\ninsecure = 1", "f:2: insecure: '1' is not one of false, true"},
    {"[daemon]\nlog_level = err", "f:2: log_level: 'err' is not one of error, warning"},
    {"[daemon]\nsocket_mode = 0680", "f:2: socket_mode: '0680' is not an octal mode"},
    {"[daemon]\nsocket_mode = 4660", "f:2: socket_mode: '4660' is not an octal mode"},
    {"[daemon]\nmax_sessions = 4097", "f:2: max_sessions: 4097 is not from 1 to 4096"},
    {"[daemon]\nmax_sessions = -1", "f:2: max_sessions: '-1' is not a whole number"},
    {"[daemon]\nmax_host_bytes = 8G", "f:2: max_host_bytes: '8G' is not a size"},
    {"[daemon]\nmax_host_bytes = 1.5", "f:2: max_host_bytes: '1.5' is not a size"},
    {"[daemon]\nmax_host_bytes = 16777216TiB", "f:2: max_host_bytes: 16777216TiB is too large"},
    {"[daemon]\nmax_host_bytes = 18446744073709551616", "f:2: max_host_bytes: 1844"},
    {"[daemon]\nhang_timeout = 30", "f:2: hang_timeout: '30' is not a time"},
    {"[daemon]\nhang_timeout = 25h", "f:2: hang_timeout: 25h is not from 1 to 86400000 ms"},
    {"[daemon]\nlisten = /run/x", "f:2: listen: '/run/x' is neither ipc://PATH nor tcp://"},
    {"[daemon]\nlisten = ipc://@x", "f:2: listen: ipc://@x names no file"},
    {"[daemon]\nlisten = ipc://" SIXTY SIXTY, "f:2: listen: the path has 120 bytes"},
    {"[daemon]\nlisten = tcp://h:65536", "f:2: listen: '65536' is not a port"},
    {"[daemon]\nmetrics = 9400", "f:2: metrics: '9400' is not HOST:PORT"},
    {"[daemon]\nmetrics = ::1:9400", "f:2: metrics: '::1:9400' is not HOST:PORT"},
    {"[daemon]\ndevice = cuda:x", "f:2: device: 'cuda:x' is not auto, cpu or cuda:N"},
    {"[daemon]\ndevice = cpu\ndevice = cuda:0", "f:3: device: cuda:0 cannot go with cpu"},
    {"[daemon]\ndevice = cpu\ndevice = auto", "f:3: device: auto cannot go with cpu"},
    {"[daemon]\nload = m", "f:2: load: 'm' is not SET=PATH"},
    {"[daemon]\nload = a/m=x", "f:2: load: a loaded set belongs to the tenant system"},
    {"[daemon]\nload = m=x\nload = system/m=y", "f:3: load: the set m is already loaded from x"},
    {"[daemon]\ninsecure = true\nsecret_key_file = k", "insecure asks for plain tcp and"},
    {"[tenant]", "f:1: a tenant's name is empty"},
    {"[tenant a/b]", "f:1: 'a/b' is not a tenant's name"},
    {"[tenant system]", "f:1: the tenant system only holds the loaded sets"},
    {"[tenant a]\n[tenant a]", "f:2: the tenant a already has a section"},
    {"[tenant a]\nshare = 0", "f:2: share: 0 is not from 1 to 10000"},
    {"[tenant a]\nuser = no-such-user", "f:2: user: this host has no user 'no-such-user'"},
    {"[tenant a]\nuser = root\n[tenant b]\nuser = 0", "f:4: user: the tenant a already has it"},
    {"[tenant a]\nkey = " KEY "x", "f:2: key: these 41 characters are not a public key"},
    {"[tenant a]\nkey = " KEY "\nkey = " KEY, "f:3: key: the tenant a already has it"},
    {"[tenant anonymous]\nadmin = true", "f:2: admin: anyone can be anonymous"},
};

START_TEST(a_mistake_gives_its_line_and_key_and_quotes_no_key)
{
    ck_assert_int_eq(read_bytes(mistakes[_i].text, strlen(mistakes[_i].text)), STATUS_INVALID);
    ck_assert_msg(strstr(error.message, mistakes[_i].message) == error.message, "%s",
                  error.message);
    ck_assert_ptr_null(strstr(error.message, "Lns47E1"));
}

START_TEST(a_nul_byte_hides_nothing)
{
    static const char text[] = "[daemon]\nstate_dir = a\0b\n";
    ck_assert_int_eq(read_bytes(text, sizeof text - 1), STATUS_INVALID);
    ck_assert_str_eq(error.message, "f:2: a NUL byte: this is not a text file");
}

static void assert_identity(struct peer peer, const char *tenant, bool admin)
{
    struct identity identity;
    ck_assert(identity_of_peer(&config, &peer, &identity));
    ck_assert_str_eq(identity.tenant, tenant);
    ck_assert_int_eq(identity.admin, admin);
}

START_TEST(peers_get_their_tenants)
{
    read_valid("[tenant a]\nuser = 70001\nkey = " KEY "\n[tenant ops]\nuser = 70002\nadmin = true\n"
               "[tenant uid-70004]\nadmin = true\n");
    assert_identity((struct peer){PEER_UID, .uid = 70001}, "a", false);
    assert_identity((struct peer){PEER_UID, .uid = 70002}, "ops", true);
    assert_identity((struct peer){PEER_UID, .uid = 70003}, "uid-70003", false);
    assert_identity((struct peer){PEER_UID, .uid = 70004}, "uid-70004", true);
    assert_identity((struct peer){PEER_UID, .uid = 0}, "uid-0", true);
    assert_identity((struct peer){PEER_KEY, .key = KEY}, "a", false);
    assert_identity((struct peer){.kind = PEER_ANONYMOUS}, "anonymous", false);
    ck_assert(!identity_of_peer(&config, &(struct peer){PEER_KEY, .key = OTHER_KEY},
                                &(struct identity){0}));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("config");
    TCase *cases = tcase_create("config");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, the_defaults_are_safe);
    tcase_add_test(cases, each_key_of_the_daemon_reaches_its_field);
    tcase_add_test(cases, tenants_inherit_defaults_that_come_later);
    tcase_add_test(cases, layout_does_not_change_the_meaning);
    tcase_add_loop_test(cases, a_mistake_gives_its_line_and_key_and_quotes_no_key, 0,
                        sizeof mistakes / sizeof *mistakes);
    tcase_add_test(cases, a_nul_byte_hides_nothing);
    tcase_add_test(cases, peers_get_their_tenants);
    suite_add_tcase(suite, cases);
    return suite;
}
