/* Reads Kueue's Configuration, in v1beta1 or v1beta2. */
#include <math.h>

#include "base/k8s/field.h"
#include "base/k8s/field_match.h"
#include "base/text.h"
#include "base/times.h"
#include "conf/kueue/kueue.h"

struct reader {
    struct faults *faults;
    struct policy *policy;
    const struct tree *document, *native;
    bool is_v1beta1;
};

/* Returns NULL if the section is absent or off, or if monoq.conf has a setting for the same. In
 * v1beta2 a section is on by being there. */
static const struct tree *read_section(const struct reader *reader, const char *key,
                                       const char *native_key, bool has_switch)
{
    const struct tree *section = field_map(reader->faults, reader->document, key);
    bool is_on = section &&
                 field_bool(reader->faults, section, "enable", !(has_switch && reader->is_v1beta1));
    if (is_on && !tree_get(reader->native, native_key))
        return section;
    tree_mark_used(section);
    if (is_on)
        fault_warn(reader->faults, section, "has no effect, since monoq.conf sets %s", native_key);
    return NULL;
}

static void read_fair_sharing(const struct reader *reader)
{
    const struct tree *section = read_section(reader, "fairSharing", "fair_sharing", true);
    const struct tree *strategies = field_list(reader->faults, section, "preemptionStrategies");
    reader->policy->core.fair_sharing |= section != NULL;
    if (tree_count(strategies) == 1)
        fault_warn(reader->faults, strategies,
                   "monoq always tries LessThanOrEqualToFinalShare and then LessThanInitialShare");
}

static void read_admission_fair_sharing(const struct reader *reader)
{
    struct faults *faults = reader->faults;
    const struct tree *section =
        read_section(reader, "admissionFairSharing", "admission_fair_sharing", false);
    if (!section)
        return;
    struct admission_fair_sharing *sharing = &reader->policy->core.admission_fair_sharing;
    /* With no half-life Kueue counts only present use, and so does the shortest one. */
    sharing->half_life_ms = field_duration(faults, section, "usageHalfLifeTime", 0);
    sharing->half_life_ms = MAX(sharing->half_life_ms, 1);
    sharing->sampling_interval_ms = field_duration(faults, section, "usageSamplingInterval", 0);
    TREE_EACH (entry, field_bounded_map(faults, section, "resourceWeights", FIELD_RESOURCES_MAX)) {
        const char *text = text_or(value_text(faults, entry), "");
        char *end = NULL;
        double weight = strtod(text, &end);
        if (end == text || *end || !isfinite(weight) || weight < 0)
            fault(faults, entry, "\"%.64s\" is not a weight; write a number from 0 up", text);
        else
            totals_add_one(&sharing->resource_weights, entry->key, weight);
    }
}

static int64_t read_seconds(struct faults *faults, const struct tree *map, const char *key,
                            int64_t fallback)
{
    return SECOND_MS * field_int(faults, map, key, 0, INT32_MAX, fallback);
}

static void read_pods_ready(const struct reader *reader)
{
    struct faults *faults = reader->faults;
    const struct tree *section =
                          read_section(reader, "waitForPodsReady", "wait_for_pods_ready", true),
                      *requeuing = field_map(faults, section, "requeuingStrategy");
    if (!section)
        return;
    struct pods_ready_policy *policy = &reader->policy->pods_ready;
    policy->timeout_ms = field_duration(faults, section, "timeout", 0);
    if (!policy->timeout_ms)
        policy->timeout_ms = (reader->is_v1beta1 ? 5 : 30) * MINUTE_MS;
    policy->recovery_timeout_ms =
        field_duration(faults, section, "recoveryTimeout", policy->timeout_ms);
    policy->blocks_admission = field_bool(faults, section, "blockAdmission", reader->is_v1beta1);
    policy->keeps_age =
        field_choice(faults, requeuing, "timestamp", WORDS("Eviction", "Creation"), 0);
    policy->retries = (struct retry_policy){
        .limit = field_int(faults, requeuing, "backoffLimitCount", 0, INT32_MAX, INT32_MAX),
        .base_ms = read_seconds(faults, requeuing, "backoffBaseSeconds", 60),
        .max_ms = read_seconds(faults, requeuing, "backoffMaxSeconds", 3600)};
}

static void read_device_mapping(struct faults *faults, const struct tree *mapping,
                                labels_t *resources)
{
    const char *resource = field_required(faults, mapping, "name");
    field_warn_if_set(faults, mapping, "sources",
                      "monoq charges one for each device, whatever its counters or capacity");
    const struct tree *classes = field_list(faults, mapping, "deviceClassNames");
    if (strpbrk(resource, "@ ,=") || !*resource) {
        fault(faults, tree_get_or(mapping, "name"),
              "is no resource's name; write one such as nvidia.com/gpu");
        return;
    }
    TREE_EACH (item, classes) {
        const char *class = text_or(value_text(faults, item), "");
        if (resources->count == FIELD_LABELS_MAX)
            fault(faults, item, "is beyond the limit of %d mapped classes; use fewer",
                  FIELD_LABELS_MAX);
        else if (labels_lookup(resources, class))
            fault(faults, item, "%.100s is mapped twice; keep one", class);
        else
            labels_add(resources, class, resource);
    }
}

