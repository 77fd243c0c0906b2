/* The descheduler's default evictor, which says which pods a profile's plugins may touch. */
#include "base/k8s/field_match.h"
#include "conf/descheduler/reader.h"

static void read_priority(struct faults *faults, const struct tree *map, const char *value_key,
                          const char *name_key, struct move_rule *rule)
{
    const char *class = text_or(field_text(faults, map, name_key), NULL);
    if (class && tree_get(map, value_key))
        fault(faults, map, "has both %s and %s; keep one", value_key, name_key);
    if (class || tree_get(map, value_key))
        atom_assign(&rule->priority_class, class);
    rule->has_priority_limit |= class || tree_get(map, value_key);
    rule->priority_limit =
        (int32_t)field_int(faults, map, value_key, INT32_MIN, INT32_MAX, rule->priority_limit);
}

void evictor_read_protections(struct reader *reader, const struct tree *args)
{
    struct faults *faults = reader->faults;
    struct move_rule *rule = &reader->evictor;
    const struct tree *protections = field_map(faults, args, "podProtections");
    const struct tree *disabled = field_list(faults, protections, "defaultDisabled"),
                      *extra = field_list(faults, protections, "extraEnabled");
    const char *never = "monoq never moves DaemonSet or system-critical pods";
    rule->takes_local_storage = field_bool(faults, args, "evictLocalStoragePods", false) ||
                                lists(disabled, "PodsWithLocalStorage");
    rule->takes_failed_bare_pods =
        field_bool(faults, args, "evictFailedBarePods", false) || lists(disabled, "FailedBarePods");
    rule->spares_pvcs =
        field_bool(faults, args, "ignorePvcPods", false) || lists(extra, "PodsWithPVC");
    rule->spares_unbudgeted =
        field_bool(faults, args, "ignorePodsWithoutPDB", false) || lists(extra, "PodsWithoutPDB");
    rule->spares_claims = lists(extra, "PodsWithResourceClaims");
    field_warn_if_set(faults, args, "evictDaemonSetPods", never);
    field_warn_if_set(faults, args, "evictSystemCriticalPods", never);
    TREE_EACH (item, disabled) {
        if (words_find(WORDS("PodsWithLocalStorage", "FailedBarePods"), tree_text(item)) < 0)
            fault_warn(faults, item, "has no effect: %s", never);
    }
    TREE_EACH (item, extra) {
        const char *const *known = WORDS("PodsWithPVC", "PodsWithoutPDB", "PodsWithResourceClaims");
        SCOPED_TEXT char *advice = words_advice(known, text_or(tree_text(item), ""));
        if (words_find(known, tree_text(item)) < 0)
            fault_warn(faults, item, "is unknown, so it protects nothing; %s", advice);
    }
}

static void add_selector(struct faults *faults, const struct tree *map, const char *key,
                         struct selector *selector)
{
    if (tree_get(map, key))
        field_selector(faults, map, key, selector);
}

void evictor_read(struct reader *reader, const struct tree *args)
{
    struct faults *faults = reader->faults;
    struct move_rule *rule = &reader->evictor;
    field_check_keys(faults, args,
                     WORDS("evictLocalStoragePods", "evictDaemonSetPods", "evictSystemCriticalPods",
                           "evictFailedBarePods", "ignorePvcPods", "ignorePodsWithoutPDB",
                           "podProtections", "labelSelector", "namespaceLabelSelector",
                           "priorityThreshold", "nodeFit", "nodeSelector", "minReplicas",
                           "minPodAge", "noEvictionPolicy"));
    /* A move always needs a node that fits, and always spares pods that prefer no eviction. */
    field_ignore(args, WORDS("nodeFit", "noEvictionPolicy"));
    move_rule_clear(rule);
    evictor_read_protections(reader, args);
    add_selector(faults, args, "labelSelector", &rule->labels);
    add_selector(faults, args, "namespaceLabelSelector", &rule->namespace_labels);
    read_priority(faults, field_map(faults, args, "priorityThreshold"), "value", "name", rule);
    rule->least_replicas = field_int(faults, args, "minReplicas", 0, INT32_MAX, 0);
    rule->least_age_ms = field_duration(faults, args, "minPodAge", 0);
    field_selector_text(faults, args, "nodeSelector", &rule->nodes);
}

/* The policy's first rule of a kind takes the place of monoq.conf's. */
static struct move_rule *next_rule(struct reader *reader, enum move_kind kind)
{
    struct move_rule *latest = reader->latest[kind];
    if (latest)
        latest->next = xcalloc(1, sizeof *latest);
    else
        move_rule_clear(&reader->moves->rules[kind]);
    return reader->latest[kind] = latest ? latest->next : &reader->moves->rules[kind];
}

struct move_rule *evictor_add_rule(struct reader *reader, enum move_kind kind,
                                   const struct tree *params)
{
    struct faults *faults = reader->faults;
    const struct move_rule *evictor = &reader->evictor;
    struct move_rule *rule = next_rule(reader, kind);
    *rule = (struct move_rule){
        .on = true,
        .takes_local_storage = evictor->takes_local_storage,
        .takes_failed_bare_pods = evictor->takes_failed_bare_pods,
        .spares_pvcs = evictor->spares_pvcs,
        .spares_unbudgeted = evictor->spares_unbudgeted,
        .spares_claims = evictor->spares_claims,
        .has_priority_limit = evictor->has_priority_limit,
        .priority_limit = evictor->priority_limit,
        .priority_class = atom_hold(evictor->priority_class),
        .least_replicas = MAX(evictor->least_replicas, reader->least_replicas),
        .least_age_ms = evictor->least_age_ms ? evictor->least_age_ms : reader->least_age_ms[kind]};
    atoms_copy(&rule->spared_namespaces, &reader->spared_namespaces);
    selector_extend(&rule->labels, &evictor->labels);
    selector_extend(&rule->namespace_labels, &evictor->namespace_labels);
    selector_extend(&rule->nodes, &evictor->nodes);
    for (const char *const *key = WORDS("namespaces", "evictableNamespaces"); *key; key++) {
        const struct tree *namespaces = field_map(faults, params, *key);
        field_check_keys(faults, namespaces, WORDS("include", "exclude"));
        field_atoms(faults, namespaces, "include", &rule->only_namespaces);
        field_atoms(faults, namespaces, "exclude", &rule->spared_namespaces);
    }
    add_selector(faults, params, "labelSelector", &rule->labels);
    read_priority(faults, params, "thresholdPriority", "thresholdPriorityClassName", rule);
    field_ignore(params, WORDS("nodeFit"));
    return rule;
}
