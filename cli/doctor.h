/* cli/doctor.h: the parts of `monoq doctor`.
 *
 * It gives the cluster's objects to a scheduler whose writes go nowhere, and asks what that made of
 * them. The scheduler is not a simulated one, which would take every peer's pods and so hide what
 * is stranded. */
#pragma once

#include "cli/command.h"
#include "shim/kube/client.h"
#include "shim/report/diagnosis.h"

struct doctor {
    struct diagnosis diagnosis;
    struct client *client;                       /* NULL if the objects come from files. */
    struct tree *from_files[KIND_WATCHED_COUNT]; /* Lists. */
    conf_sources_t files;
    bool is_blind; /* Without some list, the scheduler's verdicts would be wrong. */

    /* cli/doctor_peers.c */
    struct tree *own_deployment; /* Or NULL. */
    struct tree *peers;          /* The peers' Deployments and CronJobs that run, as a list. */
    struct tree *webhooks;       /* The MutatingWebhookConfigurations, as a list. */
    bool has_own_webhook, lacks_deployments;
};

/* cli/doctor_scheduler.c */

/* Hands over each object of the kind. A list that fails becomes a finding, and gives false. */
bool doctor_list(struct doctor *doctor, enum kind kind, const char *namespace,
                 object_receiver *receive, void *context);
/* Adds the finding that something could not be read. `status` is HTTP's. */
void doctor_note_unread(struct doctor *doctor, struct subject subject, const char *resource,
                        int status, const char *problem);
/* Runs the scheduler, and adds all findings that come from it. */
void doctor_ask_scheduler(struct doctor *doctor);

/* cli/doctor_peers.c */

/* Finds monoq and its peers. `namespace` is where the user says that monoq is, or NULL. */
void doctor_survey(struct doctor *doctor, const char *namespace);
/* Returns the namespace of the peer with this name if it runs, or NULL. */
const char *doctor_find_peer(const struct doctor *doctor, const char *name);
bool webhook_is_of_kueue(const struct tree *configuration);
/* `policy` is NULL if none is known. */
void doctor_check_peers(struct doctor *doctor, const struct policy *policy);

/* cli/doctor_installation.c; these need a client and monoq's Deployment. */

void doctor_check_installation(struct doctor *doctor);
/* Returns the object, or NULL. It sets `*is_missing` if there is none, and makes any
 * other failure a finding. */
struct tree *doctor_get(struct doctor *doctor, struct subject subject, const char *api,
                        const char *plural, bool *is_missing);
/* Returns NULL if Helm did not install monoq. */
const char *doctor_helm_release(const struct doctor *doctor);
/* Returns the command that puts back what the chart installs, or else what that file has. */
char *doctor_reinstall(const struct doctor *doctor, const char *without_helm);

/* Returns the command that also undoes an edit of what the chart installs. */
char *doctor_undo_edit(const struct doctor *doctor);
/* Returns the first part of `wanted` that `found` lacks, or NULL. Servers add defaults, and a newer
 * release may have added more. */
const struct tree *doctor_first_lacking(const struct tree *wanted, const struct tree *found);

/* cli/doctor_logins.c; `manifests` is a list of what the chart installs. */
void doctor_check_logins(struct doctor *doctor, const struct tree *manifests);

/* cli/doctor_certificate.c; `webhooks` is a list of those that the cluster has. */
void doctor_check_certificate(struct doctor *doctor, const struct tree *webhooks);

/* cli/doctor_rights.c; `role` is one of the chart's. */
void doctor_check_rights(struct doctor *doctor, const struct tree *role);
