#include "shim/decode/detached.h"

#include "base/text.h"

enum { RECORD_VERSION = 1 };

static struct tree *find_owner(const struct tree *pod, const char *uid)
{
    return uid ? tree_find(tree_at(pod, "metadata.ownerReferences"), "uid", uid) : NULL;
}

/* Any version is read, since a pod that a later release has detached must be given back too. */
void detached_read(const struct tree *pod, struct detached_facts *facts)
{
    const char *text = object_annotation(pod, DETACHED);
    if (!text)
        return;
    SCOPED_TREE struct tree *record = json_parse_text(text);
    const char *uid = tree_text_at(record, "replicaSetUid");
    facts->hash = atom_new(text_or(tree_text_at(record, "podTemplateHash"), NULL));
    if (facts->hash && !object_controller(pod) &&
        text_equal(tree_text_at(find_owner(pod, uid), "kind"), kinds[KIND_REPLICA_SET].name))
        facts->owner_uid = atom_new(uid);
}

void detached_clear(struct detached_facts *facts)
{
    atom_drop(facts->hash);
    atom_drop(facts->owner_uid);
}

struct tree *detached_copy_as_before(const struct tree *pod, const struct detached_facts *facts)
{
    struct tree *copy = tree_add_copy(NULL, NULL, pod), *owner = find_owner(copy, facts->owner_uid);
    tree_set_text(tree_ensure(copy, "metadata.labels", TREE_MAP), TEMPLATE_HASH, facts->hash);
    tree_unset(owner, "controller");
    tree_add_bool(owner, "controller", true);
    return copy;
}

static void add_change(struct tree *metadata, const char *label, const char *record,
                       const char *owner_uid)
{
    tree_add_text(tree_add_map(metadata, "labels"), TEMPLATE_HASH, label);
    tree_add_text(tree_add_map(metadata, "annotations"), DETACHED, record);
    if (!owner_uid)
        return;
    struct tree *owner = tree_add_map(tree_add_list(metadata, "ownerReferences"), NULL);
    tree_add_text(owner, "uid", owner_uid);
    tree_add_bool(owner, "controller", label != NULL);
}

void detached_add_detachment(struct tree *metadata, const char *hash, const char *owner_uid)
{
    SCOPED_TREE struct tree *record = tree_add_map(NULL, NULL);
    tree_add_int(record, "version", RECORD_VERSION);
    tree_add_text(record, "podTemplateHash", hash);
    tree_add_text(record, "replicaSetUid", owner_uid);
    SCOPED_BUFFER struct buffer text = {0};
    json_write(record, &text);
    add_change(metadata, NULL, text.data, owner_uid);
}

void detached_add_return(struct tree *metadata, const struct detached_facts *facts)
{
    add_change(metadata, facts->hash, NULL, facts->owner_uid);
}
