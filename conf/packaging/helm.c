#include "base/doc/yaml.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "conf/packaging/packaging.h"

/* These say how a chart's own pods are deployed, which does not bear on how others are scheduled.
 */
#define DEPLOYMENT_KEYS                                                                            \
    WORDS("enabled", "global", "nameOverride", "fullnameOverride", "namespaceOverride",            \
          "commonLabels", "image", "imagePullSecrets", "replicas", "replicaCount", "resources",    \
          "priorityClassName", "nodeSelector", "tolerations", "affinity",                          \
          "topologySpreadConstraints", "hostNetwork", "hostUsers", "dnsConfig", "dnsPolicy",       \
          "rbac", "serviceAccount", "automountServiceAccountToken", "service", "ingress",          \
          "serviceMonitor", "podDisruptionBudget", "livenessProbe", "readinessProbe", "ports",     \
          "command", "env", "envs", "initContainers", "extraVolumes", "extraVolumeMounts",         \
          "leaderElection", "metrics", "podSecurityPolicy", "strategy")

static void ignore_deployment(const struct tree *values)
{
    field_ignore(values, DEPLOYMENT_KEYS);
    TREE_EACH (entry, values) {
        for (const char *const *end = WORDS("Labels", "Annotations", "ecurityContext"); *end;
             end++) {
            if (text_ends(entry->key, *end))
                tree_mark_used(entry);
        }
    }
}

/* The chart takes a file's text, or its YAML written in place. */
static void add_own_file(conf_sources_t *sources, const struct tree *file, enum dialect dialect,
                         struct faults *faults)
{
    if (tree_is(file, TREE_MAP) && dialect != DIALECT_NATIVE)
        conf_add(sources, faults->file, dialect, tree_add_copy(NULL, NULL, file), ORIGIN_FILE);
    else
        conf_add_text(sources, file, dialect, faults);
}

static void add_monoq(conf_sources_t *sources, const struct tree *values, struct faults *faults)
{
    add_own_file(sources, tree_get(values, "config"), DIALECT_NATIVE, faults);
    add_own_file(sources, tree_get(values, "queuesYaml"), DIALECT_YUNIKORN, faults);
    add_own_file(sources, tree_get(values, "deschedulerPolicy"), DIALECT_DESCHEDULER, faults);
    field_ignore(values, WORDS("queuesYaml", "deschedulerPolicy", "leaseDuration", "dryRun", "log",
                               "jobKinds", "admission", "admissionPolicy", "tls", "login"));
}

static void add_yunikorn(conf_sources_t *sources, const struct tree *values, struct faults *faults)
{
    const struct tree *defaults = field_map(faults, values, "yunikornDefaults"),
                      *webhook = field_map(faults, values, "admissionController");
    SCOPED_TEXT char *key = conf_queues_key(defaults);
    const struct tree *queues = tree_get(defaults, key);
    conf_add_text(sources, queues ? queues : tree_get(values, "configuration"), DIALECT_YUNIKORN,
                  faults);
    conf_add_yunikorn_settings(sources, defaults, faults);
    tree_mark_used(defaults);
    ignore_deployment(webhook);
    field_ignore(webhook, WORDS("goMemoryLimit", "goMemoryLimitPercentage", "goGC"));
    field_ignore(values,
                 WORDS("web", "enableWebService", "embedAdmissionController",
                       "enableSchedulerPlugin", "pluginImage", "operatorPlugins",
                       "placeHolderImage", "goMemoryLimit", "goMemoryLimitPercentage", "goGC"));
}

static void add_kueue(conf_sources_t *sources, const struct tree *values, struct faults *faults)
{
    const struct tree *manager = field_map(faults, values, "controllerManager"),
                      *config = field_map(faults, values, "managerConfig");
    conf_add_text(sources, tree_get(config, "controllerManagerConfigYaml"), DIALECT_KUEUE_SETTINGS,
                  faults);
    ignore_deployment(manager);
    field_ignore(manager, WORDS("manager", "kubeRbacProxy"));
    field_warn_if_set(faults, manager, "featureGates", "monoq has no feature gates");
    field_ignore(values, WORDS("enablePrometheus", "enableCertManager", "certManager",
                               "enableVisibilityAPF", "enableMutatingAdmissionPolicy",
                               "enableVisibilityAuthReaderRoleBinding", "enableKueueViz",
                               "kueueViz", "kubernetesClusterDomain", "metricsService",
                               "webhookService", "mutatingWebhook"));
}

