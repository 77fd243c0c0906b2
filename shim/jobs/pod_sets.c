/* Reads a job's pod sets, and gives them to the core as a gang. */
#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/pod_group.h"
#include "shim/decode/topology.h"
#include "shim/devices/claim_user.h"
#include "shim/jobs/job.h"
#include "shim/jobs/time_limit.h"
#include "shim/jobs/workload.h"
#include "shim/pods/pod_updates.h"
#include "shim/store/namespace_limit.h"
#include "shim/store/template.h"
#include "shim/volumes/pod_volumes.h"

static struct job_set_rare *ensure_rare(struct job_set *set)
{
    if (!set->rare)
        set->rare = xcalloc(1, sizeof *set->rare);
    return set->rare;
}

/* Its facts must have been cleared. */
static void rare_free(struct shim *shim, struct job_set_rare *rare)
{
    if (!rare)
        return;
    atom_drop(rare->updates);
    template_volumes_free(shim, rare->volumes);
    claim_user_free(shim, &rare->claim_user);
    free(rare);
}

void job_clear_sets(struct shim *shim, struct job *job)
{
    VEC_EACH (set, &job->sets) {
        atom_drop(set->name);
        pod_clear(POD_FACTS_OF(set));
        rare_free(shim, set->rare);
    }
    VEC_CLEAR(&job->sets);
    atom_assign(&job->templates, NULL);
}

static void read_facts(struct shim *shim, const struct tree *template, struct faults *faults,
                       struct job_set *set)
{
    struct pod_facts pod = {0};
    store_read_facts(&shim->store, KIND_POD, template, faults, &pod);
    set->facts.labels = pod.labels;
    set->facts.common = pod.common;
    /* The rest of its claims matters only to the pods, and each that asks for a GPU has some. */
    if (!pod_claim_count(&pod)) {
        pod_claims_free(pod.claims);
        pod.claims = NULL;
    }
    if (pod.pvcs.items || pod.claims || pod.node || pod.gated) {
        struct job_set_rare *rare = ensure_rare(set);
        rare->pvcs = pod.pvcs;
        rare->claims = pod.claims;
        rare->node = pod.node;
        rare->gated = pod.gated;
    }
    pod.labels = NULL;
    pod.pvcs = (pod_pvcs_t){0};
    pod.claims = NULL;
    pod.common = NULL;
    pod.node = NULL;
    pod_clear(&pod);
}

/* Returns what is wrong with the template, or NULL. The caller frees it. */
static char *add_set(struct shim *shim, struct job *job, const struct job_pod_set *read)
{
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED_BUFFER struct buffer text = {0};
    json_write(read->pod, &text);
    struct job_set set = {atom_new(read->name),
                          hash_bytes(text.data, text.size),
                          .count = (int32_t)read->count,
                          .least = (int32_t)read->least,
                          .min_count = (int32_t)read->min_count,
                          .completions = (int32_t)MIN(read->completions, INT32_MAX)};
    if (read->comes_later)
        ensure_rare(&set)->comes_later = true;
    SCOPED_TREE struct tree *updates = workload_pod_updates(job, read->name);
    if (updates) {
        buffer_truncate(&text, 0);
        json_write(updates, &text);
        ensure_rare(&set)->updates = atom_new(text.data);
        pod_updates_merge(read->pod, updates);
    }
    const struct tree *missing = template_apply_defaults(shim, job->object.namespace, read->pod);
    /* The pods that it has are not affected, and their job must not be either. */
    if (missing)
        ensure_rare(&set)->lacks_class = true;
    if (missing && job->stage != JOB_ADMITTED)
        fault(&faults, missing, "there is no such class; create it, or correct the name");
    struct tree *metadata = tree_ensure(read->pod, "metadata", TREE_MAP);
    tree_set_text(metadata, "namespace", job->object.namespace);
    /* Its room must be reserved where its PodGroup will let its pods go. */
    const struct pod_group *group =
        store_find(&shim->store, KIND_NATIVE_POD_GROUP, job->object.namespace,
                   tree_text_at(read->pod, "spec.schedulingGroup.podGroupName"));
    if (group && group->facts.topology_key)
        tree_set_text(tree_ensure(metadata, "annotations", TREE_MAP),
                      KUEUE "podset-required-topology", group->facts.topology_key);
    read_facts(shim, read->pod, &faults, &set);
    VEC_PUSH(&job->sets, set);
    const char *error = text_or(faults_first_error(&faults), set.facts.common->excess);
    return error ? xasprintf("%s.%s", read->source, error) : NULL;
}

