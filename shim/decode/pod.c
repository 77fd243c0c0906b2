#include "shim/decode/pod.h"
#include "base/text.h"
#include "base/times.h"
#include "shim/decode/flavors.h"
#include "shim/decode/time_record.h"

#define PREEMPTABLE "volcano.sh/preemptable"

enum { PVCS_MAX = 256 };
/* The longest that monoq expects a terminating pod to keep its room. */
enum { GRACE_MAX_S = 24 * 3600 };

static void keep_pvcs(struct pod_facts *facts, size_t count)
{
    while (facts->pvcs.count > count)
        atom_drop(facts->pvcs.items[--facts->pvcs.count].name);
}

static void read_volumes(const struct reading *reading, struct pod_facts *facts)
{
    struct faults *faults = reading->faults;
    const char *const *disks = WORDS("awsElasticBlockStore", "gcePersistentDisk", "azureDisk",
                                     "cinder", "iscsi", "rbd", "portworxVolume", "vsphereVolume");
    TREE_EACH (volume, field_maps(faults, reading->spec, "volumes")) {
        const struct tree *pvc = field_map(faults, volume, "persistentVolumeClaim");
        if (pvc)
            VEC_PUSH(&facts->pvcs, {atom_new(field_required(faults, pvc, "claimName")), false});
        if (field_map(faults, volume, "ephemeral")) {
            SCOPED_TEXT char *name =
                xasprintf("%s-%s", text_or(tree_text(tree_get(reading->metadata, "name")), ""),
                          field_required(faults, volume, "name"));
            VEC_PUSH(&facts->pvcs, {atom_new(name), true});
        }
        TREE_EACH (source, volume) {
            facts->common->has_local_storage |=
                words_find(WORDS("emptyDir", "hostPath", "ephemeral"), source->key) >= 0;
            if (words_find(disks, source->key) >= 0)
                facts->common->unsupported =
                    "a disk that is named inline in spec.volumes; use a PersistentVolumeClaim";
        }
    }
    if (facts->pvcs.count > PVCS_MAX)
        fault(reading->excess, tree_get(reading->spec, "volumes"),
              "has more than %d claims; use fewer", PVCS_MAX);
    /* A pod's volumes are immutable. shim/volumes/pod_volumes.c relies on that, so keep the earlier
     * PVCs whatever the server sends. */
    const struct pod_facts *earlier = reading->earlier;
    bool is_known = earlier && earlier->common;
    keep_pvcs(facts, is_known ? 0 : PVCS_MAX);
    if (is_known) {
        VEC_EACH (pvc, &earlier->pvcs)
            VEC_PUSH(&facts->pvcs, {atom_hold(pvc->name), pvc->ephemeral});
    }
}

static const char *find_unsupported(const struct reading *reading)
{
    if (text_equal(tree_text(tree_get(reading->spec, "schedulerName")), "kai-scheduler") &&
        (object_annotation(reading->object, "gpu-fraction") ||
         object_annotation(reading->object, "gpu-memory")))
        return "KAI's annotations gpu-fraction and gpu-memory; request a whole GPU, or a share "
               "that a device plugin offers";
    return NULL;
}

static void read_mobility(const struct reading *reading, struct pod_facts *pod)
{
    const struct tree *annotations = tree_get(reading->metadata, "annotations"),
                      *controller = object_controller(reading->object),
                      *wait = tree_get(annotations, MONOQ "prefer-wait");
    const char *kind = tree_text(tree_get(controller, "kind"));
    if (controller) {
        SCOPED_TEXT char *key =
            xasprintf("%s/%s/%s", text_or(kind, ""),
                      text_or(tree_text(tree_get(reading->metadata, "namespace")), ""),
                      text_or(tree_text(tree_get(controller, "name")), ""));
        pod->common->controller = atom_new(key);
        pod->common->controller_uid =
            atom_new(text_or(tree_text(tree_get(controller, "uid")), key));
    }
    /* Anyone can name a Node as a pod's owner. Only the annotation makes it a mirror pod, which the
     * kubelet does not run. */
    pod->common->is_mirror =
        text_equal(kind, "Node") && pod->node && tree_get(annotations, MIRROR_ANNOTATION);
    pod->is_demand = text_equal(pod->common->scheduler, DEMAND_SCHEDULER) && !pod->node &&
                     labels_lookup(pod->labels, DEMAND_LABEL);
    disruption_read(reading, &pod->common->disruption, &pod->status);
    pod->common->prefer_wait_ms = -1;
    struct error err;
    if (wait && !duration_parse(text_or(tree_text(wait), ""), &pod->common->prefer_wait_ms, &err))
        fault_warn(reading->faults, wait, "is ignored: %s", err.text);
}

