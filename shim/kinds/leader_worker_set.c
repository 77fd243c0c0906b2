/* Reads the pod sets of one group of a LeaderWorkerSet. */
#include "shim/kinds/row.h"

#define LWS "leaderworkerset.sigs.k8s.io/"

void leader_worker_set_read(struct layout_reader *reader, const struct tree *job)
{
    const struct tree *spec = layout_map(reader, job, "spec");
    const struct tree *group = layout_map(reader, spec, "leaderWorkerTemplate");
    if (!group) {
        fault(reader->faults, job, "has no spec.leaderWorkerTemplate; add one");
        return;
    }
    int64_t groups = field_int(reader->faults, spec, "replicas", 0, JOB_GROUPS_MAX, 1);
    int64_t size = field_int(reader->faults, group, "size", 1, INT32_MAX, 1);
    /* An AppWrapper is admitted whole, with all the groups in it. */
    int64_t times = reader->wrapper ? groups : 1;
    if (!reader->wrapper)
        reader->layout->groups = groups;
    const char *name = tree_text_at(job, "metadata.name");
    bool has_leader = tree_get(group, "leaderTemplate");
    if (has_leader) {
        struct job_pod_set *leader =
            layout_add_template(reader, group, "leaderTemplate", "leader", times);
        pod_set_label(leader, LWS "name", name);
        pod_set_label(leader, LWS "worker-index", "0");
    }
    struct job_pod_set *rest =
        layout_add_template(reader, group, "workerTemplate", has_leader ? "worker" : "main",
                            (size - has_leader) * times);
    pod_set_label(rest, LWS "name", name);
    pod_set_number_from_one(has_leader ? rest : NULL);
    const char *level = text_or(object_annotation(job, LWS "exclusive-topology"), NULL);
    bool follows_leader =
        text_equal(layout_text(reader, spec, "startupPolicy"), "LeaderReady") || level;
    if (rest)
        rest->comes_later = follows_leader && size > 1;
    for (size_t i = reader->first; level && times == 1 && i < reader->layout->pod_sets.count; i++)
        reader->layout->pod_sets.items[i].exclusion = (struct job_exclusion){
            xstrdup(level), LWS "group-key", .group = has_leader ? reader->first + 1 : 0};
}

/* Without a leaderTemplate there is only the set "main", which job_pod_likeness then finds. */
void leader_worker_set_amend_place(const labels_t *labels, struct job_place *place)
{
    place->pod_set =
        text_equal(labels_lookup(labels, LWS "worker-index"), "0") ? "leader" : "worker";
    place->group = labels_lookup(labels, JOB_GROUP_LABEL);
}
