/* Applies and deletes manifests, and restarts the scheduler, at the times that the manifests
 * give. */
#include "base/os/log.h"
#include "sim/devices.h"
#include "sim/loads.h"

/* Something that is due at a time: a manifest to apply, an object to delete, or a restart. */
struct timed_manifest {
    struct timer timer;
    struct list_link link;
    enum kind kind;
    struct packed_tree manifest;
    atom_t file;
    /* This and the next are kept for a manifest from a file, so that it need not be unpacked. */
    char *key;
    bool names_a_class;
};

static void timed_manifest_free(struct sim *sim, struct timed_manifest *timed)
{
    timer_cancel(&sim->timers, &timed->timer);
    list_remove(&timed->link);
    packed_tree_clear(&timed->manifest);
    free(timed->key);
    atom_drop(timed->file);
    free(timed);
}

void timed_manifests_clear(struct sim *sim)
{
    LIST_EACH (timed, &sim->timed_manifests, struct timed_manifest, link)
        timed_manifest_free(sim, timed);
}

static struct entry *target_of(const struct sim *sim, const struct timed_manifest *timed)
{
    return entry_find(sim, timed->kind,
                      tree_text_at(packed_tree_get(&timed->manifest), "metadata.namespace"),
                      tree_text_at(packed_tree_get(&timed->manifest), "metadata.name"));
}

/* Does what the pod garbage collector does once a node is gone. */
static void collect_orphan(struct sim *sim, struct entry *pod)
{
    pod->lost_its_node = true;
    if (pod_is_active(pod))
        pod_mark(sim, entry_tree(pod), "DisruptionTarget", true);
    pod_delete(sim, pod, SIM_DELETED, 0);
}

/* Deleting one object may delete others, so these two gather them first. */
static void collect_orphans(struct sim *sim, const struct entry *node)
{
    SCOPED(entries_clear) entries_t pods = {0};
    LIST_EACH (share, &load_of(sim, node->name)->shares, struct share, link) {
        if (share->pod->pod->node)
            VEC_PUSH(&pods, share->pod);
    }
    VEC_SORT(&pods, entries_compare_ages);
    VEC_EACH (pod, &pods)
        collect_orphan(sim, *pod);
}

static void delete_contents(struct sim *sim, const struct entry *namespace)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        SCOPED(entries_clear) entries_t contents = {0};
        LIST_EACH (each, &sim->stored[kind], struct entry, stored) {
            if (text_equal(each->namespace, namespace->name))
                VEC_PUSH(&contents, each);
        }
        VEC_EACH (each, &contents)
            sim_delete(sim, *each);
    }
}

void sim_delete(struct sim *sim, struct entry *entry)
{
    if (entry->removed)
        return;
    if (entry->pod) {
        pod_stop(sim, entry, SIM_DELETED);
        return;
    }
    if (entry->kind == KIND_RESOURCE_CLAIM && claim_defer_deletion(sim, entry))
        return;
    entry_remove(sim, entry);
    if (entry->kind == KIND_NODE) {
        drivers_leave_node(sim, entry);
        collect_orphans(sim, entry);
    }
    if (entry->kind == KIND_NAMESPACE)
        delete_contents(sim, entry);
    if (entry->kind == KIND_PVC)
        pvc_release_volume(sim, entry);
    for (struct entry *child;
         (child = LIST_FIRST(entry_children(sim, entry), struct entry, in_family)) ||
         (child = LIST_FIRST(entry_detached_pods(sim, entry), struct entry, in_family));) {
        entry_leave_family(sim, child);
        sim_delete(sim, child);
    }
}

static void warn(const struct timed_manifest *timed, const struct tree *at, const char *message)
{
    SCOPED(faults_clear) struct faults faults = {.file = timed->file};
    fault_warn(&faults, at, "%s", message);
    log_faults(&faults);
}

/* A pod's volumes are immutable. A trial does not warn of a difference, since a real pod has more
 * volumes than its manifest. */
