/* What is said of other tools' files and objects, which monoq does not read. */
#include "base/k8s/field.h"
#include "base/text.h"
#include "conf/packaging/packaging.h"

#define NOT_VOLCANO "has no effect: of Volcano's configuration, monoq reads only the Queues"

static bool looks_like_values(const struct tree *document, const char *path)
{
    const char *slash = strrchr(path, '/');
    for (const char *const *key =
             WORDS("controllerManager", "admissionController", "enablePrometheus",
                   "fullnameOverride", "replicaCount", "cmdOptions", "schedule");
         *key; key++) {
        if (tree_get(document, *key))
            return !tree_get(document, "spec");
    }
    return tree_is(document, TREE_MAP) && strcasestr(slash ? slash + 1 : path, "values");
}

static bool is_json_patch(const struct tree *document)
{
    return tree_is(document, TREE_LIST) && tree_get(document->first, "op") &&
           tree_get(document->first, "path");
}

bool others_pass_over(const struct tree *document, const char *path, struct faults *faults)
{
    bool is_chart =
        tree_text(tree_get(document, "name")) && tree_text(tree_get(document, "version"));
    if (is_chart || tree_get(document, "nameReference") || tree_get(document, "varReference"))
        return true;
    if (is_json_patch(document))
        fault_warn(faults, document,
                   "is a patch, which monoq does not apply; give it the output of kustomize build");
    else if (tree_get(document, "actions") && tree_get(document, "tiers"))
        fault_warn(faults, document, NOT_VOLCANO);
    else if (looks_like_values(document, path))
        fault_warn(
            faults, document,
            "has no effect: these values hold no policy of monoq's, YuniKorn's, Kueue's or the "
            "descheduler's");
    else
        return false;
    return true;
}

const char *others_advise(const char *api_version, const char *kind)
{
    if (strcasecmp(kind, "KubeDescheduler") == 0)
        return "give it the ConfigMap that the operator makes of this, which has the "
               "DeschedulerPolicy";
    if (text_starts(api_version, "kueue.openshift.io/"))
        return "give it the ConfigMap kueue-manager-config that the operator makes of this";
    if (text_ends(kind, "ElasticQuota") || text_equal(kind, "ElasticQuotaTree"))
        return "write a queue whose guaranteed is the min, and whose max is the max";
    if (text_equal(kind, "Policy") &&
        (text_equal(api_version, "v1") || text_starts(api_version, "kubescheduler.")))
        return "write the scoring strategy as a KubeSchedulerConfiguration";
    for (const char *const *word =
             WORDS("schedul", "volcano.sh", "koordinator.sh", "run.ai", "yunikorn");
         *word; word++) {
        if (strstr(api_version, *word))
            return "objects of this kind are skipped";
    }
    return NULL;
}

static const char *find_embedded_kind(const struct tree *tree)
{
    const char *const *kinds =
        WORDS("DeschedulerPolicy", "KubeSchedulerConfiguration", "ClusterQueue", "LocalQueue");
    const char *text = text_or(tree_text(tree), "");
    /* A reference to such an object has a kind too, but no more than a name. */
    bool is_whole =
        tree_get(tree, "spec") || tree_get(tree, "profiles") || tree_get(tree, "strategies");
    for (; *kinds; kinds++) {
        if ((is_whole && text_equal(tree_text_at(tree, "kind"), *kinds)) ||
            (strstr(text, *kinds) && strstr(text, "apiVersion")))
            return *kinds;
    }
    return strstr(text, "partitions:") && strstr(text, "queues:") ? "queues.yaml" : NULL;
}

void others_note_embedded(const struct tree *tree, struct faults *faults)
{
    if (!tree || text_equal(tree->key, "annotations") || text_equal(tree->key, "openAPIV3Schema"))
        return;
    const char *text = text_or(tree_text(tree), ""), *kind = find_embedded_kind(tree);
    if (kind) {
        fault_warn(faults, tree,
                   "has no effect: monoq does not look for a %s here; give it as a file of its own",
                   kind);
    } else if (strstr(text, "actions:") && strstr(text, "tiers:")) {
        fault_warn(faults, tree, NOT_VOLCANO);
    } else if (strstr(text, "predicates") && strstr(text, "priorities")) {
        fault_warn(faults, tree,
                   "has no effect: write the scoring strategy as a KubeSchedulerConfiguration");
    } else {
        TREE_EACH (child, tree)
            others_note_embedded(child, faults);
    }
}

void others_note_config_map(const struct tree *config_map, struct faults *faults)
{
    const struct tree *read[DIALECT_COUNT];
    for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++)
        read[dialect] = conf_configmap_entry(config_map, dialect);
    TREE_EACH (entry, tree_get(config_map, "data")) {
        bool is_read = false;
        for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++)
            is_read |= read[dialect] == entry;
        if (!is_read)
            others_note_embedded(entry, faults);
    }
}
