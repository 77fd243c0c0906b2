/* Usage: run [PATTERN]...
 *
 * Runs the tests whose SUITE.NAME contains any pattern. The exit status is 77 if none does. */
#include <CUnit/Basic.h>

#include "base/doc/yaml.h"
#include "base/os/log.h"
#include "tests/unit/unit.h"

struct tree *parse_yaml(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    SCOPED(faults_clear) struct faults faults = {.file = "test.yaml"};
    struct tree *tree = yaml_read_one(text, 1, &faults);
    CHECK_TEXT(faults_first_error(&faults), NULL);
    return tree;
}

unsigned draw(uint64_t *seed, unsigned bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*seed >> 33) % bound;
}

enum { EXIT_NO_MATCH = 77 };

/* Deactivates the other tests. Returns how many are left. */
static unsigned keep_matching(char *const *patterns)
{
    unsigned kept = 0;
    for (CU_pSuite suite = CU_get_registry()->pSuite; suite; suite = suite->pNext) {
        for (CU_pTest test = suite->pTest; test; test = test->pNext) {
            SCOPED_TEXT char *name = xasprintf("%s.%s", suite->pName, test->pName);
            bool matches = !*patterns;
            for (char *const *pattern = patterns; *pattern; pattern++)
                matches |= strstr(name, *pattern) != NULL;
            CU_set_test_active(test, matches);
            kept += matches;
        }
    }
    return kept;
}

static int run_matching(char *const *patterns)
{
    if (!keep_matching(patterns)) {
        puts("unit: no test matches");
        return EXIT_NO_MATCH;
    }
    CU_set_fail_on_inactive(CU_FALSE);
    /* Its result is an error whenever a test is inactive. */
    CU_basic_run_tests();
    return CU_get_number_of_tests_run() && !CU_get_number_of_failures() ? EXIT_SUCCESS
                                                                        : EXIT_FAILURE;
}

int main(int argc UNUSED, char **argv)
{
    CU_SuiteInfo suites[] = {
        {.pName = "containers", .pTests = container_tests},
        {.pName = "text", .pTests = text_tests},
        {.pName = "documents", .pTests = document_tests},
        {.pName = "conf", .pTests = conf_tests},
        {.pName = "core", .pTests = core_tests},
        {.pName = "node_index", .pTests = node_index_tests},
        {.pName = "planner", .pTests = planner_tests},
        {.pName = "requests", .pTests = request_tests},
        {.pName = "bindings", .pTests = binding_tests},
        {.pName = "kube", .pTests = kube_tests},
        {.pName = "floods", .pTests = flood_tests},
        {.pName = "embedded", .pTests = embedded_tests},
        {.pName = "job_kinds", .pTests = job_kind_tests},
        {.pName = "usage", .pTests = usage_tests},
        {.pName = "webhook", .pTests = webhook_tests},
        {.pName = "cel", .pTests = cel_tests},
        CU_SUITE_INFO_NULL,
    };
    log_set_least(LOG_ERROR);
    bool is_ready =
        CU_initialize_registry() == CUE_SUCCESS && CU_register_suites(suites) == CUE_SUCCESS;
    int status = is_ready ? run_matching(argv + 1) : EXIT_FAILURE;
    CU_cleanup_registry();
    return status;
}
