/* Finds monoq's Deployment, and what runs or is left of the tools that monoq replaces. */
#include "base/k8s/field.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "shim/apps/governance.h"

#define DEFINITIONS "apiextensions.k8s.io/v1"
#define YUNIKORN_ADMISSION "yunikorn-admission"

/* Charts put the release's name before the Deployment's, and mirrors keep the image's last part. */
static const struct peer {
    const char *name, *product, *deployment, *image;
} peers[] = {
    {"kueue", "Kueue", "kueue-controller-manager", "/kueue:"},
    {"yunikorn", "YuniKorn", "yunikorn-scheduler", "yunikorn:scheduler"},
    {YUNIKORN_ADMISSION, "YuniKorn's admission controller", "yunikorn-admission-controller",
     "yunikorn:admission"},
    {"volcano", "Volcano's scheduler", "volcano-scheduler", "/vc-scheduler:"},
    {"kai-scheduler", "KAI's scheduler", "kai-scheduler-default", "kai-scheduler/scheduler:"},
    {"descheduler", "the descheduler", "descheduler", "/descheduler:"},
};

static const char *name_of(const struct tree *object)
{
    return text_or(tree_text_at(object, "metadata.name"), "");
}

static const char *namespace_of(const struct tree *object)
{
    return tree_text_at(object, "metadata.namespace");
}

static bool is_cron_job(const struct tree *workload)
{
    return tree_at(workload, "spec.jobTemplate") != NULL;
}

static const struct peer *peer_of(const struct tree *workload)
{
    const struct tree *maker =
                          is_cron_job(workload) ? tree_at(workload, "spec.jobTemplate") : workload,
                      *container = tree_first(tree_at(maker, "spec.template.spec.containers"));
    for (size_t i = 0; i < ARRAY_COUNT(peers); i++) {
        if (text_ends(name_of(workload), peers[i].deployment) ||
            strstr(text_or(tree_text_at(container, "image"), ""), peers[i].image))
            return &peers[i];
    }
    return NULL;
}

const char *doctor_find_peer(const struct doctor *doctor, const char *name)
{
    TREE_EACH (deployment, doctor->peers) {
        if (text_equal(peer_of(deployment)->name, name))
            return namespace_of(deployment);
    }
    return NULL;
}

/* Of several, the one in the namespace `monoq` counts, since a tenant may use any name. */
static bool is_own(const struct doctor *doctor, const struct tree *deployment)
{
    const char *wanted = doctor->diagnosis.namespace;
    if (!text_equal(name_of(deployment), "monoq"))
        return false;
    return text_equal(namespace_of(deployment), text_or(wanted, "monoq")) ||
           (!wanted && !doctor->own_deployment &&
            text_equal(object_label(deployment, "app.kubernetes.io/name"), "monoq"));
}

static void take_deployment(enum kind kind UNUSED, struct tree *object, void *context)
{
    struct doctor *doctor = context;
    struct diagnosis *diagnosis = &doctor->diagnosis;
    if (is_own(doctor, object)) {
        tree_free(doctor->own_deployment);
        doctor->own_deployment = object;
        return;
    }
    SCOPED_TREE struct tree *owned = object;
    if (text_equal(tree_text_at(owned, "spec.replicas"), "0"))
        return;
    const struct peer *peer = peer_of(object);
    const char *name = name_of(object);
    diagnosis->has_autoscaler |= strstr(name, "cluster-autoscaler") || strstr(name, "karpenter");
    if (peer)
        tree_add_copy(doctor->peers, NULL, object);
    if (peer || strstr(name, "scheduler"))
        atoms_add(&diagnosis->running_schedulers, peer ? peer->name : name);
}

