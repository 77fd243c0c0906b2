#include "base/doc/json.h"
#include "base/doc/json_patch.h"
#include "base/doc/yaml.h"
#include "base/k8s/field_match.h"
#include "tests/unit/unit.h"

static void write_and_free(struct tree *document, void *out)
{
    json_write(document, out);
    tree_free(document);
}

static void yaml_becomes_the_same_tree_however_it_is_written(void)
{
    static const struct {
        const char *yaml, *json;
    } rows[] = {
        {"a: 1\r\nb: 'x'\r\nc:\r\n", "{\"a\":1,\"b\":\"x\",\"c\":null}"},
        {"---\n---\n# note\n---\n[true]\n---\n", "[true]"},
        {"a: &x {k: 1, l: 2}\nb: {<<: *x, k: 3}",
         "{\"a\":{\"k\":1,\"l\":2},\"b\":{\"k\":3,\"l\":2}}"},
        {"<<: [{k: 1}, {k: 2, l: 2}]", "{\"k\":1,\"l\":2}"},
        {"{\n\t\"a\": \"\\ud83d\\ude00 \\\\ud83d\"\n}", "{\"a\":\"😀 \\\\ud83d\"}"},
        {"items: [{apiVersion: v1, kind: A}]\nkind: List",
         "{\"apiVersion\":\"v1\",\"kind\":\"A\"}{\"items\":[],\"kind\":\"List\"}"},
    };
    EACH_ROW(row, rows)
    {
        SCOPED(faults_clear) struct faults faults = {0};
        SCOPED_BUFFER struct buffer json = {0};
        CHECK_ROW(row->yaml,
                  yaml_read(row->yaml, 1, write_and_free, &json, &faults) && !faults.errors);
        CHECK_TEXT(json.data, row->json);
    }
}

static void check_refusal(const char *yaml, const char *expected)
{
    SCOPED(faults_clear) struct faults faults = {.file = "f"};
    tree_free(yaml_read_one(yaml, 1, &faults));
    CHECK_HAS(faults_first_error(&faults), expected);
}

static void bad_yaml_is_refused_with_its_line_and_cause(void)
{
    check_refusal("a:\n  b: 1\n  b: 2\n", "f:3: a.b: repeats the key on line 2");
    check_refusal("a:\n\tb: 1\n", "f:2: not valid YAML");
    check_refusal("a:\n\tb: 1\n", "tabs");
    check_refusal("a: 1\nb: *\n", "needs quotes");
    check_refusal("a: 1\nb: *c\n", "f:2: *c has no anchor");
    check_refusal("a: {{ .Values.a }}\n", "template");
    check_refusal("a: 1\nb: caf\xe9\n", "f:2: ");
    check_refusal("a: \"x\\0y\"\n", "NUL");
    check_refusal("a: &x [*x]\n", "has no anchor");
}

