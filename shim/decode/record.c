#include "shim/decode/record.h"

#include "base/text.h"
#include "placement/placement.h"

static atom_t read_queue(const char *text)
{
    SCOPED_TEXT char *path = text_lower(xstrdup(text_or(text, "")));
    return text_starts(path, ROOT_QUEUE ".") && queue_path_is_legal(path) &&
                   !text_starts(path, RECOVERY_QUEUE)
               ? atom_new(path)
               : NULL;
}

static void read_details(const struct tree *map, struct record *record)
{
    record->application = atom_new(tree_text(tree_get(map, "application")));
    record->owner_uid = atom_new(tree_text(tree_get(map, "ownerUid")));
    record->follows_owner = text_equal(tree_text(tree_get(map, "followsOwner")), "true");
    record->requested = atom_new(tree_text(tree_get(map, "requestedQueue")));
    record->object_uid = atom_new(tree_text(tree_get(map, "uid")));
    record->cluster_queue = atom_new(tree_text(tree_get(map, "clusterQueue")));
    record->local_queue = atom_new(tree_text(tree_get(map, "localQueue")));
    record->peer = atom_new(tree_text(tree_get(map, "peer")));
    identity_read(map, &record->who);
}

void record_read(const struct tree *map, struct record *record)
{
    record->queue = map ? read_queue(tree_text(tree_get(map, "queue"))) : NULL;
    if (record->queue)
        read_details(map, record);
}

void record_write(const struct record *record, struct tree *map)
{
    tree_add_text(map, "queue", record->queue);
    if (record->requested)
        tree_add_text(map, "requestedQueue", record->requested);
    tree_add_text(map, "user", record->who.user);
    struct tree *groups = record->who.groups.count ? tree_add_list(map, "groups") : NULL;
    VEC_EACH (group, &record->who.groups)
        tree_add_text(groups, NULL, *group);
}

static const char *condition_text(const struct tree *pod)
{
    return tree_text(tree_get(
        tree_find(tree_at(pod, "status.conditions"), "type", RECORD_CONDITION), "message"));
}

bool record_is_confirmed(const struct tree *pod)
{
    const char *text = condition_text(pod);
    if (!text || !text_equal(text, object_annotation(pod, ASSIGNMENT)))
        return false;
    SCOPED_TREE struct tree *map = json_parse_text(text);
    return text_equal(tree_text(tree_get(map, "queue")), object_annotation(pod, ASSIGNED_QUEUE));
}

void record_read_pod(const struct tree *pod, bool is_bound, struct json_memo *memo,
                     struct record *record)
{
    const struct tree *annotations = tree_at(pod, "metadata.annotations");
    /* A pod's creator can write its annotations but not its status, so on a waiting pod only the
     * condition counts. */
    const struct tree *map = json_parse_again(
        memo, is_bound ? tree_text(tree_get(annotations, ASSIGNMENT)) : condition_text(pod));
    if (!is_bound)
        record_read(map, record);
    else if ((record->queue = read_queue(tree_text(tree_get(annotations, ASSIGNED_QUEUE)))))
        read_details(map, record);
}

char *record_format(const struct record *record)
{
    SCOPED_TREE struct tree *map = tree_add_map(NULL, NULL);
    tree_add_text(map, "application", record->application);
    if (record->owner_uid)
        tree_add_text(map, "ownerUid", record->owner_uid);
    if (record->follows_owner)
        tree_add_bool(map, "followsOwner", true);
    record_write(record, map);
    if (record->object_uid)
        tree_add_text(map, "uid", record->object_uid);
    if (record->cluster_queue) {
        tree_add_text(map, "clusterQueue", record->cluster_queue);
        tree_add_text(map, "localQueue", record->local_queue);
    }
    if (record->peer)
        tree_add_text(map, "peer", record->peer);
    struct buffer text = {0};
    json_write(map, &text);
    return buffer_take(&text);
}

bool record_equal(const struct record *a, const struct record *b)
{
    return a->queue == b->queue && a->application == b->application &&
           a->owner_uid == b->owner_uid && a->follows_owner == b->follows_owner &&
           a->requested == b->requested && a->object_uid == b->object_uid &&
           a->cluster_queue == b->cluster_queue && a->local_queue == b->local_queue &&
           a->peer == b->peer && identity_equal(&a->who, &b->who);
}

void record_clear(struct record *record)
{
    atom_drop(record->queue);
    atom_drop(record->application);
    atom_drop(record->owner_uid);
    atom_drop(record->requested);
    atom_drop(record->object_uid);
    atom_drop(record->cluster_queue);
    atom_drop(record->local_queue);
    atom_drop(record->peer);
    identity_clear(&record->who);
    *record = (struct record){0};
}