static void keep_volumes(const struct sim *sim, const struct entry *entry,
                         struct timed_manifest *timed)
{
    struct tree *spec = tree_get(packed_tree_get(&timed->manifest), "spec");
    if (!sim->is_trial && tree_hash(tree_get(spec, "volumes")) !=
                              tree_hash(tree_at(entry_tree(entry), "spec.volumes")))
        warn(timed, spec,
             "the pod keeps its volumes, since they are immutable; delete it and create it again");
    tree_unset(spec, "volumes");
    tree_add_copy(spec, "volumes", tree_at(entry_tree(entry), "spec.volumes"));
}

static void update(struct sim *sim, struct entry *entry, struct timed_manifest *timed)
{
    struct tree *tree = packed_tree_get(&timed->manifest);
    if (entry->kind == KIND_APPLICATION &&
        !text_equal(tree_text_at(tree, "spec.queue"),
                    tree_text_at(entry_tree(entry), "spec.queue"))) {
        warn(timed, tree_get_or(tree, "spec"),
             "the update is refused, since spec.queue is immutable; delete the Application and "
             "create it again");
        return;
    }
    if (sim->is_trial && !text_starts(tree_text_at(entry_tree(entry), "metadata.uid"), SIM_UID))
        reapply_workload(entry_tree(entry), tree);
    admit_other(sim, entry->kind, tree);
    if ((entry->kind == KIND_RESOURCE_CLAIM || entry->kind == KIND_CLAIM_TEMPLATE) &&
        !sim->is_trial &&
        tree_hash(tree_get(tree, "spec")) != tree_hash(tree_get(entry_tree(entry), "spec"))) {
        warn(timed, tree_get_or(tree, "spec"),
             "the update is refused, since the spec is immutable; delete the object and create it "
             "again");
        return;
    }
    if (entry->pod && !entry->pod->node && !text_is_empty(tree_text_at(tree, "spec.nodeName")))
        pod_prepare_start(sim, entry_tree(entry));
    update_carry_over(entry, tree);
    if (kind_is_job(entry->kind))
        webhook_submit(sim, entry, entry_tree(entry));
    if (entry->pod) {
        keep_volumes(sim, entry, timed);
        admit_pod(sim, tree);
    }
    struct claimed_pod before = replica_sets_before_change(sim, entry);
    entry_set_tree(sim, entry, packed_tree_take(&timed->manifest));
    entry_rejoin_family(sim, entry);
    replica_sets_after_change(sim, entry, before);
    if (entry->pod)
        pod_review(sim, entry);
    entry_changed(sim, entry);
}

/* Wakes the controllers that may have waited for the manifest. */
static void wake_dependents(struct sim *sim, enum kind kind, struct entry *entry)
{
    if (kind == KIND_PRIORITY_CLASS) {
        for (enum kind workload = KIND_DEPLOYMENT; workload <= KIND_LAST_JOB; workload++)
            entries_wake(sim, workload);
    }
    if (kind == KIND_TRAINING_RUNTIME || kind == KIND_CLUSTER_TRAINING_RUNTIME)
        entries_wake(sim, KIND_TRAIN_JOB);
    if (entry && kind == KIND_CRON_JOB && sim->is_trial)
        entry->memory->due_ms = sim->now_ms;
    if (entry && kind == KIND_PVC)
        list_append(&sim->unreconciled, &entry->unreconciled);
    sim->volumes_changed |= kind == KIND_VOLUME;
    /* Other kinds may add a node or quota. */
    if (kind != KIND_POD && !kind_is_workload(kind) && !kind_is_job(kind))
        named_nodes_note_freed_room(sim);
}