/* Trainer freezes a job's runtime, so the JobSet that it has made says more than today's runtime.
 */
static const struct job *find_source(const struct shim *shim, const struct job *job)
{
    const struct job *child =
        job->object.kind == KIND_TRAIN_JOB
            ? store_find(&shim->store, KIND_JOB_SET, job->object.namespace, job->object.name)
            : NULL;
    return child && child->facts.is_of_train_job && child->facts.source &&
                   text_equal(child->facts.owner->owner.uid, job->object.uid)
               ? child
               : job;
}

static struct tree *list_templates(const struct job_layout *layout)
{
    struct tree *list = tree_add_list(NULL, NULL);
    VEC_EACH (set, &layout->pod_sets)
        tree_add_copy(list, NULL, set->pod);
    return list;
}

/* Templates are the bulk of a job and are seldom needed, so a second copy is kept only if a runtime
 * or the setting `job_kinds` could change what the source gives. */
static atom_t keep_templates(const struct job *job, const struct job *from,
                             const struct job_layout *layout)
{
    if (from == job && !layout->uses_runtime && job->object.kind < KIND_CONFIGURED_JOB)
        return atom_hold(job->facts.source);
    SCOPED_TREE struct tree *list = list_templates(layout);
    SCOPED_BUFFER struct buffer text = {0};
    json_write(list, &text);
    return atom_new(text.data);
}

struct tree *job_templates(const struct job *job)
{
    struct tree *kept = job_source_parse(job, job->templates);
    if (!tree_is(kept, TREE_MAP))
        return kept;
    SCOPED(faults_clear) struct faults checked_before = {0};
    SCOPED(job_layout_clear) struct job_layout layout = {0};
    job_layout_read(job->object.kind, kept, NULL, &checked_before, &layout);
    tree_free(kept);
    return list_templates(&layout);
}

static char *read_sets(struct shim *shim, struct job *job)
{
    const struct job *from = find_source(shim, job);
    SCOPED_TREE struct tree *source = job_source_parse(from, from->facts.source);
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(job_layout_clear) struct job_layout layout = {0};
    struct job_lookup lookup = job_lookup_of(shim);
    if (!job_layout_read(from->object.kind, source, &lookup, &faults, &layout))
        return xstrdup(faults_first_error(&faults));
    char *error = NULL;
    job->templates = keep_templates(job, from, &layout);
    topology_foresee(&layout);
    VEC_RESERVE(&job->sets, layout.pod_sets.count);
    for (size_t i = 0; !error && i < layout.pod_sets.count; i++)
        error = add_set(shim, job, &layout.pod_sets.items[i]);
    /* In a gang of plain pods, the other half of a pod set group may be any other workload. */
    if (!error && !job_is_part_of_gang(job))
        topology_check_job(&layout, &faults);
    if (faults.errors)
        return xstrdup(faults_first_error(&faults));
    job->is_elastic = layout.is_elastic;
    if (job_progress(job)->full_count && job->sets.count == 1)
        job->sets.items[0].count = (int32_t)job_progress(job)->full_count;
    return error;
}

bool job_read_sets(struct shim *shim, struct job *job, bool always)
{
    bool is_edited = job->read_hash != job->facts.source_hash,
         is_running = job->stage == JOB_ADMITTED && job->sets.count;
    /* New defaults do not change the pods that a running job already has. */
    if (!job->facts.source ||
        !(always || is_edited || (job->defaults_version != shim->defaults_version && !is_running)))
        return false;
    /* The old sets are cleared last, so that the core finds its requirements unchanged. */
    struct job old = {
        .sets.items = job->sets.items, .sets.count = job->sets.count, .templates = job->templates};
    memset(&job->sets, 0, sizeof job->sets);
    job->templates = NULL;
    SCOPED_TEXT char *error = read_sets(shim, job);
    if (error)
        job_clear_sets(shim, job);
    /* A job that runs keeps its room, whatever has become of what it refers to. */
    if (error && is_running) {
        VEC_EACH (set, &old.sets)
            VEC_PUSH(&job->sets, *set);
        old.sets.count = 0;
        job->templates = atom_hold(old.templates);
    }
    job_clear_sets(shim, &old);
    if (job->progress || (error && !is_running))
        text_assign(&job_progress_ensure(job)->fault, is_running ? NULL : error);
    job->read_hash = job->facts.source_hash;
    /* What is overlooked now must be found once it waits again. */
    bool overlooks =
        (error && is_running) || VEC_ANY(set, &job->sets, job_set_rare(set)->lacks_class);
    job->defaults_version = shim->defaults_version - overlooks;
    return true;
}

