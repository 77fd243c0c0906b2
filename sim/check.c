/* Finds what the API server would refuse in a manifest, as far as it bears on scheduling, and keys
 * that look misspelt. The rest of sim/ can therefore read its trees without checks. */
#include <ctype.h>

#include "base/k8s/field_match.h"
#include "sim/controllers.h"
#include "sim/devices.h"
#include "sim/failure_policy.h"
#include "sim/schedule.h"

enum { NAME_SIZE_MAX = 253 };

const struct tree *pod_template_of(enum kind kind, const struct tree *object)
{
    if (kind == KIND_POD)
        return object;
    if (kind == KIND_CRON_JOB)
        return tree_at(object, "spec.jobTemplate.spec.template");
    return kind_is_workload(kind) ? tree_at(object, "spec.template") : NULL;
}

static void check_name(struct faults *faults, const struct tree *metadata, const char *key)
{
    const char *name = text_or(field_text(faults, metadata, key), "");
    bool legal = strlen(name) <= NAME_SIZE_MAX;
    for (const char *at = name; *at; at++)
        legal &= isalnum((unsigned char)*at) || strchr("-._:", *at);
    if (!legal)
        fault(faults, tree_get(metadata, key),
              "\"%.64s\" is not a name; use at most %d letters, digits, dashes and dots", name,
              NAME_SIZE_MAX);
}

static void check_resources(struct faults *faults, const struct tree *map, const char *key)
{
    SCOPED(resources_clear) resources_t ignored = {0};
    field_resources(faults, map, key, &ignored);
}

static void check_own_annotations(struct faults *faults, const struct tree *annotations)
{
    const char *const *known =
        WORDS(SIM "at", SIM "delete-at", SIM_DUMPED_AT, SIM "run-for", SIM "restart-at",
              SIM "start-on", SIM "stuck-for", SIM "ready-after");
    field_timestamp(faults, annotations, SIM_DUMPED_AT);
    field_duration(faults, annotations, SIM "run-for", 0);
    field_duration(faults, annotations, SIM "stuck-for", 0);
    field_duration(faults, annotations, SIM "ready-after", 0);
    TREE_EACH (annotation, annotations) {
        if (text_starts(annotation->key, SIM) && words_find(known, annotation->key) < 0) {
            SCOPED_TEXT char *advice = words_advice(known, annotation->key);
            fault(faults, annotation, "unknown annotation; %s", advice);
        }
    }
}

static void check_metadata(struct faults *faults, const struct tree *metadata)
{
    field_check_spelling(faults, metadata,
                         WORDS("name", "namespace", "labels", "annotations", "ownerReferences"));
    field_check_spelling(faults, tree_get(metadata, "labels"),
                         WORDS("monoq.dev/application", "monoq.dev/queue"));
    field_check_spelling(faults, tree_get(metadata, "annotations"),
                         WORDS("monoq.dev/prefer-wait", "monoq.dev/movable"));
    field_text(faults, metadata, "uid");
    field_maps(faults, metadata, "ownerReferences");
    const struct tree *annotations = tree_get(metadata, "annotations");
    check_own_annotations(faults, annotations);
    TREE_EACH (annotation, tree_is(annotations, TREE_MAP) ? annotations : NULL) {
        value_text(faults, annotation);
        if (words_find(WORDS("monoq.dev/application", "monoq.dev/queue"), annotation->key) >= 0)
            fault_warn(faults, annotation, "is ignored as an annotation; make it a label");
    }
}

static void check_requirements(struct faults *faults, const struct tree *holder)
{
    const struct tree *resources = tree_get(holder, "resources");
    if (!tree_is(resources, TREE_MAP))
        return;
    field_check_keys(faults, resources, WORDS("requests", "limits", "claims"));
    check_resources(faults, resources, "limits");
    const char *const *sections = WORDS("requests", "limits");
    for (; *sections; sections++)
        field_check_spelling(faults, tree_get(resources, *sections),
                             WORDS("cpu", "memory", "ephemeral-storage"));
}

static void check_template(struct faults *faults, const struct tree *template)
{
    const struct tree *spec = tree_get(template, "spec");
    field_check_spelling(faults, spec,
                         WORDS("containers", "initContainers", "nodeName", "nodeSelector",
                               "affinity", "tolerations", "schedulerName", "priorityClassName",
                               "topologySpreadConstraints", "schedulingGates", "volumes",
                               "resources", "runtimeClassName", "resourceClaims"));
    field_int(faults, spec, "terminationGracePeriodSeconds", 0, INT32_MAX, 0);
    field_bool(faults, spec, "hostNetwork", false);
    field_text(faults, spec, "priorityClassName");
    field_text(faults, spec, "runtimeClassName");
    check_requirements(faults, spec);
    if (!tree_first(tree_get(spec, "containers")))
        fault(faults, tree_get_or(template, "spec"), "has no containers; add one");
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        TREE_EACH (container, tree_get(spec, *key)) {
            field_check_spelling(faults, container, WORDS("resources", "ports", "restartPolicy"));
            check_requirements(faults, container);
            if (tree_get(container, "requests") || tree_get(container, "limits"))
                fault(faults, container,
                      "has requests or limits outside resources; indent them below resources");
        }
    }
}