static void apply(struct timer *timer, void *context)
{
    struct sim *sim = context;
    struct timed_manifest *timed = CONTAINER_OF(timer, struct timed_manifest, timer);
    struct entry *entry = target_of(sim, timed);
    if (entry && entry->terminating) {
        /* The name is taken until the old object has terminated. */
        timer_set(&sim->timers, timer, entry->vanish.at_ms, apply);
        return;
    }
    dump_move_times(sim, timed->kind, packed_tree_get(&timed->manifest));
    if (entry) {
        update(sim, entry, timed);
    } else if (timed->kind == KIND_POD) {
        pod_create(sim, packed_tree_take(&timed->manifest));
    } else {
        struct tree *tree = packed_tree_take(&timed->manifest);
        admit_other(sim, timed->kind, tree);
        entry = entry_create(sim, timed->kind, tree);
        if (kind_is_job(entry->kind))
            webhook_submit(sim, entry, NULL);
    }
    wake_dependents(sim, timed->kind, entry);
    timed_manifest_free(sim, timed);
}

/* Sets the timer again, so that it fires after the others of this instant. Whatever the order of
 * the files, deletions then come first, so that a recreated object is a new one. Next come the
 * objects that others refer to, and then the rest. */
static void apply_second(struct timer *timer, void *context)
{
    struct sim *sim = context;
    timer_set(&sim->timers, timer, sim->now_ms, apply);
}

static void apply_last(struct timer *timer, void *context)
{
    struct sim *sim = context;
    timer_set(&sim->timers, timer, sim->now_ms, apply_second);
}

static void delete_target(struct timer *timer, void *context)
{
    struct timed_manifest *timed = CONTAINER_OF(timer, struct timed_manifest, timer);
    struct entry *entry = target_of(context, timed);
    if (entry)
        sim_delete(context, entry);
    timed_manifest_free(context, timed);
}

static void restart(struct timer *timer, void *context)
{
    ((struct sim *)context)->restart = true;
    timed_manifest_free(context, CONTAINER_OF(timer, struct timed_manifest, timer));
}

static void add_timed(struct sim *sim, enum kind kind, struct tree *tree, const char *file,
                      int64_t after_ms, timer_fire *fire)
{
    struct timed_manifest *timed = xmalloc(sizeof *timed);
    *timed = (struct timed_manifest){.kind = kind, .file = atom_new(file)};
    if (file) {
        const struct tree *spec = tree_get(pod_template_of(kind, tree), "spec");
        timed->key = xasprintf(
            "%d/%s/%s", kind,
            kinds[kind].flags & NAMESPACED ? tree_text_at(tree, "metadata.namespace") : "",
            tree_text_at(tree, "metadata.name"));
        timed->names_a_class =
            tree_get(spec, "priorityClassName") || tree_get(spec, "runtimeClassName");
    }
    packed_tree_put(&timed->manifest, &sim->packed_store, tree);
    list_append(&sim->timed_manifests, &timed->link);
    timer_set(&sim->timers, &timed->timer, sim->now_ms + after_ms, fire);
}

static void give_name(struct sim *sim, enum kind kind, struct tree *metadata)
{
    const char *prefix = tree_text(tree_get(metadata, "generateName"));
    if (prefix && !tree_get(metadata, "name")) {
        SCOPED_TEXT char *name =
            xasprintf("%s%05llu", prefix, (unsigned long long)++sim->last_version);
        tree_set_text(metadata, "name", name);
    }
    if (kinds[kind].flags & NAMESPACED && text_is_empty(tree_text(tree_get(metadata, "namespace"))))
        tree_set_text(metadata, "namespace", "default");
}