/* What the descheduler's chart has where values say nothing, in each format. */
#define LOW_UTILIZATION                                                                            \
    "{thresholds: {cpu: 20, memory: 20, pods: 20}, targetThresholds: {cpu: 50, memory: 50, pods: " \
    "50}}"
#define RESTARTS "{podRestartThreshold: 100, includingInitContainers: true}"
#define AFFINITY "{nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}"

// clang-format off
static const char default_profiles[] =
    "{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [{pluginConfig: ["
    "{name: DefaultEvictor, args: {evictLocalStoragePods: true, ignorePvcPods: true}},"
    "{name: RemovePodsHavingTooManyRestarts, args: " RESTARTS "},"
    "{name: RemovePodsViolatingNodeAffinity, args: " AFFINITY "},"
    "{name: LowNodeUtilization, args: " LOW_UTILIZATION "}], plugins: {"
    "balance: {enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint,"
    " LowNodeUtilization]},"
    "deschedule: {enabled: [RemovePodsHavingTooManyRestarts, RemovePodsViolatingNodeTaints,"
    " RemovePodsViolatingNodeAffinity, RemovePodsViolatingInterPodAntiAffinity]}}}]}";
static const char default_strategies[] =
    "{apiVersion: descheduler/v1alpha1, kind: DeschedulerPolicy, strategies: {"
    "RemoveDuplicates: {enabled: true}, RemovePodsViolatingNodeTaints: {enabled: true},"
    "RemovePodsViolatingInterPodAntiAffinity: {enabled: true},"
    "RemovePodsViolatingTopologySpreadConstraint: {enabled: true},"
    "RemovePodsHavingTooManyRestarts: {enabled: true,"
    " params: {podsHavingTooManyRestarts: " RESTARTS "}},"
    "RemovePodsViolatingNodeAffinity: {enabled: true, params: " AFFINITY "},"
    "LowNodeUtilization: {enabled: true,"
    " params: {nodeResourceUtilizationThresholds: " LOW_UTILIZATION "}}}}";
// clang-format on

/* As in Helm, maps merge, a list replaces the default, and a null removes it. */
static void fill_in(struct tree *values, const struct tree *defaults)
{
    TREE_EACH (entry, defaults) {
        struct tree *given = tree_entry(values, entry->key, strlen(entry->key));
        if (!given)
            tree_add_copy(values, entry->key, entry);
        else if (given->kind == TREE_NULL)
            tree_free(given);
        else if (given->kind == TREE_MAP && entry->kind == TREE_MAP)
            fill_in(given, entry);
    }
}

static void add_descheduler(conf_sources_t *sources, const struct tree *values,
                            struct faults *faults)
{
    const struct tree *given = field_map(faults, values, "deschedulerPolicy"),
                      *options = field_map(faults, values, "cmdOptions"),
                      *dry_run = tree_entry(options, "dry-run", strlen("dry-run"));
    field_ignore(values, WORDS("kind", "schedule", "deschedulingInterval", "timeZone",
                               "cronJobApiVersion", "cmdOptions", "deschedulerPolicy",
                               "deschedulerPolicyAPIVersion", "startingDeadlineSeconds",
                               "successfulJobsHistoryLimit", "failedJobsHistoryLimit",
                               "ttlSecondsAfterFinished", "activeDeadlineSeconds", "backoffLimit"));
    bool is_suspended = field_bool(faults, values, "suspend", false);
    /* The chart turns a null into the bare flag. */
    if (is_suspended || (dry_run && field_bool(faults, options, "dry-run", true))) {
        fault_warn(faults, is_suspended ? tree_get(values, "suspend") : dry_run,
                   "this descheduler evicts nothing, so monoq does not take up its policy");
        return;
    }
    struct tree *policy =
        tree_is(given, TREE_MAP) ? tree_add_copy(NULL, NULL, given) : tree_add_map(NULL, NULL);
    bool is_older = tree_get(policy, "strategies") && !tree_get(policy, "profiles");
    SCOPED_TREE struct tree *defaults =
        yaml_read_one(is_older ? default_strategies : default_profiles, values->line, faults);
    fill_in(policy, defaults);
    conf_add(sources, faults->file, DIALECT_DESCHEDULER, policy, ORIGIN_FILE);
}

