#include "base/doc/json.h"
#include "base/text.h"
#include "shim/kinds/pod_defaults.h"
#include "tests/fuzz/fuzz.h"

static enum kind kind_of(const struct tree *object)
{
    return kind_find(tree_text_at(object, "apiVersion"), tree_text_at(object, "kind"));
}

static void list(void *documents, enum kind kind, const char *namespace UNUSED, lent_trees_t *found)
{
    VEC_EACH (each, (documents_t *)documents) {
        if (kind_of(*each) == kind)
            VEC_PUSH(found, *each);
    }
}

static const struct tree *find(void *documents, enum kind kind, const char *namespace UNUSED,
                               const char *name)
{
    VEC_EACH (each, (documents_t *)documents) {
        if (kind_of(*each) == kind && text_equal(tree_text_at(*each, "metadata.name"), name))
            return *each;
    }
    return NULL;
}

static void require_sound(const struct job_layout *layout, const struct job_lookup *lookup)
{
    int64_t pods = 0;
    VEC_EACH (set, &layout->pod_sets) {
        REQUIRE(set->least >= 0 && set->least <= set->count && set->min_count <= set->count);
        REQUIRE(*set->name && set->source && set->completions >= -1);
        for (const struct job_pod_set *other = layout->pod_sets.items; other < set; other++)
            REQUIRE(!text_equal(other->name, set->name));
        pods += set->count;
        pod_apply_defaults(lookup, "default", set->pod);
        REQUIRE(tree_first(tree_at(set->pod, "spec.containers")));
        SCOPED_BUFFER struct buffer json = {0};
        json_write(set->pod, &json);
        require_json(json.data);
    }
    REQUIRE(pods <= JOB_PODS_MAX && layout->pod_sets.count <= JOB_POD_SETS_MAX);
    REQUIRE(layout->groups >= 0 && layout->groups <= JOB_GROUPS_MAX);
}

/* The input is jobs and what they refer to. A job is never changed by being read, and it gives
 * either a fault or pod sets within the limits. */
void fuzz_jobs(const char *text, size_t size UNUSED)
{
    SCOPED(documents_clear) documents_t documents = {0};
    documents_read(text, &documents);
    struct job_lookup lookup = {find, &documents, list};
    VEC_EACH (job, &documents) {
        enum kind kind = kind_of(*job);
        if (!kind_is_job(kind))
            continue;
        uint64_t hash = tree_hash(*job);
        SCOPED(faults_clear) struct faults faults = {0};
        SCOPED(job_layout_clear) struct job_layout layout = {0};
        if (job_layout_read(kind, *job, &lookup, &faults, &layout))
            require_sound(&layout, &lookup);
        else
            REQUIRE(faults_first_error(&faults));
        struct job_state state = job_state_read(kind, *job);
        REQUIRE(state.control != JOB_SUSPENDS || job_suspend_path(kind));
        REQUIRE(tree_hash(*job) == hash);
    }
}
