#include "base/doc/json.h"
#include "shim/kube/channel.h"
#include "shim/kube/cut.h"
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
        {"{\"a\\\"managedFields\":[1]}", "{\"a\\\"managedFields\":[1]}"},
        {"{\"managedFields\":[\"\\", "{\"managedFields\":[\"\\"},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_TEXT char *json = xstrdup(row->json);
        json[cut_managed_fields(json, strlen(json))] = '\0';
        CHECK_TEXT(json, row->cut);
    }
}

static void nest(struct buffer *json, size_t depth)
{
    buffer_add(json, "{\"a\":\"]\\\"[\",\"b\":");
    for (size_t i = 0; i < depth; i++)
        buffer_add(json, i % 2 ? "{\"}\":" : "[1,");
    buffer_add(json, "0");
    while (depth--)
        buffer_add(json, depth % 2 ? "}" : "]");
    buffer_add(json, ",\"c\":[2]}");
}

static void only_what_is_too_deep_to_parse_is_cut(void)
{
    static const struct {
        size_t depth;
        bool is_whole;
    } rows[] = {{0, true}, {100, true}, {TREE_DEPTH_MAX, false}, {10000, false}};
    EACH_ROW(row, rows)
    {
        SCOPED_BUFFER struct buffer json = {0};
        nest(&json, row->depth);
        size_t size = cut_deep_values(json.data, json.size);
        SCOPED_TREE struct tree *tree = json_parse(json.data, size, &(struct error){0});
        CU_ASSERT_EQUAL(size == json.size, row->is_whole);
        CHECK_TEXT(tree_text(tree_get(tree, "a")), "]\"[");
        CHECK_TEXT(tree_text(tree_first(tree_get(tree, "c"))), "2");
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
    TEST(only_what_is_too_deep_to_parse_is_cut),
    TEST(names_stay_inside_their_part_of_a_path),
    CU_TEST_INFO_NULL,
};