static const struct chart {
    const char *name;
    const char *const *telltales; /* Keys that no other chart has. */
    void (*add)(conf_sources_t *, const struct tree *values, struct faults *);
} charts[] = {
    /* It is first, since it has a deschedulerPolicy too. */
    {"monoq", WORDS("queuesYaml"), add_monoq},
    {"yunikorn", WORDS("yunikornDefaults", "embedAdmissionController"), add_yunikorn},
    {"kueue",
     WORDS("enableKueueViz", "enableVisibilityAPF", "managerConfig.controllerManagerConfigYaml"),
     add_kueue},
    {"descheduler",
     WORDS("deschedulerPolicy", "deschedulerPolicyAPIVersion", "deschedulingInterval"),
     add_descheduler},
};

static bool has_telltale(const struct tree *values, const struct chart *chart)
{
    /* Any chart that kubebuilder makes has a managerConfig. */
    const char *config = tree_text_at(values, "managerConfig.controllerManagerConfigYaml");
    if (config)
        return chart->add == add_kueue && conf_text_is(config, DIALECT_KUEUE_SETTINGS);
    for (const char *const *key = chart->telltales; *key; key++) {
        if (tree_entry(values, *key, strlen(*key)))
            return true;
    }
    if (chart->add == add_monoq)
        return text_ends(text_or(tree_text_at(values, "image.repository"), ""), "monoq") ||
               strstr(text_or(tree_text_at(values, "config"), ""), "queues = (");
    return chart->add == add_yunikorn &&
           strstr(text_or(tree_text(tree_get(values, "configuration")), ""), "partitions:");
}

static bool is_called(const char *name, const struct chart *chart)
{
    const char *slash = name ? strrchr(name, '/') : NULL;
    return text_equal(slash ? slash + 1 : name, chart->name);
}

static bool add_chart(conf_sources_t *sources, const struct tree *values, const char *name,
                      struct faults *faults)
{
    for (const struct chart *chart = charts; chart < charts + ARRAY_COUNT(charts); chart++) {
        if (!tree_is(values, TREE_MAP) || !(is_called(name, chart) || has_telltale(values, chart)))
            continue;
        /* A chart that is a dependency can be turned off. */
        if (!field_bool(faults, values, "enabled", true))
            return true;
        ignore_deployment(values);
        chart->add(sources, values, faults);
        fault_unread(faults, values);
        return true;
    }
    return false;
}

bool helm_add_values(conf_sources_t *sources, const struct tree *values, const char *name,
                     struct faults *faults)
{
    if (conf_is_hopsworks_values(values)) {
        conf_add(sources, faults->file, DIALECT_HOPSWORKS, tree_add_copy(NULL, NULL, values),
                 ORIGIN_FILE);
        return true;
    }
    bool found = false;
    TREE_EACH (entry, tree_is(values, TREE_MAP) ? values : NULL)
        found |= add_chart(sources, entry, entry->key, faults);
    if (found || add_chart(sources, values, name, faults))
        return true;
    /* YuniKorn's examples are the bare entries of its ConfigMap. */
    const struct tree *data = tree_get(values, "data") ? tree_get(values, "data") : values;
    if (name || !tree_text(tree_get(data, "queues.yaml")))
        return false;
    conf_add_text(sources, tree_get(data, "queues.yaml"), DIALECT_YUNIKORN, faults);
    conf_add_yunikorn_settings(sources, data, faults);
    return true;
}

