#include "shim/gang.h"

#include "base/counts.h"
#include "base/json.h"
#include "base/text.h"
#include "shim/allowance.h"
#include "shim/application.h"
#include "shim/job.h"
#include "shim/surroundings.h"

enum { ROLES_MAX = 64 };

#define GROUP_KEYS                                                                                 \
    WORDS("name", "minMember", "minResource", "nodeSelector", "tolerations", "affinity",           \
          "topologySpreadConstraints", "labels", "annotations")

/* A task group spells its constraints as a pod's spec does, so it is read as one. */
static struct needs *read_size(const struct reading *reading, const struct tree *group,
                               const labels_t *labels)
{
    SCOPED(resources_clear) resources_t request = {0};
    field_resources(reading->faults, group, "minResource", &request);
    if (!request.count)
        return NULL;
    resources_set(&request, "pods", AMOUNT_ONE);
    resources_round(&request);
    struct reading as_pod = *reading;
    as_pod.spec = group;
    return pod_read_needs(&as_pod, labels, &request);
}

void gang_read_task_groups(const struct reading *reading, const struct tree *groups,
                           struct gang_facts *gang)
{
    struct faults *faults = reading->faults;
    if (tree_count(groups) > ROLES_MAX) {
        fault(faults, groups, "has more than %d task groups; use fewer", ROLES_MAX);
        return;
    }
    TREE_EACH (group, groups) {
        struct role_spec role = {.name = atom_new(field_required(faults, group, "name"))};
        field_check_spelling(faults, group, GROUP_KEYS);
        field_required(faults, group, "minMember");
        role.least = field_int(faults, group, "minMember", 1, INT32_MAX, 1);
        field_labels(faults, group, "labels", &role.labels);
        role.needs = read_size(reading, group, &role.labels);
        if (tree_find(groups, "name", role.name) != group)
            fault(faults, group, "has the name of an earlier task group; rename one");
        VEC_PUSH(&gang->roles, role);
    }
}

static void respell_keys(struct tree *group)
{
    TREE_EACH (entry, group) {
        for (const char *const *key = GROUP_KEYS; *key; key++) {
            if (strcasecmp(entry->key, *key) == 0)
                memcpy(entry->key, *key, strlen(*key));
        }
    }
}

static void read_parameters(const char *text, struct gang_facts *gang)
{
    const char *timeout = "placeholderTimeoutInSeconds=";
    SCOPED_TEXT char *copy = xstrdup(text);
    gang->style = GANG_SOFT;
    for (char *rest = copy, *pair = NULL; (pair = strsep(&rest, " "));) {
        int64_t seconds = 0;
        if (text_equal(pair, "gangSchedulingStyle=Hard"))
            gang->style = GANG_HARD;
        else if (text_starts(pair, timeout) && text_to_int(pair + strlen(timeout), &seconds) &&
                 seconds > 0)
            gang->timeout_ms = MIN(seconds, INT32_MAX) * SECOND_MS;
    }
}

void gang_read_annotations(const struct reading *reading, struct gang_facts *gang)
{
    const struct tree *annotations = tree_get(reading->metadata, "annotations"),
                      *at = tree_get(annotations, YUNIKORN "task-groups");
    if (text_is_empty(tree_text(at)))
        return;
    /* As in YuniKorn, a bad annotation makes the pods no gang rather than unreadable. */
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED_TREE struct tree *groups = json_parse_text(at->text);
    struct reading apart = *reading;
    apart.faults = &faults;
    TREE_EACH (group, groups)
        respell_keys(group);
    if (tree_is(groups, TREE_LIST))
        gang_read_task_groups(&apart, groups, gang);
    else
        fault(&faults, NULL, "it is not a JSON array");
    read_parameters(tree_text(tree_get(annotations, YUNIKORN "schedulingPolicyParameters")), gang);
    if (faults.errors) {
        gang_facts_clear(gang);
        gang->problem = atom_new(faults_first_error(&faults));
        fault_warn(reading->faults, at, "is ignored, so the pods are no gang: %s", gang->problem);
    }
}