static void read_kueue_keys(const struct reading *reading, struct pod_facts *pod)
{
    const struct tree *annotations = tree_get(reading->metadata, "annotations");
    pod->common->workload_class = kueue_read_priority_class(reading->metadata);
    pod->common->is_held = text_equal(tree_text(tree_get(annotations, HOLD)), "true");
    pod->common->admission_gate = kueue_read_gate(reading->metadata);
    pod->common->leftovers = leftovers_of_pod(reading->object);
    if ((pod->common->ignored = kueue_find_ignored(reading->metadata)))
        fault_warn(reading->faults, reading->metadata, "monoq does not honour %s",
                   pod->common->ignored);
    if (!gang_read_pod_group(reading, pod->common->requirements, pod->labels, &pod->common->gang))
        pod->common->unsupported_of_kueue =
            KUEUE "pod-group-total-count, which is not a number above 0; correct it";
    SCOPED(topology_request_clear) struct topology_request topology = {0};
    pod->common->unsupported_of_kueue =
        text_or(topology_read(annotations, &topology), pod->common->unsupported_of_kueue);
    if (topology.mode)
        pod->common->numbering = topology_read_numbering(annotations);
    if (pod->common->record.queue && pod->node)
        flavors_parse(tree_text(tree_get(annotations, ASSIGNED_FLAVORS)), &pod->common->flavors);
}

static int64_t read_finish_time(const struct reading *reading)
{
    int64_t latest_ms = 0;
    TREE_EACH (container, tree_get(reading->status, "containerStatuses")) {
        int64_t finished_ms =
            field_timestamp(reading->faults, tree_at(container, "state.terminated"), "finishedAt");
        latest_ms = MAX(latest_ms, finished_ms);
    }
    return latest_ms;
}

/* Returns the pod's own reason and message, or else those of its first container that failed. */
static atom_t read_failure(const struct tree *status)
{
    SCOPED_BUFFER struct buffer text = {0};
    for (const char *const *key = WORDS("reason", "message"); *key; key++) {
        const char *said = tree_text(tree_get(status, *key));
        if (!text_is_empty(said))
            buffer_printf(&text, "%s%.500s", text.size ? ": " : "", said);
    }
    for (const char *const *key = WORDS("initContainerStatuses", "containerStatuses"); *key;
         key++) {
        TREE_EACH (container, tree_get(status, *key)) {
            const struct tree *end = tree_at(container, "state.terminated");
            const char *code = text_or(tree_text(tree_get(end, "exitCode")), "0");
            if (!text.size && !text_equal(code, "0"))
                buffer_printf(&text, "%.100s: container %.100s exited with %.20s",
                              text_or(tree_text(tree_get(end, "reason")), "Error"),
                              text_or(tree_text(tree_get(container, "name")), ""), code);
        }
    }
    return atom_new(text.data);
}