/* The descheduler's chart makes a CronJob by default. */
static void take_cron_job(enum kind kind UNUSED, struct tree *object, void *context)
{
    SCOPED_TREE struct tree *owned = object;
    const struct peer *peer = peer_of(owned);
    if (peer && text_equal(peer->name, "descheduler") &&
        !text_equal(tree_text_at(owned, "spec.suspend"), "true"))
        tree_add_copy(((struct doctor *)context)->peers, NULL, owned);
}

static void take_webhook(enum kind kind UNUSED, struct tree *object, void *context)
{
    struct doctor *doctor = context;
    SCOPED_TREE struct tree *owned = object;
    doctor->has_own_webhook |= tree_find(tree_get(owned, "webhooks"), "name", WEBHOOK_NAME) != NULL;
    tree_add_copy(doctor->webhooks, NULL, object);
}

static void take_config_map(enum kind kind UNUSED, struct tree *object, void *context)
{
    ((struct diagnosis *)context)->is_installed |= text_equal(name_of(object), "monoq-configs");
    tree_free(object);
}

bool webhook_is_of_kueue(const struct tree *configuration)
{
    return tree_find(tree_get(configuration, "webhooks"), "name", "mclusterqueue.kb.io") != NULL;
}

/* A cloud's own autoscaler has no Deployment to be seen. Not knowing of one hides nothing. */
static bool has_autoscaler_status(struct client *client)
{
    SCOPED_TREE struct tree *status =
        client_get(client, "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status",
                   &(int){0}, &(struct error){0});
    return status != NULL;
}

void doctor_survey(struct doctor *doctor, const char *namespace)
{
    struct diagnosis *diagnosis = &doctor->diagnosis;
    doctor->peers = tree_add_list(NULL, NULL);
    doctor->webhooks = tree_add_list(NULL, NULL);
    diagnosis->namespace = namespace;
    doctor->lacks_deployments =
        !doctor_list(doctor, KIND_DEPLOYMENT, NULL, take_deployment, doctor);
    doctor_list(doctor, KIND_CRON_JOB, NULL, take_cron_job, doctor);
    doctor_list(doctor, KIND_WEBHOOK, NULL, take_webhook, doctor);
    diagnosis->namespace =
        text_or(namespace, text_or(namespace_of(doctor->own_deployment), "monoq"));
    diagnosis->is_installed = doctor->own_deployment || doctor->has_own_webhook;
    doctor_list(doctor, KIND_CONFIG_MAP, diagnosis->namespace, take_config_map, diagnosis);
    diagnosis->kueue_runs = doctor_find_peer(doctor, "kueue") != NULL;
    diagnosis->has_autoscaler |= doctor->client && has_autoscaler_status(doctor->client);
}

static bool answers_to(const struct policy *policy, const char *scheduler)
{
    return VEC_ANY(name, &policy->scheduler_names, text_equal(*name, scheduler));
}

/* Returns the harm that it does by running beside monoq, or NULL. */
static const char *harm_of(const struct doctor *doctor, const struct peer *peer,
                           const struct policy *policy)
{
    if (text_equal(peer->name, "kueue"))
        return policy->leave_to_kueue ? NULL
                                      : "both admit the same work and write the queues' statuses. "
                                        "Stop it, or set leave_to_kueue = true in monoq.conf";
    if (text_equal(peer->name, YUNIKORN_ADMISSION))
        return answers_to(policy, "yunikorn") || doctor_find_peer(doctor, "yunikorn")
                   ? NULL
                   : "it gives new pods to the scheduler yunikorn, to which nothing answers";
    return answers_to(policy, peer->name)
               ? "monoq answers to its name too, so both bind the same pods"
               : NULL;
}

static const char *risk_of(const struct peer *peer)
{
    if (text_equal(peer->name, "kueue"))
        return "monoq leaves admission to it until its webhooks are gone";
    if (text_equal(peer->name, YUNIKORN_ADMISSION))
        return "it gives new pods YuniKorn's name and labels, even those that name monoq";
    return scheduler_is_peer(peer->name) ? "it and monoq may both pick a node's last room"
                                         : "it evicts pods without regard to monoq's queues";
}

