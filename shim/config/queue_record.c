#include "shim/config/queue_record.h"

#include "base/k8s/field.h"
#include "base/text.h"

/* A field that is a flag, an enum or an integer. Its size tells which C type holds it. */
struct number {
    const char *key;
    size_t offset, size;
    int64_t least, most;
};

#define NUMBER(type, member, least, most)                                                          \
    {                                                                                              \
#member, offsetof(type, member), sizeof(((type *)0)->member), least, most                  \
    }
#define TRAIT(member, most) NUMBER(struct queue_traits, member, 0, most)
#define PRIORITY(member) NUMBER(struct queue_traits, member, INT32_MIN, INT32_MAX)
#define DURATION(member) NUMBER(struct queue_traits, member, -1, INT64_MAX)
#define FLAG(member) NUMBER(struct queue_spec, member, 0, 1)

static const struct number trait_numbers[] = {
    TRAIT(order, ORDER_FAIR),
    TRAIT(priority_last, 1),
    TRAIT(priority_fence, 1),
    PRIORITY(priority_offset),
    TRAIT(preemption.reclaim, RECLAIM_ANY),
    TRAIT(preemption.reach, REACH_ANY_QUEUE),
    TRAIT(preemption.fence, 1),
    TRAIT(preemption.exempt, 1),
    DURATION(preemption.delay_ms),
    DURATION(preemption.trim_delay_ms),
    TRAIT(preemption.any_guarantee_counts, 1),
    TRAIT(preemption.newer_equal, 1),
    TRAIT(preemption.while_borrowing, 1),
    PRIORITY(preemption.borrow_threshold),
    TRAIT(fungibility.avoids_borrowing, 1),
    TRAIT(fungibility.stops_at_eviction, 1),
    TRAIT(fungibility.prefers_eviction, 1),
    TRAIT(strict, 1),
    TRAIT(cohort, 1),
    TRAIT(by_local_queue, 1),
    TRAIT(stop, STOP_DRAIN),
    DURATION(prefer_wait_ms),
    DURATION(times.default_ms),
    DURATION(times.max_ms),
    DURATION(times.min_run_ms),
    {NULL},
};

static const struct number spec_numbers[] = {
    FLAG(is_parent), FLAG(covered_only), FLAG(reserved), FLAG(has_template), {NULL},
};

static const struct number quota_numbers[] = {
    NUMBER(struct quota, max_applications, 0, INT64_MAX),
    {NULL},
};

static void write_numbers(const struct number *number, const void *holder, struct tree *map)
{
    for (; number->key; number++) {
        const void *at = (const char *)holder + number->offset;
        int64_t value = number->size == sizeof(bool)      ? *(const bool *)at
                        : number->size == sizeof(int32_t) ? *(const int32_t *)at
                                                          : *(const int64_t *)at;
        if (value)
            tree_add_int(map, number->key, value);
    }
}

static void read_numbers(struct faults *faults, const struct tree *map, const struct number *number,
                         void *holder)
{
    for (; number->key; number++) {
        void *at = (char *)holder + number->offset;
        int64_t value = field_int(faults, map, number->key, number->least, number->most, 0);
        if (number->size == sizeof(bool))
            *(bool *)at = value;
        else if (number->size == sizeof(int32_t))
            *(int32_t *)at = (int32_t)value;
        else
            *(int64_t *)at = value;
    }
}

static void write_amounts(const resources_t *amounts, struct tree *map, const char *key)
{
    struct tree *entries = amounts->count ? tree_add_map(map, key) : NULL;
    VEC_EACH (each, amounts)
        tree_add_text(entries, each->name, resource_format(each->name, each->amount).text);
}

/* This does not use field_resources, since with flavors there can be more entries than that
 * allows. */
static void read_amounts(struct faults *faults, const struct tree *map, const char *key,
                         resources_t *amounts)
{
    TREE_EACH (entry, field_map(faults, map, key))
        resources_set(amounts, entry->key, value_quantity(faults, entry));
}

static void write_quota(const struct quota *quota, struct tree *map)
{
    write_amounts(&quota->guaranteed, map, "guaranteed");
    write_amounts(&quota->max, map, "max");
    write_numbers(quota_numbers, quota, map);
}

static void read_quota(struct faults *faults, const struct tree *map, struct quota *quota)
{
    read_amounts(faults, map, "guaranteed", &quota->guaranteed);
    read_amounts(faults, map, "max", &quota->max);
    read_numbers(faults, map, quota_numbers, quota);
}

static void write_traits(const struct queue_traits *traits, struct tree *map)
{
    SCOPED_TEXT char *weight = xasprintf("%.17g", traits->weight);
    tree_add_text(map, "weight", weight);
    write_numbers(trait_numbers, traits, map);
}

static void read_traits(struct faults *faults, const struct tree *map, struct queue_traits *traits)
{
    traits->weight = strtod(field_required(faults, map, "weight"), NULL);
    if (!(traits->weight > 0))
        fault(faults, map, "its weight is not above 0");
    read_numbers(faults, map, trait_numbers, traits);
}

static void write_names(const atoms_t *names, struct tree *map, const char *key)
{
    struct tree *list = tree_add_list(map, key);
    VEC_EACH (name, names)
        tree_add_text(list, NULL, *name);
}

void queue_record_write(const struct queue_spec *spec, struct tree *map)
{
    tree_add_text(map, "path", spec->path);
    write_numbers(spec_numbers, spec, map);
    write_quota(&spec->quota, map);
    write_traits(&spec->traits, map);
    if (spec->has_template) {
        struct tree *template = tree_add_map(map, "template");
        write_quota(&spec->template_quota, template);
        write_traits(&spec->template_traits, template);
    }
    VEC_EACH (limit, &spec->limits) {
        struct tree *entry = tree_add_map(tree_ensure(map, "limits", TREE_LIST), NULL);
        write_names(&limit->users, entry, "users");
        write_names(&limit->groups, entry, "groups");
        write_quota(&limit->quota, entry);
    }
    VEC_EACH (group, &spec->groups) {
        struct tree *entry = tree_add_map(tree_ensure(map, "resource_groups", TREE_LIST), NULL);
        write_names(&group->resources, entry, "resources");
        write_names(&group->flavors, entry, "flavors");
    }
}

void queue_record_read(struct faults *faults, const struct tree *map, struct queue_spec *spec)
{
    spec->path = xstrdup(field_required(faults, map, "path"));
    if (!text_starts(spec->path, ROOT_QUEUE "."))
        fault(faults, map, "its path is not below root");
    read_numbers(faults, map, spec_numbers, spec);
    read_quota(faults, map, &spec->quota);
    read_traits(faults, map, &spec->traits);
    if (spec->has_template) {
        const struct tree *template = tree_get_or(map, "template");
        read_quota(faults, template, &spec->template_quota);
        read_traits(faults, template, &spec->template_traits);
    }
    TREE_EACH (entry, field_maps(faults, map, "limits")) {
        struct limit limit = {0};
        field_atoms(faults, entry, "users", &limit.users);
        field_atoms(faults, entry, "groups", &limit.groups);
        read_quota(faults, entry, &limit.quota);
        VEC_PUSH(&spec->limits, limit);
    }
    TREE_EACH (entry, field_maps(faults, map, "resource_groups")) {
        struct resource_group group = {0};
        field_atoms(faults, entry, "resources", &group.resources);
        field_atoms(faults, entry, "flavors", &group.flavors);
        if (!group.flavors.count)
            fault(faults, entry, "has no flavors");
        VEC_PUSH(&spec->groups, group);
    }
}
