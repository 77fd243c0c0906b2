#include "cli/existing_workloads.h"

#include "base/doc/yaml.h"
#include "base/map.h"
#include "base/text.h"

struct search {
    const char *default_namespace;
    struct tree *wanted;     /* The names to look for, by namespace and then by kind. */
    const struct tree *here; /* The namespace that is being searched. */
    bool found[KIND_COUNT];  /* The kinds that were found in it. */
    atoms_t uids;            /* The uids of the workloads that were found. */
    struct map owners;       /* The same uids, as a set. */
    object_receiver *receive;
    void *context;
};

static void note_manifest(struct tree *document, void *context)
{
    struct search *search = context;
    SCOPED_TREE struct tree *manifest = document;
    enum kind kind =
        kind_find(tree_text_at(manifest, "apiVersion"), tree_text_at(manifest, "kind"));
    if (!kind_is_workload(kind))
        return;
    const char *namespace =
        text_or(tree_text_at(manifest, "metadata.namespace"), search->default_namespace);
    struct tree *kinds_there = tree_get(search->wanted, namespace);
    kinds_there = kinds_there ? kinds_there : tree_add_map(search->wanted, namespace);
    tree_set_text(tree_ensure(kinds_there, kinds[kind].name, TREE_MAP),
                  text_or(tree_text_at(manifest, "metadata.name"), ""), "");
}

static void sift(enum kind kind, struct tree *object, void *context)
{
    struct search *search = context;
    const char *owner = tree_text(tree_get(object_controller(object), "uid"));
    if (kind != KIND_PVC && !(owner && map_get(&search->owners, owner)) &&
        !tree_get(tree_get(search->here, kinds[kind].name),
                  text_or(tree_text_at(object, "metadata.name"), ""))) {
        tree_free(object);
        return;
    }
    if (kind != KIND_PVC && kind != KIND_POD) {
        atoms_add(&search->uids, text_or(tree_text_at(object, "metadata.uid"), ""));
        map_put(&search->owners, search->uids.items[search->uids.count - 1], search);
    }
    search->found[kind] = true;
    search->receive(kind, object, search->context);
}

/* The kinds are in such an order that owners are listed before what they own. */
static bool search_namespace(struct search *search, struct client *client, struct error *err)
{
    const char *namespace = search->here->key;
    size_t owners_before = search->uids.count;
    memset(search->found, 0, sizeof search->found);
    for (enum kind kind = KIND_DEPLOYMENT; kind <= KIND_JOB; kind++) {
        bool is_wanted = tree_get(search->here, kinds[kind].name) ||
                         (kind == KIND_REPLICA_SET && search->found[KIND_DEPLOYMENT]);
        if (is_wanted && !client_list(client, kind, namespace, sift, search, err))
            return false;
    }
    if (search->found[KIND_STATEFUL_SET] &&
        !client_list(client, KIND_PVC, namespace, sift, search, err))
        return false;
    return search->uids.count == owners_before ||
           client_list(client, KIND_POD, namespace, sift, search, err);
}

bool existing_workloads_fetch(struct client *client, const char *manifests,
                              const char *default_namespace, const struct visibility *visibility,
                              object_receiver *receive, void *context, struct error *err)
{
    struct search search = {text_or(default_namespace, "default"), tree_add_map(NULL, NULL),
                            .receive = receive, .context = context};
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
