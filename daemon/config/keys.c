#include "daemon/config/keys.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/quantity.h"
#include "daemon/config/tenants.h"
#include "daemon/config/values.h"
#include "proto/base/address.h"
#include "proto/base/numeral.h"

enum kind {
    KIND_CHOICE, /* A bool or an enum. */
    KIND_COUNT,
    KIND_SIZE,
    KIND_TIME,
    KIND_MODE,
    KIND_TEXT,
    KIND_TEXTS,
    KIND_PEERS
};

struct key {
    const char *name;
    enum kind kind;
    unsigned sections;   /* A bit for each that has it. */
    size_t offset, size; /* In the config, or for the other sections in the tenant. */
    uint64_t min, max;   /* Of a count or a time. */
    const char *choices; /* In the order of their values, with ", " between. */
    bool reloads;
    enum status (*check)(const struct config *config, const char *text, struct error *error);
    enum status (*parse_peer)(const char *text, struct peer *peer, struct error *error);
};

static enum status check_listen(const struct config *config, const char *text, struct error *error)
{
    (void)config;
    return value_check_endpoint(text, error);
}

static enum status check_metrics(const struct config *config, const char *text, struct error *error)
{
    (void)config;
    return address_parse(text, &(struct address){0}, error);
}

static enum status check_device(const struct config *config, const char *text, struct error *error)
{
    int ordinal, first;
    if (value_parse_device(text, &ordinal, error))
        return error->status;
    if (config->devices.count == 0)
        return STATUS_OK;
    if (value_parse_device(config->devices.items[0], &first, error))
        return error->status;
    if (ordinal == DEVICE_AUTO || first == DEVICE_AUTO || (ordinal < 0) != (first < 0))
        return failure(error, STATUS_INVALID,
                       "%s cannot go with %s: give auto alone, or devices of one model", text,
                       config->devices.items[0]);
    if (config->devices.count == LIMIT_DEVICES)
        return failure(error, STATUS_INVALID, "the limit is %d devices", LIMIT_DEVICES);
    return STATUS_OK;
}

static enum status check_load(const struct config *config, const char *text, struct error *error)
{
    struct set_name name, other;
    const char *path;
    if (value_parse_load(text, &name, &path, error))
        return error->status;
    for (size_t i = 0; i < config->load.count; i++)
        if (!value_parse_load(config->load.items[i], &other, &path, error) &&
            strcmp(name.set, other.set) == 0)
            return failure(error, STATUS_INVALID, "the set %s is already loaded from %s", name.set,
                           path);
    return STATUS_OK;
}

/* A tenant starts with its settings, so one offset serves [defaults] and [tenant]. */
static_assert(offsetof(struct config_tenant, settings) == 0, "see LIMIT");

#define FIELD(type, field) offsetof(type, field), sizeof(((type *)0)->field)
#define DAEMON(field) 1U << SECTION_DAEMON, FIELD(struct config, field)
#define TENANT(field) 1U << SECTION_TENANT, FIELD(struct config_tenant, field)
#define LIMIT(field)                                                                               \
    1U << SECTION_DEFAULTS | 1U << SECTION_TENANT, FIELD(struct tenant_settings, field)
#define BOOLEAN "false, true"
#define DAY_MS 86400000

