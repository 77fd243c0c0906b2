/* JSON and YAML into the tree. Whatever is read must survive being written as JSON. */
#include "base/json.h"
#include "base/text.h"
#include "base/yaml.h"
#include "shim/kube/watch.h"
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

void require_json(const char *text)
{
    SCOPED_TREE struct tree *tree = json_parse_text(text);
    REQUIRE(tree);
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
    SCOPED_TREE struct tree *read = json_parse_text(text.data);
    if (!read && depth_of(list) >= TREE_DEPTH_MAX)
        return;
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
    /* With nothing after it, as in a buffer that is still being filled. */
    SCOPED_TEXT char *bare = memcpy(xmalloc(MAX(size, 1)), text, size);
    struct error err;
    size_t used = 0;
    SCOPED_TREE struct tree *whole = json_parse(bare, size, &used, &err);
    SCOPED_TREE struct tree *items = tree_add_list(NULL, NULL);
    SCOPED_TREE struct tree *page = json_parse_list(bare, size, add_item, items, &err);
    SCOPED_TREE struct tree *cut = json_parse(bare, cut_managed_fields(bare, size), NULL, &err);
    if (!whole)
        return;
    REQUIRE(used <= size);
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
