/* Reads monoq.conf's flavors and topologies, and how a queue uses them. */
#include "base/k8s/field.h"
#include "base/k8s/field_match.h"
#include "base/text.h"
#include "conf/native/native.h"

static void read_node_label(struct faults *faults, const struct tree *at, const char *name,
                            const char *value, void *out)
{
    if (labels_lookup(out, name))
        fault(faults, at, "names %.64s twice; keep one", name);
    else
        labels_add(out, name, value);
}

static void read_flavor(struct faults *faults, const struct tree *group, struct policy *policy)
{
    SCOPED(flavor_clear) struct flavor flavor = {atom_new(field_required(faults, group, "name"))};
    field_check_keys(faults, group,
                     WORDS("name", "node_labels", "taints", "tolerations", "topology"));
    native_read_pairs(faults, tree_get(group, "node_labels"), read_node_label, &flavor.node_labels);
    field_taints(faults, group, "taints", &flavor.taints);
    field_tolerations(faults, group, &flavor.tolerations);
    field_atoms(faults, group, "topology", &flavor.levels);
    if (tree_get(group, "topology"))
        draft_check_levels(faults, tree_get(group, "topology"), &flavor.levels);
    if (strpbrk(flavor.name, "@=, "))
        fault(faults, tree_get(group, "name"), "has a space or one of @=, in it; remove that");
    if (map_get(&policy->flavor_tolerations, flavor.name))
        fault(faults, group, "has the name of an earlier flavor; rename one");
    else
        policy_add_flavor(policy, &flavor, tree_get(group, "tolerations"));
}

void native_read_flavors(struct faults *faults, const struct tree *document, struct policy *policy)
{
    TREE_EACH (group, field_maps(faults, document, "flavors"))
        read_flavor(faults, group, policy);
    TREE_EACH (group, field_maps(faults, document, "topologies")) {
        SCOPED(atoms_clear) atoms_t levels = {0};
        field_check_keys(faults, group, WORDS("levels"));
        field_atoms(faults, group, "levels", &levels);
        draft_check_levels(faults, group, &levels);
        policy_add_topology(policy, &levels);
    }
}

static void check_flavor(struct faults *faults, const struct tree *at, const struct policy *policy,
                         const char *name)
{
    if (!name || map_get(&policy->flavor_tolerations, name))
        return;
    struct suggestion suggestion = {.word = name};
    VEC_EACH (flavor, &policy->core.flavors)
        suggestion_offer(&suggestion, flavor->name);
    if (suggestion.best)
        fault(faults, at, "there is no flavor %.64s; did you mean %s?", name, suggestion.best);
    else
        fault(faults, at, "there is no flavor %.64s; add it to flavors", name);
}

static bool offers(const resource_groups_t *groups, const char *name)
{
    SCOPED_TEXT char *kind = resource_kind(name);
    VEC_EACH (group, groups) {
        bool has_kind = false, has_flavor = false;
        VEC_EACH (each, &group->resources)
            has_kind |= text_equal(*each, kind);
        VEC_EACH (each, &group->flavors)
            has_flavor |= text_equal(*each, resource_flavor(name));
        if (has_kind && has_flavor)
            return true;
    }
    return false;
}

static void check_amounts(struct faults *faults, const struct tree *group, const char *key,
                          const resources_t *amounts, const struct policy *policy,
                          const struct queue_spec *spec)
{
    VEC_EACH (entry, amounts) {
        size_t before = faults->errors;
        check_flavor(faults, tree_get(group, key), policy, resource_flavor(entry->name));
        if (faults->errors == before && resource_flavor(entry->name) &&
            !tree_first(tree_get(group, "queues")) && !offers(&spec->groups, entry->name))
            fault(faults, tree_get(group, key),
                  "no pod here is charged %.100s; list that resource and flavor in resource_groups",
                  entry->name);
    }
}

static void read_fungibility(struct faults *faults, const struct tree *queue,
                             struct fungibility *own)
{
    const struct tree *group = native_read_group(
        faults, queue, "fungibility", WORDS("avoid_borrowing", "evict_early", "prefer_eviction"));
    own->avoids_borrowing = field_bool(faults, group, "avoid_borrowing", own->avoids_borrowing);
    own->stops_at_eviction = field_bool(faults, group, "evict_early", own->stops_at_eviction);
    own->prefers_eviction = field_bool(faults, group, "prefer_eviction", own->prefers_eviction);
}

void native_read_queue_flavors(struct faults *faults, const struct tree *group,
                               const struct policy *policy, struct draft_queue *queue)
{
    static const struct queue_spec none;
    struct queue_spec *spec = &queue->spec;
    const struct queue_spec *above = queue->parent ? &queue->parent->spec : &none;
    if (!tree_get(group, "resource_groups"))
        resource_groups_copy(&spec->groups, &above->groups);
    TREE_EACH (at, field_maps(faults, group, "resource_groups")) {
        struct resource_group added = {0};
        field_check_keys(faults, at, WORDS("resources", "flavors"));
        field_atoms(faults, at, "resources", &added.resources);
        field_atoms(faults, at, "flavors", &added.flavors);
        VEC_EACH (name, &added.flavors)
            check_flavor(faults, tree_get(at, "flavors"), policy, *name);
        VEC_PUSH(&spec->groups, added);
        draft_check_last_group(faults, at, &spec->groups);
    }
    spec->covered_only = field_bool(faults, group, "covered_only", above->covered_only);
    spec->traits.fungibility = above->traits.fungibility;
    read_fungibility(faults, group, &spec->traits.fungibility);
    spec->traits.cohort = field_bool(faults, group, "cohort", false) || above->traits.cohort;
    if (spec->traits.cohort && !queue->parent)
        fault(faults, tree_get(group, "cohort"), "root cannot be a cohort; make one below it");
    check_amounts(faults, group, "guaranteed", &spec->quota.guaranteed, policy, spec);
    check_amounts(faults, group, "max", &spec->quota.max, policy, spec);
    check_amounts(faults, group, "kept", &spec->quota.kept, policy, spec);
}
