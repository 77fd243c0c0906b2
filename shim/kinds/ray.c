/* Reads the pod sets of RayCluster, RayJob and RayService, with the containers that KubeRay adds.
 */
#include "shim/kinds/row.h"

#define HEAD_GROUP "headgroup"
#define NODE_TYPE_LABEL "ray.io/node-type"

enum submission_mode { JOB_MODE, SIDECAR_MODE, HTTP_MODE, INTERACTIVE_MODE };

struct added_container {
    const char *name, *cpu, *memory;
};

static const struct added_container autoscaler = {"autoscaler", "500m", "512Mi"},
                                    submitter = {"ray-job-submitter", "500m", "200Mi"},
                                    collector = {"ray-history-collector", "50m", "64Mi"};

/* The user's `resources`, if there are any, replace the container's whole. */
static void add_container(struct job_pod_set *set, const struct added_container *added,
                          const struct tree *resources)
{
    struct tree *container =
        tree_add_map(tree_ensure(set->pod, "spec.containers", TREE_LIST), NULL);
    tree_add_text(container, "name", added->name);
    if (tree_add_copy(container, "resources", resources))
        return;
    struct tree *requests = tree_ensure(container, "resources.requests", TREE_MAP);
    tree_add_text(requests, "cpu", added->cpu);
    tree_add_text(requests, "memory", added->memory);
}

static struct job_pod_set *add_group(struct layout_reader *reader, const struct tree *cluster,
                                     const struct tree *group, const char *name, int64_t count)
{
    struct job_pod_set *set =
        layout_add_template(reader, group, "template", name ? name : "head", count);
    if (!set)
        return NULL;
    layout_merge(reader, set->pod, "metadata.labels", layout_map(reader, group, "labels"));
    pod_set_label(set, RAY_GROUP_LABEL, name ? name : HEAD_GROUP);
    pod_set_label(set, NODE_TYPE_LABEL, name ? "worker" : "head");
    const struct tree *options =
        layout_map(reader, cluster, "historyServerOptions.collectorOptions");
    if (options)
        add_container(set, &collector, layout_map(reader, options, "resources"));
    return set;
}

static int64_t count_workers(struct layout_reader *reader, const struct tree *group)
{
    int64_t least = layout_count(reader, group, "minReplicas", 0);
    int64_t most = layout_count(reader, group, "maxReplicas", INT32_MAX);
    int64_t replicas = layout_count(reader, group, "replicas", 0);
    int64_t hosts = layout_count(reader, group, "numOfHosts", 1);
    if (layout_flag(reader, group, "suspend"))
        return 0;
    return (replicas < least ? least : MIN(replicas, most)) * hosts;
}

/* The head is the first set. Returns false if the cluster is unreadable. */
static bool read_cluster(struct layout_reader *reader, const struct tree *job, const char *path)
{
    size_t errors_before = reader->faults->errors;
    const struct tree *cluster = layout_map(reader, job, path);
    const struct tree *head_group = layout_map(reader, cluster, "headGroupSpec");
    if (!head_group) {
        if (reader->faults->errors == errors_before)
            fault(reader->faults, job, "has no %s.headGroupSpec; add one", path);
        return false;
    }
    struct job_pod_set *head = add_group(reader, cluster, head_group, NULL, 1);
    if (head && layout_flag(reader, cluster, "enableInTreeAutoscaling")) {
        reader->layout->is_elastic = true;
        add_container(head, &autoscaler,
                      layout_map(reader, cluster, "autoscalerOptions.resources"));
    }
    TREE_EACH (group, layout_maps(reader, cluster, "workerGroupSpecs")) {
        const char *name = field_required(reader->faults, group, "groupName");
        int64_t count = count_workers(reader, group);
        if (reader->faults->errors > errors_before)
            break;
        add_group(reader, cluster, group, name, count);
    }
    return reader->faults->errors == errors_before;
}

void ray_cluster_read(struct layout_reader *reader, const struct tree *job)
{
    read_cluster(reader, job, "spec");
    for (size_t i = reader->first; i < reader->layout->pod_sets.count; i++)
        pod_set_label(&reader->layout->pod_sets.items[i], "ray.io/cluster",
                      tree_text_at(job, "metadata.name"));
}

void ray_service_read(struct layout_reader *reader, const struct tree *job)
{
    read_cluster(reader, job, "spec.rayClusterConfig");
    if (job_flag(job, "spec.rayClusterConfig.suspend"))
        fault_warn(
            reader->faults, tree_at(job, "spec.rayClusterConfig.suspend"),
            "keeps a new cluster from starting, and monoq sets only spec.suspend; remove it");
}

static bool borrows_cluster(const struct tree *job)
{
    return tree_first(tree_at(job, "spec.clusterSelector"));
}

static struct job_pod_set *add_submitter(struct layout_reader *reader, const struct tree *spec)
{
    if (tree_get(spec, "submitterPodTemplate"))
        return layout_add_template(reader, spec, "submitterPodTemplate", "submitter", 1);
    struct job_pod_set *set = layout_add(reader, spec, "submitter", NULL, 1);
    if (set)
        add_container(set, &submitter, NULL);
    pod_set_field(set, "restartPolicy", "Never");
    return set;
}

void ray_job_read(struct layout_reader *reader, const struct tree *job)
{
    const struct tree *spec = layout_map(reader, job, "spec");
    bool has_cluster = !borrows_cluster(job);
    if (has_cluster && !read_cluster(reader, job, "spec.rayClusterSpec"))
        return;
    enum submission_mode mode = (enum submission_mode)field_choice(
        reader->faults, spec, "submissionMode",
        WORDS("K8sJobMode", "SidecarMode", "HTTPMode", "InteractiveMode"), JOB_MODE);
    if (mode == SIDECAR_MODE && has_cluster) {
        struct job_pod_set *head = &reader->layout->pod_sets.items[reader->first];
        add_container(head, &submitter, NULL);
        pod_set_field(head, "restartPolicy", "Never");
    }
    struct job_pod_set *set = mode == JOB_MODE ? add_submitter(reader, spec) : NULL;
    if (set)
        set->comes_later = has_cluster;
}

/* KubeRay fails a job for good if it is suspended against either of the first two rules. */
void ray_job_amend_state(const struct tree *job, struct job_state *state)
{
    if (borrows_cluster(job))
        state->obstacle = "replace spec.clusterSelector with a spec.rayClusterSpec";
    else if (!job_flag(job, "spec.shutdownAfterJobFinishes"))
        state->obstacle = "set spec.shutdownAfterJobFinishes: true";
    else if (text_equal(tree_text_at(job, "status.jobDeploymentStatus"), "Waiting"))
        state->obstacle = "set spec.jobId, for which it is waiting";
    if (state->obstacle)
        state->control = JOB_CANNOT_SUSPEND;
}

void ray_amend_place(const labels_t *labels, struct job_place *place)
{
    /* A cluster that keeps its state in Redis is not deleted until this pod has run. */
    place->is_outside = text_equal(labels_lookup(labels, NODE_TYPE_LABEL), "redis-cleanup");
    if (text_equal(place->pod_set, HEAD_GROUP) &&
        !text_equal(labels_lookup(labels, NODE_TYPE_LABEL), "worker"))
        place->pod_set = "head";
}

void ray_job_amend_place(const labels_t *labels, struct job_place *place)
{
    ray_amend_place(labels, place);
    place->pod_set = text_or(place->pod_set, "submitter");
}
