#include "cli/existing_workloads.h"

#include <stdio.h>

#include "base/doc/yaml.h"
#include "base/map.h"
#include "base/text.h"

struct search {
    const char *manifests, *default_namespace;
    struct tree *wanted;     /* The names to look for, by namespace and then by kind. */
    const struct tree *here; /* The namespace that is being searched. */
    bool found[KIND_COUNT];  /* The kinds that were found in it. */
    atoms_t uids;            /* The uids of the objects that were found. */
    struct map owners;       /* The same uids, as a set. */
    object_receiver *receive;
    void *context;
};

/* Kinds of different groups may share a name, as the two called Job do. */
struct kind_key {
    char text[12];
};

static struct kind_key key_of(enum kind kind)
{
    struct kind_key key;
    snprintf(key.text, sizeof key.text, "%d", kind);
    return key;
}

static void note_manifest(struct tree *document, void *context)
{
    struct search *search = context;
    SCOPED_TREE struct tree *manifest = document;
    enum kind kind =
        kind_find(tree_text_at(manifest, "apiVersion"), tree_text_at(manifest, "kind"));
    if (!kind_is_workload(kind) && !kind_is_job(kind) && kind != KIND_POD && kind != KIND_CRON_JOB)
        return;
    const char *namespace =
        text_or(tree_text_at(manifest, "metadata.namespace"), search->default_namespace);
    struct tree *kinds_there = tree_get(search->wanted, namespace);
    kinds_there = kinds_there ? kinds_there : tree_add_map(search->wanted, namespace);
    tree_set_text(tree_ensure(kinds_there, key_of(kind).text, TREE_MAP),
                  text_or(tree_text_at(manifest, "metadata.name"), ""), "");
}

static void sift(enum kind kind, struct tree *object, void *context)
{
    struct search *search = context;
    const char *owner = tree_text(tree_get(object_controller(object), "uid"));
    const char *uid = text_or(tree_text_at(object, "metadata.uid"), "");
    const char *name = text_or(tree_text_at(object, "metadata.name"), "");
    bool is_wanted =
        kind == KIND_PVC || kind == KIND_CLAIM_TEMPLATE ||
        (kind == KIND_RESOURCE_CLAIM && strstr(search->manifests, name)) ||
        (owner && map_get(&search->owners, owner)) ||
        (kind != KIND_POD && tree_get(tree_get(search->here, key_of(kind).text), name));
    if (!is_wanted || map_get(&search->owners, uid)) {
        tree_free(object);
        return;
    }
    if (kind != KIND_PVC) {
        atoms_add(&search->uids, uid);
        map_put(&search->owners, search->uids.items[search->uids.count - 1], search);
    }
    search->found[kind] = true;
    search->receive(kind, object, search->context);
}

static bool search_kind(struct search *search, struct client *client, enum kind kind,
                        struct error *err)
{
    return client_list(client, kind, search->here->key, sift, search, err);
}

/* Owners are listed before what they own. A job may have children of any earlier kind. */
static bool search_namespace(struct search *search, struct client *client, struct error *err)
{
    size_t owners_before = search->uids.count;
    bool ok = true, has_operator = false;
    memset(search->found, 0, sizeof search->found);
    for (enum kind kind = KIND_LAST_JOB; ok && kind > KIND_JOB; kind--) {
        if (kind_is_defined(kind) && (has_operator || tree_get(search->here, key_of(kind).text)))
            ok = search_kind(search, client, kind, err);
        has_operator |= search->found[kind];
    }
    for (enum kind kind = KIND_DEPLOYMENT; ok && kind <= KIND_JOB; kind++) {
        if (has_operator || tree_get(search->here, key_of(kind).text) ||
            (kind == KIND_REPLICA_SET && search->found[KIND_DEPLOYMENT]))
            ok = search_kind(search, client, kind, err);
    }
    if (ok && search->found[KIND_STATEFUL_SET])
        ok = search_kind(search, client, KIND_PVC, err);
    if (ok && search->uids.count > owners_before)
        ok = search_kind(search, client, KIND_POD, err);
    /* A leader controls a StatefulSet of workers, and a driver controls its executors. */
    if (ok && search->found[KIND_LEADER_WORKER_SET])
        ok = search_kind(search, client, KIND_STATEFUL_SET, err);
    if (ok && (search->found[KIND_LEADER_WORKER_SET] || search->found[KIND_SPARK_APPLICATION]))
        ok = search_kind(search, client, KIND_POD, err);
    /* A TrainJob's claims are in its runtime. */
    if (strstr(search->manifests, "resourceClaims") ||
        tree_get(search->here, key_of(KIND_TRAIN_JOB).text))
        ok = ok && search_kind(search, client, KIND_CLAIM_TEMPLATE, err) &&
             search_kind(search, client, KIND_RESOURCE_CLAIM, err);
    return ok;
}

bool existing_workloads_fetch(struct client *client, const char *manifests,
                              const char *default_namespace, const struct visibility *visibility,
                              object_receiver *receive, void *context, struct error *err)
{
    struct search search = {manifests, text_or(default_namespace, "default"),
                            tree_add_map(NULL, NULL), .receive = receive, .context = context};
    SCOPED(faults_clear) struct faults reported_later = {0};
    yaml_read(manifests, 1, note_manifest, &search, &reported_later);
    bool ok = true;
    TREE_EACH (namespace, search.wanted) {
        search.here = namespace;
        if (ok && visibility_includes(visibility, namespace->key))
            ok = search_namespace(&search, client, err);
    }
    tree_free(search.wanted);
    map_clear(&search.owners);
    atoms_clear(&search.uids);
    return ok;
}
