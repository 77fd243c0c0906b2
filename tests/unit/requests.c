/* Tests the resources that a pod requests. */
#include "base/k8s/pod_request.h"
#include "tests/unit/unit.h"

#define CPU(amount) "{name: c, resources: {requests: {cpu: " amount "}}}"
#define SIDECAR(amount) "{name: s, restartPolicy: Always, resources: {requests: {cpu: " amount "}}}"
#define WHOLE(amount) "resources: {requests: {cpu: " amount "}}, containers: [" CPU("1") "]"
#define HAS(amount) "containerStatuses: [{name: c, resources: {requests: {cpu: " amount "}}}]"

static void requests_are_counted_as_kube_scheduler_counts(void)
{
    static const struct {
        const char *spec, *status, *cost;
    } rows[] = {
        {"containers: [{}]", "", "pods 1"},
        {"containers: [" CPU("1") ", " CPU("250m") "]", "", "cpu 1250m, pods 1"},
        {"initContainers: [" SIDECAR("2") "], containers: [" CPU("1") "]", "", "cpu 3, pods 1"},
        {"initContainers: [" SIDECAR("2") ", " CPU("5") "], containers: [" CPU("1") "]", "",
         "cpu 7, pods 1"},
        {"initContainers: [" CPU("5") ", " SIDECAR("2") "], containers: [" CPU("1") "]", "",
         "cpu 5, pods 1"},
        {"overhead: {cpu: 100m}, resources: {requests: {cpu: 4}}, containers: [" CPU("1") "]", "",
         "cpu 4100m, pods 1"},
        {"containers: [" CPU("8") "]", HAS("16"), "cpu 16, pods 1"},
        {"containers: [" CPU("16") "]", HAS("8"), "cpu 16, pods 1"},
        {"containers: [" CPU("16") "]",
         HAS("8") ", conditions: [{type: PodResizePending, reason: Infeasible}]", "cpu 8, pods 1"},
        {"containers: [" CPU("1") "]",
         "containerStatuses: [{name: c, resources: {}, allocatedResources: {cpu: 2}}]",
         "cpu 2, pods 1"},
        {WHOLE("2"), "resources: {requests: {cpu: 8}}", "cpu 8, pods 1"},
        {WHOLE("8"), "resources: {requests: {cpu: 2}}", "cpu 8, pods 1"},
        {WHOLE("2"), "resources: {requests: {cpu: 3}}, allocatedResources: {cpu: 4, memory: 1}",
         "cpu 4, pods 1"},
        {WHOLE("8"),
         "resources: {requests: {cpu: 2}}, conditions: [{type: PodResizePending, reason: "
         "Infeasible}]",
         "cpu 2, pods 1"},
        {"containers: [" CPU("1") "]", "resources: {requests: {cpu: 8}}", "cpu 1, pods 1"},
        {"containers: [{resources: {requests: {memory: 400m}}}, {resources: {requests: {memory: "
         "400m, cpu: 0}}}]",
         "", "memory 1, pods 1"},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_TREE struct tree *spec = parse_yaml("{%s}", row->spec);
        SCOPED_TREE struct tree *status = parse_yaml("{%s}", row->status);
        SCOPED(faults_clear) struct faults faults = {0};
        SCOPED(resources_clear) resources_t request = {0};
        SCOPED_BUFFER struct buffer cost = {0};
        pod_read_request(&(struct pod_parts){&faults, spec, status}, &request);
        resources_describe(&request, NULL, &cost);
        CHECK_TEXT(cost.data, row->cost);
    }
}

CU_TestInfo request_tests[] = {
    TEST(requests_are_counted_as_kube_scheduler_counts),
    CU_TEST_INFO_NULL,
};