static void check_workload(struct doctor *doctor, const struct policy *policy,
                           const struct tree *workload)
{
    struct findings *findings = &doctor->diagnosis.findings;
    const struct peer *peer = peer_of(workload);
    bool is_installed = doctor->diagnosis.is_installed, is_kueue = text_equal(peer->name, "kueue");
    if (is_kueue && policy->leave_to_kueue && !policy->awaits_kueue)
        return;
    const char *harm = is_installed ? harm_of(doctor, peer, policy) : NULL,
               *otherwise = is_installed ? risk_of(peer) : "the switch has to stop it",
               *namespace = namespace_of(workload), *name = name_of(workload);
    enum kind kind = is_cron_job(workload) ? KIND_CRON_JOB : KIND_DEPLOYMENT;
    char *cure = kind == KIND_CRON_JOB
                     ? findings_kubectl(findings, "patch", kind, namespace, name,
                                        " -p '{\"spec\": {\"suspend\": true}}'")
                     : findings_kubectl(findings, "scale", kind, namespace, name, " --replicas=0");
    findings_add(findings, harm ? SEVERITY_ERROR : SEVERITY_WARNING, "peer",
                 (struct subject){kinds[kind].name, namespace, name}, cure, "%s still runs, and %s",
                 peer->product, text_or(harm, otherwise));
}

static void check_kueues_webhooks(struct doctor *doctor, const struct tree *configuration)
{
    struct findings *findings = &doctor->diagnosis.findings;
    const char *name = name_of(configuration), *word = strstr(name, "mutating");
    SCOPED_TEXT char *twin =
        word ? xasprintf("%.*svalidating%s", (int)(word - name), name, word + strlen("mutating"))
             : xstrdup(name);
    findings_add(
        findings, SEVERITY_ERROR, "peer", (struct subject){kinds[KIND_WEBHOOK].name, NULL, name},
        findings_command(findings,
                         "kubectl delete --ignore-not-found "
                         "validatingwebhookconfiguration/%s mutatingwebhookconfiguration/%s",
                         twin, name),
        "Kueue does not run, so its webhooks refuse new work, and monoq takes over "
        "nothing while they exist");
}

static void check_conversion(struct doctor *doctor, enum kind kind)
{
    struct findings *findings = &doctor->diagnosis.findings;
    SCOPED_TEXT char *name = xasprintf("%s." KUEUE_GROUP, kinds[kind].plural);
    struct subject subject = {"CustomResourceDefinition", NULL, name};
    SCOPED_TREE struct tree *definition =
        doctor_get(doctor, subject, DEFINITIONS, "customresourcedefinitions", &(bool){false});
    if (text_equal(tree_text_at(definition, "spec.conversion.strategy"), "Webhook"))
        findings_add(findings, SEVERITY_ERROR, "definition", subject,
                     findings_command(findings, "kubectl patch crd %s --type=merge -p %s", name,
                                      "{\"spec\": {\"conversion\": {\"strategy\": \"None\", "
                                      "\"webhook\": null}}}"),
                     "its objects are converted by Kueue's webhook, and Kueue does not run");
}

void doctor_check_peers(struct doctor *doctor, const struct policy *policy)
{
    TREE_EACH (workload, policy ? doctor->peers : NULL)
        check_workload(doctor, policy, workload);
    if (doctor->diagnosis.kueue_runs || doctor->lacks_deployments)
        return;
    TREE_EACH (configuration, doctor->webhooks) {
        if (webhook_is_of_kueue(configuration))
            check_kueues_webhooks(doctor, configuration);
    }
    for (enum kind kind = 0; doctor->client && kind <= KIND_WORKLOAD; kind++) {
        if (text_starts(kinds[kind].api_version, KUEUE_GROUP "/"))
            check_conversion(doctor, kind);
    }
}
