#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/system/capacity.h"
#include "tests/support/main.h"

/* Each script runs in an empty root. `put PATH TEXT` writes a file, and $c is the cgroups' folder.
 */
static const struct {
    const char *script;
    uint64_t memory_mib; /* 0 for no limit, and so below. */
    int processors;
} hosts[] = {
    {"put $self 0::/; put $c/memory.max max; put $c/cpu.max 'max 100000'", 0, 0},
    {"put $self 0::/; put $c/memory.max 268435456; put $c/cpu.max '50000 100000'", 256, 1},
    {"put $self 0::/; put $c/memory.high 268435456; put $c/cpu.max '150000 100000'", 256, 2},
    {"put $self 0::/a/b:c; put $c/a/memory.max 268435456; put $c/a/b:c/memory.max 536870912;"
     "put $c/a/cpu.max '100000 100000'; put $c/a/other/memory.max 1048576",
     256, 1},
    {"put $self '4:memory:/a/b\n3:cpu,cpuacct:/a\n0::/';"
     "put $c/memory/a/b/memory.limit_in_bytes 9223372036854771712;"
     "put $c/memory/a/memory.limit_in_bytes 268435456;"
     "put $c/cpu,cpuacct/a/cpu.cfs_quota_us -1; put $c/cpu,cpuacct/a/cpu.cfs_period_us 100000",
     256, 0},
    {"put $self '4:memory:/docker/1\n3:cpu:/docker/1';"
     "put $c/memory/memory.stat 'cache 4096\nhierarchical_memory_limit 268435456';"
     "put $c/cpu/cpu.cfs_quota_us 100000; put $c/cpu/cpu.cfs_period_us 100000",
     256, 1},
};

static struct capacity read_after(const char *script)
{
    char root[] = "/tmp/gemmd-XXXXXX", command[1024];
    ck_assert_ptr_nonnull(mkdtemp(root));
    snprintf(command, sizeof command,
             "set -e; cd %s; self=proc/self/cgroup c=sys/fs/cgroup;"
             "put() { mkdir -p \"${1%%/*}\"; echo \"$2\" >\"$1\"; }; %s",
             root, script);
    ck_assert_int_eq(system(command), 0);
    const struct capacity capacity = capacity_read(root);
    snprintf(command, sizeof command, "rm -r %s", root);
    ck_assert_int_eq(system(command), 0);
    return capacity;
}

START_TEST(the_least_limit_above_the_process_binds)
{
    const struct capacity bare = read_after("true"), got = read_after(hosts[_i].script);
    const uint64_t memory_bytes = hosts[_i].memory_mib << 20;
    const int processors = hosts[_i].processors;
    ck_assert_uint_eq(got.memory_bytes, memory_bytes ? memory_bytes : bare.memory_bytes);
    ck_assert_int_eq(got.memory_is_capped, memory_bytes > 0);
    ck_assert_int_eq(got.processors,
                     processors ? MIN(processors, bare.processors) : bare.processors);
}

START_TEST(the_limit_on_mappings_is_the_kernels)
{
    ck_assert_uint_eq(read_after("put proc/sys/vm/max_map_count 1048576").mappings, 1048576);
    ck_assert_uint_eq(read_after("true").mappings, 65530);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("capacity");
    TCase *cases = tcase_create("capacity");
    tcase_set_timeout(cases, 60);
    tcase_add_loop_test(cases, the_least_limit_above_the_process_binds, 0,
                        sizeof hosts / sizeof *hosts);
    tcase_add_test(cases, the_limit_on_mappings_is_the_kernels);
    suite_add_tcase(suite, cases);
    return suite;
}