static void check_portion(struct faults *faults, const struct tree *map, const char *key)
{
    const char *text = field_text(faults, map, key);
    if (text && portion_of(text, 100, true) < 0)
        fault(faults, tree_get(map, key),
              "\"%.64s\" is neither a count nor a percentage; write it like 2 or 25%%", text);
}

static void check_workload(struct faults *faults, enum kind kind, const struct tree *spec)
{
    field_check_spelling(faults, spec,
                         WORDS("replicas", "template", "strategy", "parallelism", "completions",
                               "suspend", "volumeClaimTemplates"));
    field_int(faults, spec, "replicas", 0, SIM_REPLICAS_MAX, 1);
    field_int(faults, spec, "parallelism", 0, SIM_REPLICAS_MAX, 1);
    field_int(faults, spec, "completions", 0, SIM_PODS_MAX, 1);
    field_int(faults, spec, "backoffLimit", 0, INT32_MAX, 0);
    field_int(faults, spec, "activeDeadlineSeconds", 0, INT64_MAX, 0);
    field_bool(faults, spec, "suspend", false);
    field_bool(faults, spec, "paused", false);
    failure_policy_check(faults, spec);
    field_choice(faults, spec, "completionMode", WORDS("NonIndexed", "Indexed"), 0);
    field_choice(faults, spec, "podManagementPolicy", WORDS("OrderedReady", "Parallel"), 0);
    field_int(faults, field_map(faults, spec, "ordinals"), "start", 0, INT32_MAX, 0);
    const struct tree *strategy =
        field_map(faults, spec, kind == KIND_DEPLOYMENT ? "strategy" : "updateStrategy");
    const struct tree *rolling = field_map(faults, strategy, "rollingUpdate");
    field_choice(faults, strategy, "type",
                 kind == KIND_DEPLOYMENT ? WORDS("RollingUpdate", "Recreate")
                                         : WORDS("RollingUpdate", "OnDelete"),
                 0);
    check_portion(faults, rolling, "maxSurge");
    check_portion(faults, rolling, "maxUnavailable");
    field_int(faults, rolling, "partition", 0, INT32_MAX, 0);
}

static void check_admission_input(struct faults *faults, enum kind kind, const struct tree *object)
{
    const struct tree *spec = tree_get(object, "spec");
    if (kind == KIND_NODE) {
        const struct tree *status = tree_get(object, "status");
        check_resources(faults, status, "capacity");
        if (!tree_get(
                tree_get(status, tree_get(status, "allocatable") ? "allocatable" : "capacity"),
                "pods"))
            fault_warn(faults, tree_get_or(object, "status"),
                       "gives the node no pods, so nothing can run there; add pods: 110 to "
                       "status.allocatable");
    } else if (kind == KIND_BUDGET) {
        check_portion(faults, spec, "minAvailable");
        check_portion(faults, spec, "maxUnavailable");
        field_check_spelling(
            faults, spec,
            WORDS("minAvailable", "maxUnavailable", "selector", "unhealthyPodEvictionPolicy"));
        field_choice(faults, spec, "unhealthyPodEvictionPolicy",
                     WORDS("IfHealthyBudget", "AlwaysAllow"), 0);
    } else if (kind == KIND_POD) {
        const struct tree *status = field_map(faults, object, "status");
        field_choice(faults, status, "phase",
                     WORDS("Pending", "Running", "Succeeded", "Failed", "Unknown"), 0);
        field_maps(faults, status, "conditions");
    } else if (kind == KIND_CLAIM_TEMPLATE) {
        check_own_annotations(faults, tree_at(spec, "metadata.annotations"));
    } else if (kind == KIND_PRIORITY_CLASS) {
        field_required(faults, object, "value");
        field_int(faults, object, "value", INT32_MIN, INT32_MAX, 0);
        field_bool(faults, object, "globalDefault", false);
        field_choice(faults, object, "preemptionPolicy", WORDS("PreemptLowerPriority", "Never"), 0);
    } else if (kind == KIND_RUNTIME_CLASS) {
        SCOPED(taints_clear) taints_t tolerations = {0};
        SCOPED(labels_clear) labels_t labels = {0};
        const struct tree *scheduling = field_map(faults, object, "scheduling");
        check_resources(faults, field_map(faults, object, "overhead"), "podFixed");
        field_labels(faults, scheduling, "nodeSelector", &labels);
        field_tolerations(faults, scheduling, &tolerations);
    } else if (kind == KIND_LIMIT_RANGE) {
        TREE_EACH (limit, field_maps(faults, spec, "limits")) {
            for (const char *const *key = WORDS("default", "defaultRequest", "max", "min"); *key;
                 key++)
                check_resources(faults, limit, *key);
        }
    }
}