int64_t job_set_left(const struct job *job, const struct job_set *set)
{
    /* The operator may not have deleted them yet, but it will make them all again. */
    bool starts_over =
        job->stage == JOB_WAITING && job_is_suspended(job) && !job->facts.keeps_successes;
    int64_t succeeded = starts_over ? 0 : job_succeeded_pods(job, set->name);
    return set->completions < 0 ? (succeeded ? 0 : set->count)
                                : MAX(set->completions - succeeded, 0);
}

int64_t job_set_least(const struct job *job, const struct job_set *set, int64_t *most)
{
    const struct job_assignment *given = job_assignment_of(job, set->name);
    int64_t left = job_set_left(job, set);
    int64_t least = set->min_count ? set->min_count : set->least;
    *most = set->min_count && job->stage == JOB_WAITING && job_is_suspended(job)
                ? MIN(set->count, left)
                : 0;
    /* What it grows by after its admission is admitted pod by pod. That also holds once an elastic
     * job is suspended, since its autoscaler may have asked for more than it can ever have. */
    if (job->stage > JOB_WAITING || (given && job->is_elastic))
        least = given ? MIN(given->count, set->least) : 0;
    return MIN(least, left);
}

struct requirements *job_set_requirements(const struct job_set *set)
{
    return claim_user_requirements(job_set_rare(set)->claim_user, POD_FACTS_OF(set));
}

void job_refresh_claims(struct shim *shim, struct job *job)
{
    VEC_EACH (set, &job->sets) {
        if (set->rare || pod_uses_devices(shim, POD_FACTS_OF(set)))
            template_claims_refresh(shim, &ensure_rare(set)->claim_user, &job->object,
                                    POD_FACTS_OF(set));
    }
}

static struct pod_set_spec spec_of(struct shim *shim, const struct job_gang *gang, struct job *job,
                                   struct job_set *set)
{
    if (set->rare && !set->rare->volumes)
        set->rare->volumes = template_volumes_new(&job->object, POD_FACTS_OF(set));
    struct pod *volumes = job_set_rare(set)->volumes;
    if (volumes)
        pod_volumes_refresh(shim, volumes);
    const struct job_assignment *given = job_assignment_of(job, set->name);
    struct pod_set_spec spec = {set->name,
                                set->least,
                                .requirements = job_set_requirements(set),
                                .labels = *set->facts.labels,
                                .storage = volumes ? volumes->storage : NULL,
                                .comes_later = job_set_rare(set)->comes_later,
                                .flavors = given ? &given->flavors : NULL,
                                .nodes = given ? &given->nodes : NULL};
    /* The minimum shrinks as pods succeed, so those need not count as present. */
    if (!gang->group)
        spec.least = job_set_least(job, set, &spec.most);
    spec.least = MAX(spec.least - job_gang_count_elsewhere(gang, set->name), 0);
    return spec;
}

void job_gang_give(struct shim *shim, struct job_gang *gang, struct job *job,
                   const struct job_spec *job_spec)
{
    struct application *application = gang->application;
    struct gang_spec spec = {application->namespace, .patience_ms = shim->policy->gang_patience_ms,
                             .indivisible = true, .separates_sets = true, .job = job_spec};
    for (size_t i = 0; job && (job_spec || job_gang_pods(gang)->members) && i < job->sets.count;
         i++)
        VEC_PUSH(&spec.pod_sets, spec_of(shim, gang, job, &job->sets.items[i]));
    if (job)
        spec.limit = job_time_limit(shim, job);
    gang_give_to_core(shim, application, job_gang_app(gang), &gang->limit_usage, &spec);
    VEC_CLEAR(&spec.pod_sets);
}
