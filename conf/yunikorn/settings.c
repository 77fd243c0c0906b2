/* Reads the flat keys of YuniKorn's ConfigMaps, which are also its chart's `yunikornDefaults`. */
#include "base/text.h"
#include "conf/yunikorn/yunikorn.h"

/* These are about YuniKorn's own process, or its placeholder pods, which monoq does without. */
static bool is_about_the_process(const char *key)
{
    return text_starts(key, "log.") || text_starts(key, "kubernetes.") ||
           text_starts(key, "health.") || text_starts(key, "event.") || text_starts(key, "rest.") ||
           text_starts(key, "service.placeholder") ||
           text_starts(key, "admissionController.webHook.") ||
           words_find(WORDS("service.clusterId", "service.policyGroup",
                            "service.schedulingInterval", "service.eventChannelCapacity",
                            "service.dispatchTimeout", "service.operatorPlugins",
                            "service.enableConfigHotRefresh", "service.instanceTypeNodeLabelKey"),
                      key) >= 0;
}

static const char *why_unused(const char *key, const char *value)
{
    if (text_equal(key, "service.disableGangScheduling"))
        return "task groups always start together";
    if (text_equal(key, "admissionController.filtering.generateUniqueAppId"))
        return text_equal(value, "true")
                   ? NULL
                   : "each controller's revision, or bare pod, is its own application";
    if (text_starts(key, "admissionController.filtering."))
        return text_ends(key, ".bypassNamespaces") && text_equal(value, "^kube-system$")
                   ? NULL
                   : "the chart's admission.namespaceSelector says whose pods are given to monoq";
    return "monoq's own webhook says who submitted a pod; see trust_user_annotation";
}

void yunikorn_read_settings(const struct tree *document, const struct tree *native,
                            struct policy *policy, struct faults *faults)
{
    const struct tree *settings = tree_first(document);
    if (!tree_get(native, "volume_timeout"))
        policy->volume_timeout_ms = field_duration(faults, settings, "service.volumeBindTimeout",
                                                   policy->volume_timeout_ms);
    else
        field_warn_if_set(faults, settings, "service.volumeBindTimeout",
                          "monoq.conf sets volume_timeout");
    TREE_EACH (entry, settings) {
        bool is_known = text_starts(entry->key, "admissionController.") ||
                        text_equal(entry->key, "service.disableGangScheduling");
        const char *why =
            is_about_the_process(entry->key) ? NULL : why_unused(entry->key, tree_text(entry));
        if (!why)
            tree_mark_used(entry);
        else if (is_known)
            value_warn_if_set(faults, entry, why);
    }
    fault_unread(faults, settings);
}