static void check_pool(struct faults *faults, const struct tree *object, sim_checker *check)
{
    enum { POOL_SIZE_MAX = 5000 };
    const struct tree *spec = field_map(faults, object, "spec") ? tree_get(object, "spec") : object;
    const struct tree *template = field_map(faults, spec, "template");
    field_check_keys(
        faults, tree_get(object, "spec"),
        WORDS("min", "max", "bootTime", "unneededTime", "lost", "template", "resourceSlices"));
    field_required(faults, spec, "max");
    field_int(faults, spec, "max", 0, POOL_SIZE_MAX, 0);
    field_int(faults, spec, "min", 0, POOL_SIZE_MAX, 0);
    field_duration(faults, spec, "bootTime", 0);
    field_duration(faults, spec, "unneededTime", 0);
    field_list(faults, spec, "lost");
    TREE_EACH (each, field_maps(faults, spec, "resourceSlices")) {
        SCOPED_TREE struct tree *slice = drivers_draft_slice(each->parent, each, "node");
        check(KIND_RESOURCE_SLICE, slice, faults);
    }
    if (!template) {
        fault(faults, spec, "has no template; add one, as for a Node");
        return;
    }
    check_admission_input(faults, KIND_NODE, template);
    check(KIND_NODE, template, faults);
}

static void check_cron_job(struct faults *faults, const struct tree *spec)
{
    const char *text = field_required(faults, spec, "schedule"),
               *zone = field_text(faults, spec, "timeZone");
    struct schedule schedule;
    struct error err;
    if (*text && !schedule_parse(text, &schedule, &err))
        fault(faults, tree_get(spec, "schedule"), "%s", err.text);
    if (zone && words_find(WORDS("UTC", "Etc/UTC"), zone) < 0)
        fault_warn(faults, tree_get(spec, "timeZone"),
                   "is ignored, since a simulation reads every schedule as UTC");
    field_bool(faults, spec, "suspend", false);
    field_int(faults, spec, "startingDeadlineSeconds", 0, INT64_MAX, 0);
    field_choice(faults, spec, "concurrencyPolicy", WORDS("Allow", "Forbid", "Replace"), 0);
    check_metadata(faults, tree_at(spec, "jobTemplate.metadata"));
}

/* Checks the simulation's own annotations, wherever the kind keeps its templates. */
static void check_annotations_below(struct faults *faults, const struct tree *tree)
{
    TREE_EACH (child, tree) {
        if (text_equal(child->key, "annotations"))
            check_own_annotations(faults, child);
        else
            check_annotations_below(faults, child);
    }
}

/* The API server stores a custom job whatever it says. If monoq cannot read one, that job waits and
 * the others go on, so its faults are only warnings. */
static void check_custom_job(enum kind kind, const struct tree *job, sim_checker *check,
                             struct faults *faults)
{
    SCOPED(faults_clear) struct faults found = {.file = faults->file};
    check(kind, job, &found);
    VEC_EACH (each, &found.kept)
        faults_add(faults, true, each->text);
    check_annotations_below(faults, tree_get(job, "spec"));
}

void check_manifest(enum kind kind, const struct tree *object, sim_checker *check,
                    struct faults *faults)
{
    const struct tree *metadata = tree_get(object, "metadata"), *spec = tree_get(object, "spec");
    field_check_spelling(faults, object, WORDS("metadata", "spec", "status"));
    if (!metadata)
        fault(faults, object, "has no metadata; add it, with a name");
    else
        field_required(faults, metadata, "name");
    check_name(faults, metadata, "name");
    check_name(faults, metadata, "namespace");
    check_metadata(faults, metadata);
    check_admission_input(faults, kind, object);
    if (kind_is_job(kind) && kind != KIND_JOB)
        check_custom_job(kind, object, check, faults);
    else
        check(kind, object, faults);
    if (kind == KIND_NODE_POOL)
        check_pool(faults, object, check);

    const struct tree *template = pod_template_of(kind, object);
    /* A snapshot's CronJob has no spec. */
    bool has_runs = kind == KIND_CRON_JOB && spec;
    if (has_runs)
        check_cron_job(faults, spec);
    if (kind_is_workload(kind) || has_runs) {
        const struct tree *holder = has_runs ? tree_get_or(spec, "jobTemplate") : object;
        spec = tree_get(holder, "spec");
        check_workload(faults, kind, spec);
        if (!field_map(faults, spec, "template")) {
            fault(faults, tree_get_or(holder, "spec"), "has no template; add one for its pods");
            return;
        }
        check_metadata(faults, tree_get(template, "metadata"));
        check(KIND_POD, template, faults);
        TREE_EACH (pvc, field_maps(faults, spec, "volumeClaimTemplates")) {
            field_required(faults, tree_get_or(pvc, "metadata"), "name");
            check(KIND_PVC, pvc, faults);
        }
    }
    if (template)
        check_template(faults, template);
}