static void read_status(const struct reading *reading, struct pod_facts *facts)
{
    struct faults *faults = reading->faults;
    const char *phase = field_text(faults, reading->status, "phase");
    if (text_equal(phase, "Succeeded") || text_equal(phase, "Failed")) {
        facts->phase = text_equal(phase, "Failed") ? PHASE_FAILED : PHASE_SUCCEEDED;
        facts->timed_out =
            text_equal(field_text(faults, reading->status, "reason"), TIMED_OUT_REASON);
        facts->finished_ms = read_finish_time(reading);
        if (facts->phase == PHASE_FAILED)
            facts->common->failure = read_failure(reading->status);
    }
    const struct tree *conditions = field_maps(faults, reading->status, "conditions"),
                      *condition = tree_find(conditions, "type", "PodScheduled");
    facts->common->is_disrupted =
        facts->terminating &&
        text_equal(tree_text(tree_get(tree_find(conditions, "type", "DisruptionTarget"), "status")),
                   "True");
    if (text_equal(field_text(faults, condition, "status"), "False")) {
        facts->reason = atom_new(field_text(faults, condition, "reason"));
        facts->message = atom_new(field_text(faults, condition, "message"));
        facts->reason_since_ms = field_timestamp(faults, condition, "lastTransitionTime");
    } else {
        facts->bound_ms = field_timestamp(faults, condition, "lastTransitionTime");
    }
    facts->nominated =
        atom_new(text_or(field_text(faults, reading->status, "nominatedNodeName"), NULL));
}

static void read_grace(const struct reading *reading, struct pod_facts *pod)
{
    struct faults *faults = reading->faults;
    int64_t asked_s =
        field_int(faults, reading->spec, "terminationGracePeriodSeconds", INT64_MIN, INT64_MAX, 30);
    int64_t granted_s = field_int(faults, reading->metadata, "deletionGracePeriodSeconds",
                                  INT64_MIN, INT64_MAX, asked_s);
    pod->common->lingers = asked_s > GRACE_MAX_S;
    pod->common->grace_ms = MIN(MAX(asked_s, 0), GRACE_MAX_S) * SECOND_MS;
    pod->deleted_ms = field_timestamp(faults, reading->metadata, "deletionTimestamp");
    /* The server adds the grace period in nanoseconds, so beyond 292 years its deletionTimestamp
     * has overflowed. */
    if (granted_s > INT64_MAX / 1000000000)
        pod->deleted_ms = 0;
    else if (pod->deleted_ms && granted_s > GRACE_MAX_S)
        pod->deleted_ms -= (granted_s - GRACE_MAX_S) * SECOND_MS;
}

static void read_disruption(const struct reading *reading, struct pod_facts *pod)
{
    struct faults *faults = reading->faults;
    const struct tree *spec = reading->spec,
                      *annotations = tree_get(reading->metadata, "annotations");
    const char *pod_set = text_or(tree_text(tree_get(annotations, MONOQ "task-group")),
                                  tree_text(tree_get(annotations, YUNIKORN "task-group-name")));
    pod->common->pod_set = atom_new(text_or(pod_set, NULL));
    pod->common->priority_class =
        atom_new(text_or(field_text(faults, spec, "priorityClassName"), NULL));
    pod->common->never_preempts = text_equal(field_text(faults, spec, "preemptionPolicy"), "Never");
    const char *preemptable =
        text_or(tree_text(tree_get(annotations, PREEMPTABLE)),
                tree_text(tree_get(tree_get(reading->metadata, "labels"), PREEMPTABLE)));
    pod->common->opt_out =
        1 + words_find(WORDS("true", "false"),
                       text_or(tree_text(tree_get(annotations, YUNIKORN "allow-preemption")),
                               preemptable));
    pod->common->is_placeholder =
        text_equal(text_or(tree_text(tree_get(annotations, "internal." YUNIKORN "placeholder")),
                           tree_text(tree_get(annotations, YUNIKORN "placeholder"))),
                   "true");
    read_grace(reading, pod);
    declared_limit_read(reading, &pod->common->limit);
    pod->time_record = atom_new(tree_text(tree_get(annotations, TIME_RECORD)));
    gang_read_annotations(reading, &pod->common->gang);
}