bool gang_read_pod_group(const struct reading *reading, struct needs *needs, const labels_t *labels,
                         struct gang_facts *gang)
{
    const struct tree *annotations = tree_get(reading->metadata, "annotations");
    const char *count = tree_text(tree_get(annotations, KUEUE "pod-group-total-count"));
    bool named = tree_get(annotations, KUEUE "pod-group-name") ||
                 labels_lookup(labels, KUEUE "pod-group-name");
    struct role_spec role = {0};
    if (!count || !named || gang->roles.count)
        return true;
    if (!text_to_int(count, &role.least) || role.least < 1 || role.least > INT32_MAX)
        return false;
    role.name = atom_new("");
    if (text_equal(tree_text(tree_get(annotations, KUEUE "pod-group-fast-admission")), "true")) {
        shared_hold(&needs->shared);
        role.needs = needs;
        labels_copy(&role.labels, labels);
    }
    VEC_PUSH(&gang->roles, role);
    gang->is_pod_group = true;
    return true;
}

bool gang_facts_equal(const struct gang_facts *a, const struct gang_facts *b)
{
    bool equal = a->roles.count == b->roles.count && a->style == b->style &&
                 a->is_pod_group == b->is_pod_group && a->timeout_ms == b->timeout_ms &&
                 a->problem == b->problem;
    for (size_t i = 0; equal && i < a->roles.count; i++) {
        const struct role_spec *ours = &a->roles.items[i], *theirs = &b->roles.items[i];
        equal = ours->name == theirs->name && ours->least == theirs->least &&
                ours->succeeded == theirs->succeeded && ours->needs == theirs->needs &&
                labels_equal(&ours->labels, &theirs->labels);
    }
    return equal;
}

void gang_facts_clear(struct gang_facts *gang)
{
    VEC_EACH (role, &gang->roles) {
        atom_drop(role->name);
        labels_clear(&role->labels);
        needs_drop(role->needs);
    }
    VEC_CLEAR(&gang->roles);
    atom_assign(&gang->problem, NULL);
}

const struct gang_facts *gang_declared(const struct shim *shim,
                                       const struct application *application)
{
    const struct declaration *object = application_object(application);
    const struct pod *leader = application_leader(application);
    if (object && object->facts.gang.roles.count)
        return &object->facts.gang;
    if (leader && leader->facts.common->gang.roles.count &&
        !(leader->facts.common->gang.is_pod_group && shim->policy->leave_to_kueue))
        return &leader->facts.common->gang;
    const struct pod_group *group =
        store_find(&shim->store, KIND_POD_GROUP, application->namespace, application->name);
    return group && group->facts.roles.count ? &group->facts : NULL;
}

static void time_out(struct timer *timer, void *context)
{
    application_touch(context, CONTAINER_OF(timer, struct application, gang_timer));
}

/* YuniKorn's gangs give up if they have not started in time. */
static bool has_timed_out(struct shim *shim, struct application *application,
                          const struct gang_facts *gang, int64_t timeout_ms)
{
    const struct pod *leader = application_leader(application);
    timer_cancel(&shim->timers, &application->gang_timer);
    if (!gang || gang->style == GANG_STRICT || !leader || application->pinned)
        return application->gang_timed_out && leader;
    int64_t ends_ms = leader->facts.created_ms + timeout_ms;
    if (shim->now_ms < ends_ms)
        timer_set(&shim->timers, &application->gang_timer, ends_ms, time_out);
    return shim->now_ms >= ends_ms;
}

static void announce(struct shim *shim, struct application *application,
                     const struct gang_facts *gang, bool timed_out)
{
    const struct pod *leader = application_leader(application);
    if (timed_out && !application->gang_timed_out)
        outbox_event(shim, &leader->object, EVENT_WARNING, "GangTimedOut",
                     "The gang of application %s did not start in time, so %s", application->name,
                     gang->style == GANG_HARD ? "it has failed"
                                              : "its pods are scheduled one by one");
    if (leader && leader->facts.common->gang.problem && !application->gang_warned) {
        outbox_event(shim, &leader->object, EVENT_WARNING, "InvalidTaskGroups",
                     "The task groups are ignored, so the pods are no gang: %s",
                     leader->facts.common->gang.problem);
        application->gang_warned = true;
    }
}

