#include "shim/decode/stamp.h"

#include <openssl/sha.h>

#include "base/text.h"

char *stamp_format(const struct identity *who)
{
    SCOPED_TREE struct tree *map = tree_add_map(NULL, NULL);
    tree_add_text(map, "user", who->user);
    struct tree *groups = tree_add_list(map, "groups");
    VEC_EACH (group, &who->groups)
        tree_add_text(groups, NULL, *group);
    struct buffer text = {0};
    json_write(map, &text);
    return buffer_take(&text);
}

static bool is_added_on_the_way(const char *key)
{
    if (text_starts(key, KUEUE))
        return !text_equal(key, KUEUE "queue-name") && !text_equal(key, KUEUE "priority-class");
    return text_starts(key, "batch.kubernetes.io/") ||
           words_find(WORDS(STAMP, STAMP_SEAL, "pod-template-hash", "controller-uid", "job-name"),
                      key) >= 0;
}

static void drop_additions(struct tree *map)
{
    for (struct tree *entry = tree_first(map), *next = NULL; entry; entry = next) {
        next = entry->next;
        if (is_added_on_the_way(entry->key))
            tree_free(tree_detach(entry));
    }
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp((*(struct tree *const *)a)->key, (*(struct tree *const *)b)->key);
}

/* Sorts keys and leaves out empty values, since releases of the API server differ in both. */
static void write_canonical(const struct tree *tree, struct buffer *out)
{
    if (tree_text(tree))
        buffer_printf(out, "%zu:%s", strlen(tree->text), tree->text);
    VEC(struct tree *) children = {0};
    TREE_EACH (child, tree)
        VEC_PUSH(&children, child);
    if (tree_is(tree, TREE_MAP))
        VEC_SORT(&children, compare_keys);
    VEC_EACH (child, &children) {
        size_t before = out->size;
        buffer_printf(out, "(%zu:%s", strlen((*child)->key), (*child)->key);
        size_t opened = out->size;
        write_canonical(*child, out);
        if (out->size == opened)
            buffer_truncate(out, before);
        else
            buffer_add(out, ")");
    }
    VEC_CLEAR(&children);
}

char *stamp_seal(enum kind kind, const struct tree *template)
{
    SCOPED_TREE struct tree *copy = tree_add_copy(NULL, NULL, template);
    drop_additions(tree_at(copy, "metadata.annotations"));
    drop_additions(tree_at(copy, "metadata.labels"));
    struct tree *spec = tree_ensure(copy, "spec", TREE_MAP);
    tree_unset(spec, "schedulerName");
    /* Whoever resumes a Job may change where its pods go, so the digest leaves those fields out. */
    for (const char *const *key =
             WORDS("nodeSelector", "tolerations", "affinity", "schedulingGates");
         (kind == KIND_JOB || kind == KIND_CRON_JOB) && *key; key++)
        tree_unset(spec, *key);
    SCOPED_BUFFER struct buffer text = {0};
    write_canonical(copy, &text);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)buffer_text(&text), text.size, digest);
    struct buffer seal = {0};
    buffer_add(&seal, "sha256:");
    for (size_t i = 0; i < sizeof digest; i++)
        buffer_printf(&seal, "%02x", digest[i]);
    return buffer_take(&seal);
}

bool stamp_is_stale(enum kind kind, const struct tree *workload)
{
    const struct tree *template = tree_at(workload, "spec.template");
    const char *seal = object_annotation(template, STAMP_SEAL);
    SCOPED_TEXT char *fitting = seal ? stamp_seal(kind, template) : NULL;
    return !text_equal(seal, fitting);
}