static void read_requirements(const struct reading *reading, struct pod_facts *pod)
{
    SCOPED(faults_clear) struct faults excess = {0};
    struct reading limited = *reading;
    limited.excess = &excess;
    pod->common->requirements = pod_read_requirements(&limited, pod->labels, NULL);
    pod->common->unsupported = find_unsupported(reading);
    read_volumes(&limited, pod);
    pod->claims = pod_claims_read(&limited, &pod->common->requirements->request);
    pod->common->excess = atom_new(faults_first_error(&excess));
    if (pod->common->excess)
        fault_warn(reading->faults, reading->object, "monoq will not schedule it: %s",
                   pod->common->excess);
}

static void read_record(const struct reading *reading, struct pod_facts *pod)
{
    const struct pod_facts *earlier = reading->earlier;
    record_read_pod(reading->object, pod->node != NULL, &reading->sharing->last_record,
                    &pod->common->record);
    bool is_annotated = pod->node && pod->common->record.queue;
    pod->common->has_confirmed_record = is_annotated && record_is_confirmed(reading->object);
    pod->came_with_record = earlier && earlier->common ? earlier->came_with_record : is_annotated;
}

static void read_pod(const struct reading *reading, const struct tree *real_metadata,
                     struct pod_facts *pod)
{
    struct faults *faults = reading->faults;
    const struct tree *metadata = reading->metadata, *spec = reading->spec;
    SCOPED(labels_clear) labels_t labels = {0};
    field_labels(faults, real_metadata, "labels", &labels);
    pod->labels = labels_share(&labels);
    pod->created_ms = field_timestamp(faults, metadata, "creationTimestamp");
    pod->terminating = tree_get(metadata, "deletionTimestamp") != NULL;
    pod->common->controlled = object_controller(reading->object) != NULL;
    pod->common->scheduler =
        atom_new(text_or(field_text(faults, spec, "schedulerName"), "default-scheduler"));
    pod->node = atom_new(text_or(field_text(faults, spec, "nodeName"), NULL));
    pod->common->service_account =
        atom_new(text_or(field_text(faults, spec, "serviceAccountName"), "default"));
    pod->common->priority = (int32_t)field_int(faults, spec, "priority", INT32_MIN, INT32_MAX, 0);
    pod->gated = tree_first(field_list(faults, spec, "schedulingGates")) != NULL;
    read_requirements(reading, pod);
    read_status(reading, pod);
    read_disruption(reading, pod);

    membership_read(reading->object, &pod->common->membership);
    queue_labels_read(metadata, &pod->common->queues);
    owner_reference_read(reading->object, &pod->common->owner);
    identity_read_claimed(metadata, &pod->common->claimed);
    read_record(reading, pod);
    read_kueue_keys(reading, pod);
    read_mobility(reading, pod);
}

/* A detached pod is still one of its Deployment's, but selectors see the labels that it has now. */
void pod_read(const struct reading *reading, void *facts)
{
    struct pod_facts *pod = facts;
    pod->common = pod_common_new();
    const struct detached_facts *detached = &pod->common->detached;
    detached_read(reading->object, &pod->common->detached);
    SCOPED_TREE struct tree *before =
        detached->owner_uid ? detached_copy_as_before(reading->object, detached) : NULL;
    struct reading attached = *reading;
    if (before) {
        attached.object = before;
        attached.metadata = tree_get(before, "metadata");
    }
    read_pod(&attached, reading->metadata, pod);
    pod->common = pod_common_share(&reading->sharing->pod_commons, pod->common);
}

void pod_clear(void *facts)
{
    struct pod_facts *pod = facts;
    labels_unshare(pod->labels);
    pod_common_drop(pod->common);
    keep_pvcs(pod, 0);
    VEC_CLEAR(&pod->pvcs);
    pod_claims_free(pod->claims);
    health_clear(&pod->status.health);
    atom_drop(pod->node);
    atom_drop(pod->nominated);
    atom_drop(pod->time_record);
    atom_drop(pod->reason);
    atom_drop(pod->message);
}