static void count_succeeded(const struct application *application, role_specs_t *roles)
{
    struct counts by_role = {0};
    if (!application->pinned || !roles->count)
        return;
    LIST_EACH (pod, &application->bystanders, struct pod, bystander)
        counts_add(&by_role, pod_role(pod), pod->facts.phase == PHASE_SUCCEEDED);
    VEC_EACH (role, roles)
        role->succeeded = counts_get(&by_role, role->name);
    counts_clear(&by_role);
}

static void touch_application(struct shim *shim, void *application)
{
    application_touch(shim, application);
}

/* The core gets no gang that its namespace cannot have, and the pods then wait in the shim. */
static void give_to_core(struct shim *shim, struct application *application,
                         const struct gang_spec *spec)
{
    struct needs *needs[ROLES_MAX];
    struct wish wish = {application->namespace, needs, .call_back = touch_application,
                        .holder = application};
    VEC_EACH (role,
              application->members.count && application->app ? &spec->roles : &(role_specs_t){0}) {
        wish.amounts[GANG_MEMBERS] += role->least;
        if (role->needs)
            needs[wish.needs_count++] = role->needs;
    }
    /* Nothing is planned for it, and the core says why. */
    if (wish.amounts[GANG_MEMBERS] > GANG_SIZE_MAX)
        wish.amounts[GANG_MEMBERS] = 0;
    bool was_allowed = !grant_refusal(application->gang_grant);
    bool is_allowed = allowance_ask(shim, &application->gang_grant, &wish);
    if (is_allowed != was_allowed)
        application_touch_pods(shim, application);
    if (application->app)
        IN_CORE(shim, core_app_set_gang(shim->core, application->app,
                                        is_allowed && application->members.count ? spec : NULL));
}

/* Its minimum shrinks as it nears its completions, so no pod counts as present for having ended. */
static void apply_job(struct shim *shim, struct application *application, const struct job *job)
{
    if (atom_assign(&application->default_role, "") ||
        application->queued_since_ms != job->facts.created_ms)
        application_touch_pods(shim, application);
    application->queued_since_ms = job->facts.created_ms;
    application->is_gang = true;
    struct role_spec role = {application->default_role,
                             job_gang_size(job, (int64_t)application->counts[STANDING_SUCCEEDED])};
    give_to_core(shim, application,
                 &(struct gang_spec){
                     application->namespace, {&role, 1}, shim->policy->gang_patience_ms, true});
}

void gang_apply(struct shim *shim, struct application *application)
{
    const struct gang_facts *gang = gang_declared(shim, application);
    const struct job *job = gang ? NULL : job_of(shim, application);
    if (job) {
        apply_job(shim, application, job);
        return;
    }
    application->queued_since_ms = 0;
    int64_t timeout_ms =
        gang && gang->timeout_ms ? gang->timeout_ms : shim->policy->gang_patience_ms;
    bool timed_out = has_timed_out(shim, application, gang, timeout_ms);
    bool failed = timed_out && gang && gang->style == GANG_HARD;
    announce(shim, application, gang, timed_out);
    gang = timed_out ? NULL : gang;
    /* With one group and no annotations to say otherwise, every pod is in it. */
    atom_t role = gang && gang->style == GANG_STRICT && gang->roles.count == 1
                      ? gang->roles.items[0].name
                      : NULL;
    if (atom_assign(&application->default_role, role) || failed != application->gang_failed)
        application_touch_pods(shim, application);
    application->gang_timed_out = timed_out;
    application->gang_failed = failed;
    application->is_gang = gang != NULL;
    struct gang_spec spec = {.namespace = application->namespace, .patience_ms = timeout_ms};
    for (size_t i = 0; gang && i < gang->roles.count; i++)
        VEC_PUSH(&spec.roles, gang->roles.items[i]);
    count_succeeded(application, &spec.roles);
    give_to_core(shim, application, &spec);
    VEC_CLEAR(&spec.roles);
}
