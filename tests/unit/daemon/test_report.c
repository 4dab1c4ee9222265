/* The names and units here are frozen: dashboards and scripts depend on them. */
#include <stdlib.h>
#include <string.h>

#include "daemon/report/metrics_page.h"
#include "daemon/report/report.h"
#include "tests/support/main.h"

static bool variant(const struct device *device, int index, const char **name, uint64_t *launches)
{
    (void)device;
    *name = "tile";
    *launches = 9;
    return index == 0;
}

static const struct device_ops ops = {.variant = variant};
static const struct device gpu = {&ops, "cuda:0", "a \"b\" \\", .memory_bytes = 80};

static struct tenant_stats tenant = {
    .name = "search",
    .used_bytes =
        {[RESOURCE_DEVICE] = 1, [RESOURCE_REGIONS] = 2, [RESOURCE_FLIGHT] = 3, [RESOURCE_SETS] = 4},
    .problems = 5000000000000001,
    .flops = 2e20,
    .device_ns = 1500000000,
    .errors = {[STATUS_QUOTA] = 6},
    .queue_wait_us = {{[0] = 1, [3] = 2, [HISTOGRAM_BUCKETS - 1] = 4}, .count = 7, .sum = 250000},
};

static const struct stats stats = {
    .uptime_ms = 2500,
    .total = {.sessions = 8},
    .tenants = &tenant,
    .tenant_count = 1,
    .devices = {{&gpu, .launches = 10, .tensor_bytes = 100,
                 .launch_problems = {{[2] = 10}, 10, 35}},
                {&gpu, .launches = 20, .tensor_bytes = 200, .shared_launches = 3}},
    .device_count = 2,
};

static void assert_holds(char *text, const char *const *parts)
{
    ck_assert_ptr_nonnull(text);
    for (; *parts; parts++)
        ck_assert_msg(strstr(text, *parts), "no %s", *parts);
    free(text);
}

START_TEST(the_json_has_totals_tenants_and_devices)
{
    static const char *const parts[] = {
        "\"uptime_seconds\":2.5,",
        "\"launches\":30,\"shared_launches\":3,\"stacked_problems\":0,\"tensor_bytes\":300,",
        "\"sessions\":8,",
        "\"tenants\":[{\"name\":\"search\",",
        "\"problems\":5000000000000001,\"flops\":2e20,\"device_seconds\":1.5,",
        "\"device_bytes\":1,\"region_bytes\":2,\"flight_bytes\":3,\"set_bytes\":4,",
        "\"denied\":0,\"quota\":6,",
        "{\"count\":7,\"sum\":0.25,\"buckets\":[{\"le\":1e-6,\"count\":1},",
        "{\"le\":8e-6,\"count\":2},",
        "{\"le\":null,\"count\":4}]}",
        "\"model\":\"a \\\"b\\\" \\\\\",\"memory_bytes\":80,",
        "\"launch_problems\":{\"count\":10,\"sum\":35,\"buckets\":[{\"le\":4,\"count\":10}]}",
        "\"kernels\":[{\"name\":\"tile\",\"launches\":9}]",
        NULL,
    };
    assert_holds(report_format(&stats), parts);
}

START_TEST(the_metrics_have_the_same_figures)
{
    static const char *const parts[] = {
        "\ngemmd_uptime_seconds 2.5\n",
        "\n# TYPE gemmd_tenant_problems_total counter\n",
        "\ngemmd_tenant_problems_total{tenant=\"search\"} 5000000000000001\n",
        "\ngemmd_tenant_flops_total{tenant=\"search\"} 2e+20\n",
        "\ngemmd_tenant_device_seconds_total{tenant=\"search\"} 1.5\n",
        "\ngemmd_tenant_region_bytes{tenant=\"search\"} 2\n",
        "\ngemmd_tenant_errors_total{tenant=\"search\",code=\"quota\"} 6\n",
        "\ngemmd_tenant_queue_wait_seconds_bucket{tenant=\"search\",le=\"4e-06\"} 1\n",
        "\ngemmd_tenant_queue_wait_seconds_bucket{tenant=\"search\",le=\"8e-06\"} 3\n",
        "\ngemmd_tenant_queue_wait_seconds_bucket{tenant=\"search\",le=\"+Inf\"} 7\n",
        "\ngemmd_tenant_queue_wait_seconds_sum{tenant=\"search\"} 0.25\n",
        "\ngemmd_device_info{device=\"1\",name=\"cuda:0\",model=\"a \\\"b\\\" \\\\\"} 1\n",
        "\ngemmd_device_launches_total{device=\"1\"} 20\n",
        "\ngemmd_device_launch_problems_bucket{device=\"0\",le=\"4\"} 10\n",
        "\ngemmd_kernel_launches_total{device=\"0\",kernel=\"tile\"} 9\n",
        NULL,
    };
    assert_holds(metrics_page_format(&stats), parts);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("report");
    TCase *cases = tcase_create("report");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, the_json_has_totals_tenants_and_devices);
    tcase_add_test(cases, the_metrics_have_the_same_figures);
    suite_add_tcase(suite, cases);
    return suite;
}