static bool is_known(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(charts); i++) {
        if (is_called(name, &charts[i]))
            return true;
    }
    return false;
}

/* Values may be a map, or YAML in a string. */
static bool add_inline(conf_sources_t *sources, const struct tree *values, const char *name,
                       struct faults *faults)
{
    const char *text = tree_text(values);
    if (text_is_empty(text)) {
        SCOPED_TREE struct tree *none = tree_add_map(NULL, NULL);
        none->line = 1;
        return helm_add_values(sources, tree_is(values, TREE_MAP) ? values : none, name, faults);
    }
    /* Another chart's values are no concern of ours, even if they do not parse. */
    SCOPED(faults_clear) struct faults unwanted = {0};
    SCOPED_TREE struct tree *parsed =
        yaml_read_one(text, values->line + values->is_block, is_known(name) ? faults : &unwanted);
    return helm_add_values(sources, parsed, name, faults);
}

/* `elsewhere` are the keys beside `values` that give further values. */
static void add_release(conf_sources_t *sources, const struct tree *holder, const char *key,
                        const char *name, const char *const *elsewhere, struct faults *faults)
{
    bool has_more = false;
    for (const char *const *other = elsewhere; *other; other++)
        has_more |= tree_first(tree_get(holder, *other)) != NULL;
    /* With its values out of sight, the chart's defaults must not be taken for them. */
    bool is_ours = has_more && !tree_get(holder, key)
                       ? is_known(name)
                       : add_inline(sources, tree_get(holder, key), name, faults);
    if (!is_ours)
        others_note_embedded(tree_get(holder, key), faults);
    for (const char *const *other = elsewhere; is_ours && *other; other++)
        field_warn_if_set(
            faults, holder, *other,
            "monoq reads only the values that are written here; give it the others as "
            "a file, or the output of helm template");
    if (name && text_ends(name, "volcano"))
        field_warn_if_set(faults, holder, key,
                          "of Volcano's configuration, monoq reads only the Queues");
}

static void add_argo_source(conf_sources_t *sources, const struct tree *source,
                            struct faults *faults)
{
    const struct tree *helm = tree_get(source, "helm");
    const char *name = tree_text(tree_get(source, "chart"));
    if (!name && helm)
        name = text_or(tree_text(tree_get(source, "path")), tree_text(tree_get(source, "repoURL")));
    add_release(sources, helm, tree_get(helm, "valuesObject") ? "valuesObject" : "values", name,
                WORDS("valueFiles", "parameters", "fileParameters"), faults);
}

bool helm_add_release(conf_sources_t *sources, const struct tree *object, struct faults *faults)
{
    const char *api_version = text_or(tree_text_at(object, "apiVersion"), ""),
               *kind = text_or(tree_text_at(object, "kind"), "");
    const struct tree *spec = tree_get(object, "spec");
    if (!strcasecmp(kind, "HelmRelease")) {
        const char *name =
            text_or(tree_text_at(spec, "chart.spec.chart"), tree_text_at(spec, "chart.name"));
        add_release(sources, spec, "values", text_or(name, tree_text_at(spec, "chartRef.name")),
                    WORDS("valuesFrom"), faults);
    } else if (text_starts(api_version, "helm.cattle.io/")) {
        add_release(sources, spec, "valuesContent", tree_text_at(spec, "chart"),
                    WORDS("set", "valuesSecrets"), faults);
    } else if (text_starts(api_version, "argoproj.io/") &&
               (!strcasecmp(kind, "Application") || !strcasecmp(kind, "ApplicationSet"))) {
        spec = tree_get(spec, "template") ? tree_at(spec, "template.spec") : spec;
        add_argo_source(sources, tree_get(spec, "source"), faults);
        TREE_EACH (source, tree_get(spec, "sources"))
            add_argo_source(sources, source, faults);
    } else {
        return false;
    }
    return true;
}