static void bombs_are_refused(void)
{
    SCOPED_BUFFER struct buffer laughs = {0}, deep = {0}, deepened = {0};
    buffer_add(&laughs, "a0: &a0 [x]\n");
    buffer_add(&deepened, "a0: &a0 [x]\n");
    for (int i = 1; i < 200; i++) {
        buffer_printf(&laughs, "a%d: &a%d [*a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1);
        buffer_printf(&deepened, "a%d: &a%d [*a%d]\n", i, i, i - 1);
        buffer_add(&deep, "[");
    }
    check_refusal(laughs.data, "aliases expand to more than 64 MiB");
    check_refusal(deep.data, "nested more than 128 levels");
    check_refusal(deepened.data, "nested more than 128 levels");
}

static void write_item(const struct tree *item, void *out)
{
    json_write(item, out);
}

static void lists_stream_their_items_wherever_the_metadata_is(void)
{
    static const struct {
        const char *json, *items;
    } rows[] = {
        {"{\"metadata\":{\"v\":\"7\"},\"items\":[{\"a\":\"]\"}, {}]}", "{\"a\":\"]\"}{}"},
        {" { \"items\" : [ {\"items\":[1]} ] , \"metadata\":{\"v\":\"7\"} }\n", "{\"items\":[1]}"},
        {"{\"items\":null,\"metadata\":{\"v\":\"7\"}}", ""},
        {"{\"metadata\":{\"v\":\"7\"},\"items\":[{}", NULL},
        {"{\"metadata\":{\"v\":\"7\"}", NULL},
        {"{\"metadata\":{\"v\":\"7\"},\"items\":[1,[2]],\"other\":[3]}", "1[2]"},
        {"[[1]]", NULL},
        {"<html>", NULL},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_BUFFER struct buffer items = {0};
        struct error err;
        SCOPED_TREE struct tree *list =
            json_parse_list(row->json, strlen(row->json), write_item, &items, &err);
        CHECK_ROW(row->json, row->items ? text_equal(tree_text_at(list, "metadata.v"), "7") &&
                                              text_equal(buffer_text(&items), row->items)
                                        : !list);
    }
}

static void annotations_are_read_as_people_write_them(void)
{
    static const struct {
        const char *text, *json;
    } rows[] = {
        {"[{\"a\": 1,\n}, /* b */ \"\\\",]\", ]", "[{\"a\":1},\"\\\",]\"]"},
        {"{\"a\":{\"x\":1},\"\":\"\",\"a\":[],\"a\\u0000b\":2}", "{\"\":\"\",\"a\":2}"},
        {"[\"\\ud83d\\ude00\", null, true, -1.5e3]", "[\"😀\",null,true,-1.5e3]"},
        {"7", "7"},
        {"[1,,]", ""},
        {"{\"a\":[{\"b\"", ""},
        {" ", ""},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_TREE struct tree *tree = json_parse_text(row->text);
        SCOPED_BUFFER struct buffer json = {0};
        if (tree)
            json_write(tree, &json);
        CHECK_TEXT(buffer_text(&json), row->json);
    }
    SCOPED_BUFFER struct buffer many = {0};
    for (int i = 0; i < 200; i++)
        buffer_printf(&many, "%c\"k%d\":%d", i ? ',' : '{', i % 100, i);
    buffer_add(&many, "}");
    SCOPED_TREE struct tree *map = json_parse_text(many.data);
    CHECK(tree_count(map) == 100 && text_equal(tree_text_at(map, "k7"), "107"));
}

static void hashes_ignore_only_what_means_nothing(void)
{
    SCOPED_TREE struct tree *trees =
        parse_yaml("[{a: 1, b: [x, y]}, {b: [x, y], a: '1', c: {}, d: null}, {a: 1, b: [y, x]}]");
    CHECK(tree_hash(trees->first) == tree_hash(trees->first->next));
    CHECK(tree_hash(trees->first) != tree_hash(trees->last));
}

static void a_value_of_the_wrong_shape_can_be_added_to(void)
{
    SCOPED_TREE struct tree *map = parse_yaml("{a: text, b: [], c: 7}");
    SCOPED_BUFFER struct buffer json = {0};
    tree_set_text(tree_get(map, "a"), "k", "v");
    tree_set_text(tree_get(map, "b"), "k", "v");
    tree_add_int(tree_get(map, "c"), NULL, 1);
    json_write(map, &json);
    CHECK_TEXT(json.data, "{\"a\":{\"k\":\"v\"},\"b\":{\"k\":\"v\"},\"c\":[1]}");
}

static void only_valid_json_is_written(void)
{
    static const struct {
        enum tree_kind kind;
        const char *text, *json;
    } rows[] = {
        {TREE_TEXT, "é€😀", "\"é€😀\""},
        {TREE_TEXT, "é\xc3", "\"é\ufffd\""},
        {TREE_TEXT, "\xe2\x82 \xed\xa0\x80", "\"\ufffd\ufffd \ufffd\ufffd\ufffd\""},
        {TREE_TEXT, "\033[0m\\u001B\n/", "\"\\u001b[0m\\\\u001B\\n/\""},
        {TREE_NUMBER, "-0.5e+3", "-0.5e+3"},
        {TREE_NUMBER, "007", "\"007\""},
        {TREE_NUMBER, "1.", "\"1.\""},
        {TREE_NUMBER, "NaN", "\"NaN\""},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_TREE struct tree *value = tree_add(NULL, NULL, row->kind, row->text);
        SCOPED_BUFFER struct buffer json = {0};
        json_write(value, &json);
        CHECK_TEXT(json.data, row->json);
    }
}

static void a_written_selector_may_compare_numbers(void)
{
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED_TREE struct tree *map = parse_yaml("{selector: 'cores>4, cores < 9'}");
    SCOPED(selector_clear) struct selector selector = {0};
    field_selector_text(&faults, map, "selector", &selector);
    for (const char *const *cores = WORDS("4", "8", "9"); *cores; cores++) {
        SCOPED(labels_clear) labels_t labels = {0};
        labels_add(&labels, "cores", *cores);
        CHECK_ROW(*cores, selector_matches(&selector, &labels) == text_equal(*cores, "8"));
    }
}

static void integers_are_written_whole(void)
{
    SCOPED_TREE struct tree *list = tree_add_list(NULL, NULL);
    const int64_t numbers[] = {0, -1, 10, INT64_MAX, INT64_MIN};
    EACH_ROW(number, numbers)
    tree_add_int(list, NULL, *number);
    SCOPED_BUFFER struct buffer out = {0};
    json_write(list, &out);
    CHECK_TEXT(out.data, "[0,-1,10,9223372036854775807,-9223372036854775808]");
}

static void a_memo_answers_only_for_its_own_text(void)
{
    SCOPED(json_memo_clear) struct json_memo memo = {0};
    const struct tree *first = json_parse_again(&memo, "{\"a\":\"x\"}");
    CHECK(json_parse_again(&memo, "{\"a\":\"x\"}") == first);
    CHECK(!json_parse_again(&memo, NULL));
    CHECK_TEXT(tree_text_at(json_parse_again(&memo, "{\"a\":\"y\"}"), "a"), "y");
    CHECK(!json_parse_again(&memo, "{\"a\":"));
    CHECK(!json_parse_again(&memo, ""));
}

static void a_patch_has_only_what_differs(void)
{
    static const struct {
        const char *before, *after, *steps;
    } rows[] = {
        {"{a: 1, b: [x, {c: null}]}", "{b: [x, {c: null}], a: 1}", ""},
        {"{m: {a: 1, b: 2}}", "{m: {b: 2, x/y~: 3}}", "remove /m/a; add /m/x~1y~0 3; "},
        {"{a: 1, b: 2}", "{c: 3, b: 2, a: 4}", "replace /a 4; add /c 3; "},
        {"{a: null, b: 'true'}", "{a: {c: 1}, b: true}", "replace /a {\"c\":1}; replace /b true; "},
        {"{l: [{a: 1}]}", "{l: [{a: 2}, 3]}", "replace /l/0/a 2; add /l/1 3; "},
        {"{l: [1, 2, 3]}", "{l: [1]}", "remove /l/1; remove /l/1; "},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_TREE struct tree *before = parse_yaml("%s", row->before);
        SCOPED_TREE struct tree *after = parse_yaml("%s", row->after);
        SCOPED_TREE struct tree *patch = json_patch_between(before, after);
        SCOPED_BUFFER struct buffer steps = {0};
        TREE_EACH (step, patch) {
            buffer_printf(&steps, "%s %s", tree_text_at(step, "op"), tree_text_at(step, "path"));
            if (tree_get(step, "value")) {
                buffer_add(&steps, " ");
                json_write(tree_get(step, "value"), &steps);
            }
            buffer_add(&steps, "; ");
        }
        CHECK_TEXT(buffer_text(&steps), row->steps);
    }
}

CU_TestInfo document_tests[] = {
    TEST(a_patch_has_only_what_differs),
    TEST(integers_are_written_whole),
    TEST(a_memo_answers_only_for_its_own_text),
    TEST(a_written_selector_may_compare_numbers),
    TEST(annotations_are_read_as_people_write_them),
    TEST(only_valid_json_is_written),
    TEST(a_value_of_the_wrong_shape_can_be_added_to),
    TEST(yaml_becomes_the_same_tree_however_it_is_written),
    TEST(bad_yaml_is_refused_with_its_line_and_cause),
    TEST(bombs_are_refused),
    TEST(lists_stream_their_items_wherever_the_metadata_is),
    TEST(hashes_ignore_only_what_means_nothing),
    CU_TEST_INFO_NULL,
};