void sim_add(struct sim *sim, enum kind kind, struct tree *object, sim_checker *check,
             struct faults *faults)
{
    size_t errors_before = faults->errors;
    struct tree *metadata = field_map(faults, object, "metadata");
    const struct tree *annotations = field_map(faults, metadata, "annotations");
    int64_t at_ms = field_duration(faults, annotations, SIM "at", 0);
    int64_t delete_ms = field_duration(faults, annotations, SIM "delete-at", -1);
    int64_t restart_ms = field_duration(faults, annotations, SIM "restart-at", -1);
    if (restart_ms >= 0)
        add_timed(sim, KIND_COUNT, NULL, NULL, restart_ms, restart);
    if (kind < KIND_COUNT) {
        if (tree_is(metadata, TREE_MAP))
            give_name(sim, kind, metadata);
        if (delete_ms >= 0 && delete_ms <= at_ms)
            fault(faults, tree_get(annotations, SIM "delete-at"),
                  "is not after the object is applied, at %s; use a later time",
                  duration_format(at_ms).text);
        devices_convert(kind, object);
        check_manifest(kind, object, check, faults);
    }
    if (kind == KIND_COUNT || faults->errors > errors_before) {
        tree_free(object);
        return;
    }
    if (delete_ms >= 0)
        add_timed(sim, kind,
                  manifest_new(kind, tree_text(tree_get(metadata, "namespace")),
                               tree_text(tree_get(metadata, "name")), NULL),
                  NULL, delete_ms, delete_target);
    dump_note_times(sim, kind, object);
    bool is_referred_to = (kind >= KIND_PRIORITY_CLASS && kind <= KIND_LAST_JOB) ||
                          kind == KIND_NODE_POOL || kind == KIND_STORAGE_CLASS ||
                          kind == KIND_NAMESPACE;
    add_timed(sim, kind, object, faults->file, at_ms, is_referred_to ? apply_second : apply_last);
    packed_store_compact(&sim->packed_store);
}

static void check_class(const struct sim *sim, const struct map *manifests, const struct tree *at,
                        enum kind kind, struct faults *faults)
{
    SCOPED_TEXT char *key = xasprintf("%d//%s", kind, tree_text(at));
    if (map_get(manifests, key) || entry_find(sim, kind, NULL, at->text))
        return;
    if (kind == KIND_PRIORITY_CLASS)
        fault(faults, at, "there is no PriorityClass %.100s; add it to the input", at->text);
    else
        fault_warn(
            faults, at,
            "there is no RuntimeClass %.100s, so its overhead is not counted; add it to the input",
            at->text);
}

void sim_check_references(struct sim *sim, struct faults *faults)
{
    const char *outer_file = faults->file;
    SCOPED(map_clear) struct map manifests = {0};
    LIST_EACH (timed, &sim->timed_manifests, struct timed_manifest, link) {
        if (!timed->key)
            continue;
        const struct timed_manifest *twin = map_get(&manifests, timed->key);
        faults->file = timed->file;
        if (twin && twin->timer.at_ms == timed->timer.at_ms)
            fault_warn(
                faults, tree_at(packed_tree_get(&timed->manifest), "metadata.name"),
                "replaces the %s of the same name at %s:%u; rename one, or give it a later " SIM
                "at",
                kinds[timed->kind].name, twin->file, packed_tree_get(&twin->manifest)->line);
        map_put(&manifests, timed->key, timed);
    }
    LIST_EACH (timed, &sim->timed_manifests, struct timed_manifest, link) {
        if (!timed->names_a_class)
            continue;
        packed_store_compact(&sim->packed_store);
        const struct tree *spec =
            tree_get(pod_template_of(timed->kind, packed_tree_get(&timed->manifest)), "spec");
        const struct tree *priority = tree_get(spec, "priorityClassName"),
                          *runtime = tree_get(spec, "runtimeClassName");
        faults->file = timed->file;
        if (!text_is_empty(tree_text(priority)) && !tree_get(spec, "priority") &&
            !is_system_priority_class(priority->text))
            check_class(sim, &manifests, priority, KIND_PRIORITY_CLASS, faults);
        if (!text_is_empty(tree_text(runtime)) && !tree_get(spec, "overhead"))
            check_class(sim, &manifests, runtime, KIND_RUNTIME_CLASS, faults);
    }
    faults->file = outer_file;
}
