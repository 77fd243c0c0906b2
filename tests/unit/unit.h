/* tests/unit/unit.h: what the unit tests share. A failure names its row. */
#pragma once

#include <CUnit/CUnit.h>

#include "base/doc/faults.h"
#include "base/text.h"

#define CHECK_ROW(name, ok)                                                                        \
    CU_assertImplementation((ok) ? CU_TRUE : CU_FALSE, __LINE__, name, __FILE__, "", CU_FALSE)
#define CHECK(ok) CHECK_ROW(#ok, ok)
/* Shows the text when it is not as expected. */
#define CHECK_TEXT(actual, expected)                                                               \
    CHECK_ROW(text_or(actual, "(nothing)"), text_equal(actual, expected))
#define CHECK_HAS(actual, part)                                                                    \
    CHECK_ROW(text_or(actual, "(nothing)"), strstr(text_or(actual, ""), part))
#define TEST(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }

#define EACH_ROW(row, rows)                                                                        \
    for (__typeof__((rows)[0]) *row = rows; (row) < (rows) + ARRAY_COUNT(rows); (row)++)

extern CU_TestInfo container_tests[], text_tests[], document_tests[], conf_tests[], core_tests[],
    node_index_tests[], planner_tests[], request_tests[], binding_tests[], kube_tests[],
    flood_tests[], embedded_tests[], job_kind_tests[], usage_tests[], webhook_tests[], cel_tests[];

/* Valid YAML. The caller frees it. */
struct tree *parse_yaml(const char *format, ...) PRINTF(1, 2);
/* A number below `bound`, from a seeded sequence. */
unsigned draw(uint64_t *seed, unsigned bound);
