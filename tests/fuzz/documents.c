/* Fuzzes the JSON and YAML readers. Whatever is read must survive being written as JSON. */
#include <yajl/yajl_parse.h>

#include "base/doc/json.h"
#include "base/doc/yaml.h"
#include "base/text.h"
#include "shim/kube/cut.h"
#include "tests/fuzz/fuzz.h"

static void keep(struct tree *document, void *documents)
{
    VEC_PUSH((documents_t *)documents, document);
}

bool documents_read(const char *text, documents_t *documents)
{
    SCOPED(faults_clear) struct faults faults = {.file = "input"};
    bool ok = yaml_read(text, 1, keep, documents, &faults);
    REQUIRE(ok || faults.errors);
    return !faults.errors;
}

void documents_clear(documents_t *documents)
{
    VEC_EACH (document, documents)
        tree_free(*document);
    VEC_CLEAR(documents);
}

/* This decodes each character, so that it shares no logic with the code under test. */
bool is_utf8(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int size = __builtin_clz(~((unsigned)*at << 24));
        unsigned code = *at++ & (0xffU >> size);
        if (size == 1 || size > 4)
            return false;
        for (int i = 1; i < size; i++) {
            if (*at >> 6 != 2)
                return false;
            code = code << 6 | (*at++ & 0x3fU);
        }
        if (code < (unsigned[]){0, 0, 0x80, 0x800, 0x10000}[size] || code > 0x10ffff ||
            code >> 11 == 0x1b)
            return false;
    }
    return true;
}

void require_json(const char *text)
{
    yajl_handle parser = must(yajl_alloc(NULL, NULL, NULL));
    REQUIRE(yajl_parse(parser, (const unsigned char *)text, strlen(text)) == yajl_status_ok &&
            yajl_complete_parse(parser) == yajl_status_ok && is_utf8(text));
    yajl_free(parser);
}

/* Whether the tree must read back exactly. */
static bool is_exact(const struct tree *tree)
{
    bool exact = is_utf8(tree->key) && is_utf8(text_or(tree_text(tree), ""));
    TREE_EACH (child, tree)
        exact &= is_exact(child);
    return exact;
}

static size_t depth_of(const struct tree *tree)
{
    size_t below = 0;
    TREE_EACH (child, tree) {
        size_t depth = depth_of(child);
        below = MAX(below, depth);
    }
    return below + 1;
}

static void require_round_trip(const struct tree *tree)
{
    SCOPED_TREE struct tree *list = tree_add_list(NULL, NULL);
    tree_add_copy(list, NULL, tree);
    SCOPED_BUFFER struct buffer text = {0}, again = {0};
    json_write(list, &text);
    require_json(text.data);
    if (!is_exact(list) || depth_of(list) >= TREE_DEPTH_MAX)
        return;
    SCOPED_TREE struct tree *read = json_parse_text(text.data);
    REQUIRE(read && tree_hash(read) == tree_hash(list));
    json_write(read, &again);
    REQUIRE(text_equal(text.data, again.data));
}

static void add_item(const struct tree *item, void *items)
{
    tree_add_copy(items, NULL, item);
}

static size_t count_keys(const char *text, size_t size, const char *key)
{
    size_t count = 0;
    for (const char *at = text; (at = memmem(at, size - (size_t)(at - text), key, strlen(key)));
         at++)
        count++;
    return count;
}

void fuzz_json(const char *text, size_t size)
{
    /* Parse a copy without a final NUL, as in a buffer that is still being filled. */
    SCOPED_TEXT char *bare = memcpy(xmalloc(MAX(size, 1)), text, size);
    struct error err;
    SCOPED_TREE struct tree *whole = json_parse(bare, size, &err);
    SCOPED_TREE struct tree *items = tree_add_list(NULL, NULL);
    SCOPED_TREE struct tree *page = json_parse_list(bare, size, add_item, items, &err);
    SCOPED_TREE struct tree *cut = json_parse(bare, cut_managed_fields(bare, size), &err);
    if (!whole)
        return;
    require_round_trip(whole);
    REQUIRE(cut &&
            tree_hash_without(cut, "managedFields") == tree_hash_without(whole, "managedFields"));
    REQUIRE(page || whole->kind != TREE_MAP);
    if (tree_is(tree_get(whole, "items"), TREE_LIST) && count_keys(text, size, "items") == 1 &&
        !memchr(text, '\\', size))
        REQUIRE(tree_hash(items) == tree_hash(tree_get(whole, "items")));
}

void fuzz_yaml(const char *text, size_t size UNUSED)
{
    SCOPED(documents_clear) documents_t documents = {0};
    SCOPED(faults_clear) struct faults faults = {.file = "input"};
    tree_free(yaml_read_one(text, 1, &faults));
    if (!documents_read(text, &documents))
        return;
    VEC_EACH (document, &documents)
        require_round_trip(*document);
}
