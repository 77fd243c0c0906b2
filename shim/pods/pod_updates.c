#include "shim/pods/pod_updates.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/pods/pod.h"
#include "shim/pods/tolerations.h"

enum { RETRY_MS = 10 * SECOND_MS };

static void add_toleration(struct tree *pod, const struct tree *wanted)
{
    struct tree *list = tree_ensure(pod, "spec.tolerations", TREE_LIST);
    TREE_EACH (own, list) {
        if (tree_hash(own) == tree_hash(wanted))
            return;
    }
    tree_add_copy(list, NULL, wanted);
}

void pod_updates_merge(struct tree *pod, const struct tree *updates)
{
    for (const char *const *path =
             WORDS("metadata.labels", "metadata.annotations", "spec.nodeSelector");
         *path; path++) {
        TREE_EACH (entry, tree_at(updates, *path))
            tree_set_text(tree_ensure(pod, *path, TREE_MAP), entry->key,
                          text_or(tree_text(entry), ""));
    }
    TREE_EACH (toleration, tree_at(updates, "spec.tolerations"))
        add_toleration(pod, toleration);
}

struct tree *pod_updates_of(const struct job *job, const struct pod *pod)
{
    bool has_any = job && VEC_ANY(set, &job->sets, job_set_rare(set)->updates);
    return has_any ? json_parse_text(job_set_rare(job_set_of(job, pod))->updates) : NULL;
}

static struct tree *label_patch(const struct pod *pod, const struct tree *labels)
{
    TREE_EACH (label, labels) {
        if (text_equal(labels_lookup(pod->facts.labels, label->key), tree_text(label)))
            continue;
        struct tree *patch = tree_add_map(NULL, NULL), *metadata = tree_add_map(patch, "metadata");
        tree_add_text(metadata, "uid", pod->object.uid);
        tree_add_copy(metadata, "labels", labels);
        return patch;
    }
    return NULL;
}

static void on_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    if (reply_ok(reply))
        return;
    log_limited(LOG_WARNING, "pod %s cannot get the updates of its admission checks: %s",
                object->key, reply->message);
    object->applied_hash = 0;
    pod_waits_until(shim, (struct pod *)object, shim->now_ms + RETRY_MS);
}

bool pod_awaits_updates(struct shim *shim, struct pod *pod)
{
    SCOPED_TREE struct tree *updates = pod_updates_of(job_of(shim, pod), pod);
    if (!updates)
        return false;
    SCOPED_TREE struct tree *patch = label_patch(pod, tree_at(updates, "metadata.labels"));
    enum verb verb = patch ? VERB_PATCH : VERB_AMEND;
    if (!patch)
        toleration_patch_extend(&patch, pod, tree_get(updates, "spec"));
    if (patch && !shim->options.standby && pod->object.applied_hash != tree_hash(patch)) {
        pod->object.applied_hash = tree_hash(patch);
        outbox_send(shim, verb, &pod->object, NULL, patch, &pod->object, on_reply);
    }
    return patch && !shim->options.dry_run;
}
