/* The kinds of job that monoq knows without being told. shim/seam.c has their API versions. */
#include "shim/kinds/row.h"

static const struct job_kind rows[KIND_LAST_JOB + 1] = {
    [KIND_JOB] = {.suspend = "spec.suspend",
                  .managed_by = "spec.managedBy",
                  .manager = "kubernetes.io/job-controller",
                  .succeeded = WORDS("Complete"),
                  .failed = WORDS("Failed"),
                  .read = batch_job_read},
    [KIND_JOB_SET] = {.suspend = "spec.suspend",
                      .managed_by = "spec.managedBy",
                      .manager = "jobset.sigs.k8s.io/jobset-controller",
                      .succeeded = WORDS("Completed"),
                      .failed = WORDS("Failed"),
                      .pod_set_label = JOB_SET_LABEL,
                      .read = job_set_read},
};

const struct job_kind *job_kind_row(enum kind kind)
{
    return &rows[kind];
}
