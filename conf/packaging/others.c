/* What is said of other tools' files and objects, which monoq does not read. */
#include "base/k8s/field.h"
#include "base/text.h"
#include "conf/packaging/packaging.h"

#define NOT_VOLCANO "has no effect: of Volcano's configuration, monoq reads only the Queues"

static bool is_called_values(const char *path)
{
    const char *slash = strrchr(path, '/');
    return strcasestr(slash ? slash + 1 : path, "values");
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
    else if (is_called_values(path) && tree_is(document, TREE_MAP))
        fault_warn(faults, document,
                   "has no effect: these values hold no policy of YuniKorn's, Kueue's or the "
                   "descheduler's");
    else
        return false;
    return true;
}

const char *others_advise(const char *api_version, const char *kind)
{
    if (text_equal(kind, "KubeDescheduler"))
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

void others_note_config_map(const struct tree *config_map, struct faults *faults)
{
    TREE_EACH (entry, tree_get(config_map, "data")) {
        const char *text = text_or(tree_text(entry), "");
        if (strstr(text, "actions:") && strstr(text, "tiers:"))
            fault_warn(faults, entry, NOT_VOLCANO);
        else if (strstr(text, "predicates") && strstr(text, "Policy"))
            fault_warn(faults, entry,
                       "has no effect: write the scoring strategy as a KubeSchedulerConfiguration");
    }
}
