/* Finishes the pod sets of Kubeflow's v1 kinds and of MPIJob, which their rules have read. */
#include <strings.h>

#include "shim/kinds/row.h"

void kubeflow_job_read(struct layout_reader *reader, const struct tree *job)
{
    struct job_layout *layout = reader->layout;
    if (layout->pod_sets.count == reader->first && !reader->faults->errors)
        fault(reader->faults, tree_get_or(job, "spec"),
              "has no replica specs; add a role, such as Worker");
    layout->is_elastic |= layout_map(reader, job, "spec.elasticPolicy") != NULL;
    for (size_t i = reader->first; i < layout->pod_sets.count; i++) {
        /* The role's policy replaces the template's, and no kind's default is Always. */
        const char *policy = layout_text(reader, reader->holders[i], "restartPolicy");
        pod_set_field(&layout->pod_sets.items[i], "restartPolicy",
                      !policy || text_equal(policy, "ExitCode") ? "Never" : policy);
        pod_set_label(&layout->pod_sets.items[i], KUBEFLOW_JOB_LABEL,
                      tree_text_at(job, "metadata.name"));
    }
}

void mpi_job_read(struct layout_reader *reader, const struct tree *job)
{
    kubeflow_job_read(reader, job);
    bool waits =
        text_equal(layout_text(reader, job, "spec.launcherCreationPolicy"), "WaitForWorkersReady");
    for (size_t i = reader->first; i < reader->layout->pod_sets.count; i++) {
        struct job_pod_set *set = &reader->layout->pod_sets.items[i];
        if (strcasecmp(reader->holders[i]->key, "Launcher") == 0) {
            set->comes_later = waits;
            continue;
        }
        if (!tree_get(reader->holders[i], "replicas"))
            set->count = set->least = set->completions = 0;
        pod_set_number_from_one(job_flag(job, "spec.runLauncherAsWorker") ? set : NULL);
    }
}