// clang-format off
static const struct key keys[] = {
    {"listen", KIND_TEXTS, DAEMON(listen), .check = check_listen},
    {"insecure", KIND_CHOICE, DAEMON(insecure), .choices = BOOLEAN},
    {"socket_mode", KIND_MODE, DAEMON(socket_mode), .reloads = false},
    {"secret_key_file", KIND_TEXT, DAEMON(secret_key_file), .reloads = false},
    {"metrics", KIND_TEXT, DAEMON(metrics), .check = check_metrics},
    {"device", KIND_TEXTS, DAEMON(devices), .check = check_device},
    {"portable_kernels", KIND_CHOICE, DAEMON(device_options.portable_kernels), .choices = BOOLEAN},
    {"cpu_threads", KIND_COUNT, DAEMON(device_options.cpu_threads), .max = 1024},
    {"state_dir", KIND_TEXT, DAEMON(state_dir), .reloads = false},
    {"load", KIND_TEXTS, DAEMON(load), .reloads = true, .check = check_load},
    {"inject_fault", KIND_CHOICE, DAEMON(device_options.fault), .choices = "none, error, hang"},
    {"inject_fault_after", KIND_COUNT, DAEMON(device_options.fault_after), .max = UINT64_MAX},

    {"max_sessions", KIND_COUNT, DAEMON(settings.sessions), 1, LIMIT_SESSIONS, .reloads = true},
    {"max_device_bytes", KIND_SIZE, DAEMON(settings.device_bytes), .reloads = true},
    {"max_host_bytes", KIND_SIZE, DAEMON(settings.host_bytes), .reloads = true},
    {"max_state_bytes", KIND_SIZE, DAEMON(state_bytes), .reloads = true},
    {"lease_timeout", KIND_TIME, DAEMON(settings.lease_ms), 100, DAY_MS, .reloads = true},
    {"stall_timeout", KIND_TIME, DAEMON(settings.stall_ms), 1, DAY_MS, .reloads = true},
    {"hang_timeout", KIND_TIME, DAEMON(settings.hang_ms), 1, DAY_MS, .reloads = true},
    {"drain_timeout", KIND_TIME, DAEMON(drain_ms), 0, DAY_MS, .reloads = true},
    {"log_level", KIND_CHOICE, DAEMON(log_level), .choices = "error, warning, info, debug",
     .reloads = true},

    {"share", KIND_COUNT, LIMIT(share), 1, 10000, .reloads = true},
    {"max_sessions", KIND_COUNT, LIMIT(sessions), 0, LIMIT_SESSIONS, .reloads = true},
    {"max_device_bytes", KIND_SIZE, LIMIT(quota_bytes[RESOURCE_DEVICE]), .reloads = true},
    {"max_region_bytes", KIND_SIZE, LIMIT(quota_bytes[RESOURCE_REGIONS]), .reloads = true},
    {"max_flight_bytes", KIND_SIZE, LIMIT(quota_bytes[RESOURCE_FLIGHT]), .reloads = true},
    {"max_set_bytes", KIND_SIZE, LIMIT(quota_bytes[RESOURCE_SETS]), .reloads = true},

    {"user", KIND_PEERS, TENANT(peer_count), .parse_peer = value_parse_user, .reloads = true},
    {"key", KIND_PEERS, TENANT(peer_count), .parse_peer = value_parse_key, .reloads = true},
    {"admin", KIND_CHOICE, TENANT(admin), .choices = BOOLEAN, .reloads = true},
};
// clang-format on

#define KEYS_END (keys + sizeof keys / sizeof *keys)
static_assert(sizeof keys / sizeof *keys <= 64, "`given` has a bit for each key");

static uint64_t key_bit(const struct key *key)
{
    return UINT64_C(1) << (key - keys);
}

static bool key_is_in(const struct key *key, enum section section)
{
    return key->sections >> section & 1;
}