static void read_resources(const struct reader *reader)
{
    struct faults *faults = reader->faults;
    struct core_policy *policy = &reader->policy->core;
    const struct tree *section = field_map(faults, reader->document, "resources"),
                      *prefixes = field_list(faults, section, "excludeResourcePrefixes");
    if (tree_count(prefixes) > FIELD_RESOURCES_MAX)
        fault(faults, prefixes, "has more than %d entries; use fewer", FIELD_RESOURCES_MAX);
    else
        field_atoms(faults, section, "excludeResourcePrefixes", &policy->excluded_prefixes);
    policy->admits_uncovered = field_choice(faults, section, "quotaCheckStrategy",
                                            WORDS("BlockUndeclared", "IgnoreUndeclared"), 0);
    TREE_EACH (mapping, field_maps(faults, section, "deviceClassMappings"))
        read_device_mapping(faults, mapping, &reader->policy->device_class_resources);
    field_warn_if_set(faults, section, "transformations",
                      "quota is charged by the resources that pods request, so have the "
                      "ClusterQueues cover those");
}

static bool is_known_framework(const char *name)
{
    /* Kueue's names end in the kind, in lower case. */
    const char *kind = strrchr(name, '/');
    return words_find(WORDS("job", "pod", "deployment", "statefulset", "jobset", "leaderworkerset",
                            "appwrapper", "rayjob", "raycluster", "rayservice", "mpijob",
                            "pytorchjob", "tfjob", "xgboostjob", "paddlejob", "jaxjob", "trainjob",
                            "sparkapplication"),
                      kind ? kind + 1 : name) >= 0;
}

static void read_integrations(const struct reader *reader)
{
    struct faults *faults = reader->faults;
    const struct tree *section = field_map(faults, reader->document, "integrations");
    for (const char *const *key = WORDS("frameworks", "externalFrameworks"); *key; key++) {
        TREE_EACH (item, field_list(faults, section, *key)) {
            const char *name = text_or(value_text(faults, item), "");
            /* An external one is KIND.VERSION.GROUP. */
            SCOPED_TEXT char *kind =
                xstrndup(name, strchr(name, '/') ? strlen(name) : strcspn(name, "."));
            if (!tree_find(reader->policy->job_kinds, "kind", kind) &&
                !is_known_framework(text_lower(kind)))
                fault_warn(faults, item,
                           "monoq does not know %.100s, so it admits such pods one by one; "
                           "to queue the jobs whole, describe the kind in job_kinds in monoq.conf",
                           name);
        }
    }
    field_warn_if_set(faults, section, "labelKeysToCopy", "monoq copies no labels to Workloads");
}

/* Kueue's own default leaves out only namespaces in which monoq uses no default LocalQueue. */
static bool is_default_selector(const struct selector *selector)
{
    return VEC_ALL(each, &selector->requirements,
                   each->op == OP_NOT_IN && text_equal(each->key, "kubernetes.io/metadata.name") &&
                       VEC_ALL(name, &each->values,
                               words_find(WORDS("kube-system", "kueue-system"), *name) >= 0));
}

static void read_scope(const struct reader *reader, const struct tree *map, const char *key)
{
    SCOPED(selector_clear) struct selector selector = {0};
    field_selector(reader->faults, map, key, &selector);
    if (!is_default_selector(&selector))
        field_warn_if_set(reader->faults, map, key,
                          "monoq queues the work that names a LocalQueue in every namespace; the "
                          "chart's admission.namespaceSelector limits which pods it is given");
}

void kueue_read_settings(const struct tree *document, const struct tree *native,
                         struct policy *policy, struct faults *faults)
{
    struct reader reader = {
        faults, policy, document, native,
        !text_ends(text_or(tree_text_at(document, "apiVersion"), ""), "/v1beta2")};
    field_ignore(document,
                 WORDS("kind", "metadata", "namespace", "health", "metrics", "webhook",
                       "leaderElection", "controller", "clientConnection", "internalCertManagement",
                       "tls", "pprofBindAddress", "visibilityServer", "queueVisibility"));
    field_check_spelling(faults, document,
                         WORDS("fairSharing", "admissionFairSharing", "waitForPodsReady",
                               "resources", "integrations", "manageJobsWithoutQueueName",
                               "managedJobsNamespaceSelector"));
    read_fair_sharing(&reader);
    read_admission_fair_sharing(&reader);
    read_pods_ready(&reader);
    read_resources(&reader);
    read_integrations(&reader);
    read_scope(&reader, document, "managedJobsNamespaceSelector");
    read_scope(&reader, tree_at(document, "integrations.podOptions"), "namespaceSelector");
    field_warn_if_set(faults, document, "manageJobsWithoutQueueName",
                      "work that names no queue runs outside Kueue's quota, unless its namespace "
                      "has a LocalQueue called default; create one in each");
    field_warn_if_set(faults, document, "multiKueue", "monoq admits jobs to one cluster");
    field_warn_if_set(faults, document, "featureGates", "monoq has no feature gates");
    fault_unread(faults, document);
}
