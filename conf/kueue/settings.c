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
    policy->retries = kueue_read_retries(faults, requeuing, INT32_MAX, 3600);
}

static void read_device_mapping(struct faults *faults, const struct tree *mapping,
                                labels_t *resources)
{
    const char *resource = field_required(faults, mapping, "name");
    field_warn_if_set(faults, mapping, "sources",
                      "monoq charges one for each device, whatever its counters or capacity");
    const struct tree *classes = field_list(faults, mapping, "deviceClassNames");
    if (!kueue_check_resource_name(faults, tree_get_or(mapping, "name"), resource))
        return;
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
    const struct tree *section = field_map(faults, reader->document, "resources");
    if (value_bounded(faults, field_list(faults, section, "excludeResourcePrefixes"),
                      FIELD_RESOURCES_MAX))
        field_atoms(faults, section, "excludeResourcePrefixes", &policy->excluded_prefixes);
    policy->admits_uncovered = field_choice(faults, section, "quotaCheckStrategy",
                                            WORDS("BlockUndeclared", "IgnoreUndeclared"), 0);
    TREE_EACH (mapping, field_maps(faults, section, "deviceClassMappings"))
        read_device_mapping(faults, mapping, &reader->policy->device_class_resources);
    kueue_read_transformations(faults, section, policy);
}

static bool is_known_framework(const char *kind)
{
    return words_find(WORDS("job", "pod", "deployment", "statefulset", "jobset", "leaderworkerset",
                            "appwrapper", "rayjob", "raycluster", "rayservice", "mpijob",
                            "pytorchjob", "tfjob", "xgboostjob", "paddlejob", "jaxjob", "trainjob",
                            "sparkapplication"),
                      kind) >= 0;
}

/* Kueue's own names end in the kind, in lower case. An external one is KIND.VERSION.GROUP. */
static char *kind_of_framework(const char *name)
{
    return strchr(name, '/') ? xstrdup(strrchr(name, '/') + 1) : xstrndup(name, strcspn(name, "."));
}

static void read_integrations(const struct reader *reader)
{
    struct faults *faults = reader->faults;
    const struct tree *section = field_map(faults, reader->document, "integrations");
    atoms_t *kinds = &reader->policy->kueue_scope.kinds;
    if (!tree_count(tree_get(section, "frameworks")))
        atoms_add(kinds, "job");
    for (const char *const *key = WORDS("frameworks", "externalFrameworks"); *key; key++) {
        TREE_EACH (item, field_list(faults, section, *key)) {
            const char *name = text_or(value_text(faults, item), "");
            SCOPED_TEXT char *kind = kind_of_framework(name);
            atoms_add(kinds, kind);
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

/* Returns false, and leaves the selector empty, if there is none or it has a mistake. */
static bool read_selector(struct faults *faults, const struct tree *map, const char *key,
                          struct selector *selector)
{
    size_t errors_before = faults->errors;
    field_selector(faults, map, key, selector);
    bool is_sound = !selector->matches_nothing && faults->errors == errors_before;
    if (!is_sound) {
        selector_clear(selector);
        *selector = (struct selector){0};
    }
    return is_sound;
}

static void warn_of_labelled_pods(struct faults *faults, const struct tree *map, const char *key,
                                  const struct selector *selector)
{
    if (!is_default_selector(selector))
        field_warn_if_set(faults, map, key,
                          "limits only work that names no queue; a pod that names a LocalQueue is "
                          "queued wherever it is");
}

static void read_scope(const struct reader *reader)
{
    struct faults *faults = reader->faults;
    struct kueue_scope *scope = &reader->policy->kueue_scope;
    const struct tree *document = reader->document,
                      *pods = tree_at(document, "integrations.podOptions");
    const char *own = text_or(field_text(faults, document, "namespace"), "kueue-system");
    scope->needs_label = field_bool(faults, document, "manageJobsWithoutQueueName", false);
    /* Kueue began to apply the selector to labelled jobs in the release that brought v1beta2. */
    scope->limits_labels = !reader->is_v1beta1;
    if (!read_selector(faults, document, "managedJobsNamespaceSelector", &scope->namespaces)) {
        struct requirement *others =
            selector_require(&scope->namespaces, "kubernetes.io/metadata.name", OP_NOT_IN);
        atoms_add(&others->values, "kube-system");
        atoms_add(&others->values, own);
    } else if (!scope->limits_labels) {
        warn_of_labelled_pods(faults, document, "managedJobsNamespaceSelector", &scope->namespaces);
    }
    if (read_selector(faults, pods, "namespaceSelector", &scope->pod_namespaces))
        warn_of_labelled_pods(faults, pods, "namespaceSelector", &scope->pod_namespaces);
    if (read_selector(faults, pods, "podSelector", &scope->pods))
        warn_of_labelled_pods(faults, pods, "podSelector", &scope->pods);
}

void kueue_read_settings(const struct tree *document, const struct tree *native,
                         struct policy *policy, struct faults *faults)
{
    struct reader reader = {
        faults, policy, document, native,
        !text_ends(text_or(tree_text_at(document, "apiVersion"), ""), "/v1beta2")};
    field_ignore(document,
                 WORDS("kind", "metadata", "health", "metrics", "webhook", "leaderElection",
                       "controller", "clientConnection", "internalCertManagement", "tls",
                       "pprofBindAddress", "visibilityServer", "queueVisibility"));
    field_check_spelling(faults, document,
                         WORDS("fairSharing", "admissionFairSharing", "waitForPodsReady",
                               "resources", "integrations", "manageJobsWithoutQueueName",
                               "managedJobsNamespaceSelector"));
    read_fair_sharing(&reader);
    read_admission_fair_sharing(&reader);
    read_pods_ready(&reader);
    read_resources(&reader);
    read_integrations(&reader);
    read_scope(&reader);
    policy->kueue_settings_hash = tree_hash(document) | 1;
    field_warn_if_set(faults, document, "multiKueue", "monoq admits jobs to one cluster");
    field_warn_if_set(faults, document, "featureGates", "monoq has no feature gates");
    fault_unread(faults, document);
}