static const struct key *key_find(enum section section, const char *name)
{
    for (const struct key *key = keys; key < KEYS_END; key++)
        if (key_is_in(key, section) && strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

static enum status refuse_key(const char *name, struct error *error)
{
    static const char *const headers[SECTION_COUNT] = {"[daemon]", "[defaults]", "[tenant NAME]"};
    for (enum section section = 0; section < SECTION_COUNT; section++)
        if (key_find(section, name))
            return failure(error, STATUS_INVALID, "this key belongs in %s", headers[section]);
    return failure(error, STATUS_INVALID, "no such key; see gemmd.conf(5)");
}

static enum status parse_choice(const char *choices, const char *text, uint64_t *index,
                                struct error *error)
{
    *index = 0;
    for (const char *choice = choices; *choice; ++*index) {
        const size_t length = strcspn(choice, ",");
        if (strlen(text) == length && strncmp(choice, text, length) == 0)
            return STATUS_OK;
        choice += length + strspn(choice + length, ", ");
    }
    return failure(error, STATUS_INVALID, "'%s' is not one of %s", text, choices);
}

static enum status parse_mode(const char *text, uint64_t *mode, struct error *error)
{
    if (!numeral_is_all(numeral_whole(text, 8, mode)) || *mode > 0777)
        return failure(error, STATUS_INVALID, "'%s' is not an octal mode such as 0660", text);
    return STATUS_OK;
}

static enum status parse_number(const struct key *key, const char *text, uint64_t *number,
                                struct error *error)
{
    if (key->kind == KIND_CHOICE)
        return parse_choice(key->choices, text, number, error);
    if (key->kind == KIND_MODE)
        return parse_mode(text, number, error);
    if (key->kind == KIND_SIZE)
        return quantity_parse_size(text, number, error);

    const bool is_time = key->kind == KIND_TIME;
    if ((is_time ? quantity_parse_time : quantity_parse_count)(text, number, error))
        return error->status;
    if (*number < key->min || *number > key->max)
        return failure(error, STATUS_INVALID, "%s is not from %" PRIu64 " to %" PRIu64 "%s", text,
                       key->min, key->max, is_time ? " ms" : "");
    return STATUS_OK;
}

static enum status set_number(const struct key *key, void *field, const char *text,
                              struct error *error)
{
    uint64_t number;
    if (parse_number(key, text, &number, error))
        return error->status;
    if (key->size == sizeof(bool))
        *(bool *)field = number;
    else if (key->size == sizeof(uint32_t))
        *(uint32_t *)field = (uint32_t)number;
    else
        *(uint64_t *)field = number;
    return STATUS_OK;
}

static enum status set_text(char **field, const char *text, struct error *error)
{
    *field = strdup(text);
    return *field ? STATUS_OK : failure(error, STATUS_NO_MEMORY, "no memory for the value");
}

static enum status add_text(struct texts *texts, const char *text, struct error *error)
{
    char **items = reallocarray(texts->items, texts->count + 1, sizeof *items);
    if (!items)
        return failure(error, STATUS_NO_MEMORY, "no memory for the value");
    texts->items = items;
    if (set_text(&items[texts->count], text, error))
        return error->status;
    texts->count++;
    return STATUS_OK;
}

static enum status add_peer(const struct config *config, const struct key *key,
                            struct config_tenant *tenant, const char *text, struct error *error)
{
    struct peer peer;
    if (key->parse_peer(text, &peer, error))
        return error->status;
    const struct config_tenant *holder = config_find_peer(config, &peer);
    if (holder)
        return failure(error, STATUS_INVALID, "the tenant %s already has it",
                       holder->settings.name);
    struct peer *peers = reallocarray(tenant->peers, tenant->peer_count + 1, sizeof *peers);
    if (!peers)
        return failure(error, STATUS_NO_MEMORY, "no memory for the value");
    tenant->peers = peers;
    peers[tenant->peer_count++] = peer;
    return STATUS_OK;
}

/* Where a section's keys are kept. */
struct target {
    char *base;
    uint64_t *given;
};

static struct target target_of(struct config *config, enum section section)
{
    if (section == SECTION_DAEMON)
        return (struct target){(char *)config, &config->given};
    if (section == SECTION_DEFAULTS)
        return (struct target){(char *)&config->settings.defaults, &config->defaults_given};
    struct config_tenant *tenant = &config->tenants[config->tenant_count - 1];
    return (struct target){(char *)tenant, &tenant->given};
}

enum status config_set(struct config *config, enum section section, const char *name,
                       const char *value, struct error *error)
{
    const struct key *key = key_find(section, name);
    if (!key)
        return refuse_key(name, error);
    if (value[0] == '\0')
        return failure(error, STATUS_INVALID, "the value is empty");
    if (key->check && key->check(config, value, error))
        return error->status;

    const struct target target = target_of(config, section);
    void *field = target.base + key->offset;
    if (key->kind == KIND_PEERS)
        return add_peer(config, key, (struct config_tenant *)target.base, value, error);
    if (key->kind == KIND_TEXTS)
        return add_text(field, value, error);
    if (*target.given & key_bit(key))
        return failure(error, STATUS_INVALID, "given twice, but it takes one value");
    *target.given |= key_bit(key);
    return key->kind == KIND_TEXT ? set_text(field, value, error)
                                  : set_number(key, field, value, error);
}

static void free_value(struct config *config, const struct key *key)
{
    void *field = (char *)config + key->offset;
    if (key->kind == KIND_TEXT) {
        free(*(char **)field);
        *(char **)field = NULL;
    } else if (key->kind == KIND_TEXTS) {
        struct texts *texts = field;
        for (size_t i = 0; i < texts->count; i++)
            free(texts->items[i]);
        free(texts->items);
        *texts = (struct texts){0};
    }
}

void config_unset(struct config *config, const char *name)
{
    const struct key *key = key_find(SECTION_DAEMON, name);
    assert(key);
    free_value(config, key);
    config->given &= ~key_bit(key);
}

void config_free_values(struct config *config)
{
    for (const struct key *key = keys; key < KEYS_END; key++)
        if (key_is_in(key, SECTION_DAEMON))
            free_value(config, key);
}

void config_inherit(struct config_tenant *tenant, const struct tenant_settings *defaults)
{
    for (const struct key *key = keys; key < KEYS_END; key++)
        if (key_is_in(key, SECTION_DEFAULTS) && !(tenant->given & key_bit(key)))
            memcpy((char *)tenant + key->offset, (const char *)defaults + key->offset, key->size);
}

static bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool texts_equal(const struct texts *a, const struct texts *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = text_equal(a->items[i], b->items[i]);
    return equal;
}

static bool values_equal(const struct key *key, const void *a, const void *b)
{
    if (key->kind == KIND_TEXT)
        return text_equal(*(char *const *)a, *(char *const *)b);
    return key->kind == KIND_TEXTS ? texts_equal(a, b) : memcmp(a, b, key->size) == 0;
}

void config_warn_of_restart(const struct config *started, const struct config *reloaded)
{
    for (const struct key *key = keys; key < KEYS_END; key++)
        if (!key->reloads && !values_equal(key, (const char *)started + key->offset,
                                           (const char *)reloaded + key->offset))
            log_warning("%s has changed, which takes effect at the next start", key->name);
}
