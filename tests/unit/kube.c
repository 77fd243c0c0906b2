#include "shim/kube/watch.h"
#include "tests/unit/unit.h"

static void managed_fields_are_cut_and_nothing_else(void)
{
    static const struct {
        const char *json, *cut;
    } rows[] = {
        {"{\"managedFields\":[{\"k:[\\\"]\":[1]}],\"a\":[2]}", "{\"managedFields\":[],\"a\":[2]}"},
        {"[{\"managedFields\":[1]},{\"managedFields\":[2]}]",
         "[{\"managedFields\":[]},{\"managedFields\":[]}]"},
        {"{\"note\":\"\\\"managedFields\\\":[1]\"}", "{\"note\":\"\\\"managedFields\\\":[1]\"}"},
        {"{\"managedFields\":[\"\\", "{\"managedFields\":[\"\\"},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_TEXT char *json = xstrdup(row->json);
        json[cut_managed_fields(json, strlen(json))] = '\0';
        CHECK_TEXT(json, row->cut);
    }
}

static void names_stay_inside_their_part_of_a_path(void)
{
    SCOPED_BUFFER struct buffer path = {0};
    path_add_object(&path, KIND_APPLICATION, kinds[KIND_APPLICATION].api_version, "a b", "../x?y");
    CHECK_TEXT(path.data, "/apis/monoq.dev/v1alpha1/namespaces/a%20b/applications/..%2Fx%3Fy");
}

CU_TestInfo kube_tests[] = {
    TEST(managed_fields_are_cut_and_nothing_else),
    TEST(names_stay_inside_their_part_of_a_path),
    CU_TEST_INFO_NULL,
};
