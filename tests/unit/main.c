#include <CUnit/Basic.h>

#include "base/log.h"
#include "base/yaml.h"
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

int main(void)
{
    CU_SuiteInfo suites[] = {
        {.pName = "containers", .pTests = container_tests},
        {.pName = "text", .pTests = text_tests},
        {.pName = "documents", .pTests = document_tests},
        {.pName = "conf", .pTests = conf_tests},
        {.pName = "core", .pTests = core_tests},
        {.pName = "node index", .pTests = node_index_tests},
        {.pName = "planner", .pTests = planner_tests},
        {.pName = "requests", .pTests = request_tests},
        {.pName = "bindings", .pTests = binding_tests},
        {.pName = "kube", .pTests = kube_tests},
        {.pName = "floods", .pTests = flood_tests},
        CU_SUITE_INFO_NULL,
    };
    log_set_least(LOG_ERROR);
    bool ran = CU_initialize_registry() == CUE_SUCCESS &&
               CU_register_suites(suites) == CUE_SUCCESS && CU_basic_run_tests() == CUE_SUCCESS;
    bool passed = ran && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
