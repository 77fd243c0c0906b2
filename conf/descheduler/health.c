/* The plugins that pick pods by their age and status. */
#include "base/times.h"
#include "conf/descheduler/reader.h"

#define SECONDS_MAX INT64_C(10000000000)

static struct move_rule *add_rule(struct reader *reader, enum move_kind kind, const struct tree *at,
                                  const struct tree *params, const struct tree *args)
{
    struct move_rule *rule = evictor_add_rule(reader, kind, params);
    if (reader->health_filters == HEALTH_FILTERS_MAX)
        fault(reader->faults, at, "at most %d plugins may go by age or status; merge some profiles",
              HEALTH_FILTERS_MAX);
    rule->health.bit = UINT32_C(1) << reader->health_filters++ % HEALTH_FILTERS_MAX;
    rule->health.with_phase = kind != MOVE_FAILED;
    rule->health.with_init = field_bool(reader->faults, args, "includingInitContainers", false);
    return rule;
}

/* Any state is taken, since each release of the descheduler allows more. */
static void read_states(struct faults *faults, const struct tree *args, const char *key,
                        struct health_filter *filter)
{
    const char *const *common = WORDS("Running", "Pending", "Succeeded", "Failed", "Completed",
                                      "PodInitializing", "ContainerCreating", "CrashLoopBackOff",
                                      "ImagePullBackOff", "ErrImagePull", "OOMKilled", "Evicted");
    field_atoms(faults, args, key, &filter->states);
    TREE_EACH (item, tree_get(args, key)) {
        struct suggestion suggestion = {.word = text_or(tree_text(item), "")};
        for (const char *const *state = common; *state; state++)
            suggestion_offer(&suggestion, *state);
        if (suggestion.best && words_find(common, suggestion.word) < 0)
            fault_warn(faults, item, "is no state that monoq knows; did you mean %s?",
                       suggestion.best);
    }
}

static void read_exit_codes(struct faults *faults, const struct tree *args,
                            struct health_filter *filter)
{
    TREE_EACH (item, field_list(faults, args, "exitCodes")) {
        int64_t code = 0;
        if (!text_to_int(text_or(tree_text(item), ""), &code))
            fault(faults, item, "is not an exit code; write a whole number");
        SCOPED_TEXT char *text = xasprintf("%lld", (long long)code);
        atoms_add(&filter->exit_codes, text);
    }
}

static void read_conditions(struct faults *faults, const struct tree *args,
                            struct health_filter *filter)
{
    TREE_EACH (item, field_maps(faults, args, "conditions")) {
        const char *status = text_or(field_text(faults, item, "status"), NULL);
        /* YAML reads an unquoted True as a boolean, which a chart then writes in lower case. */
        if (tree_is(tree_get(item, "status"), TREE_BOOL))
            status = field_bool(faults, item, "status", false) ? "True" : "False";
        field_check_keys(faults, item,
                         WORDS("type", "status", "reason", "minTimeSinceLastTransitionSeconds"));
        struct condition_filter condition = {
            atom_new(text_or(field_text(faults, item, "type"), NULL)), atom_new(status),
            atom_new(text_or(field_text(faults, item, "reason"), NULL)),
            SECOND_MS *
                field_int(faults, item, "minTimeSinceLastTransitionSeconds", 0, SECONDS_MAX, -1)};
        if (!condition.type && !condition.status && !condition.reason && condition.least_ms < 0)
            fault(faults, item, "would match every pod; add a type, status or reason");
        VEC_PUSH(&filter->conditions, condition);
    }
}

void health_read_lifetime(struct reader *reader, const struct tree *at, const struct tree *params)
{
    struct faults *faults = reader->faults;
    const struct tree *args = own_args(faults, params, "podLifeTime"),
                      *owners = field_map(faults, args, "ownerKinds");
    struct move_rule *rule = add_rule(reader, MOVE_LIFETIME, at, params, args);
    struct health_filter *filter = &rule->health;
    /* A pod must be older than this, in whole seconds. */
    filter->least_age_ms =
        SECOND_MS * (1 + field_int(faults, args, "maxPodLifeTimeSeconds", 0, SECONDS_MAX, -1));
    filter->with_ephemeral = field_bool(faults, args, "includingEphemeralContainers", false);
    read_states(faults, args, "states", filter);
    read_states(faults, args, "podStatusPhases", filter);
    read_exit_codes(faults, args, filter);
    read_conditions(faults, args, filter);
    field_check_keys(faults, owners, WORDS("include", "exclude"));
    field_atoms(faults, owners, "include", &rule->only_owner_kinds);
    field_atoms(faults, owners, "exclude", &rule->spared_owner_kinds);
    if (!filter->least_age_ms && !filter->states.count && !filter->exit_codes.count &&
        !filter->conditions.count)
        fault(faults, args ? args : at,
              "PodLifeTime would replace every pod at once; add "
              "maxPodLifeTimeSeconds, states, conditions or exitCodes");
}

void health_read_restarts(struct reader *reader, const struct tree *at, const struct tree *params)
{
    struct faults *faults = reader->faults;
    const struct tree *args = own_args(faults, params, "podsHavingTooManyRestarts");
    struct health_filter *filter = &add_rule(reader, MOVE_RESTARTS, at, params, args)->health;
    filter->least_restarts =
        field_int(faults, args, "podRestartThreshold", 1, INT32_MAX, INT32_MAX);
    if (!tree_get(args, "podRestartThreshold"))
        fault(faults, args ? args : at, "has no podRestartThreshold; add one, such as 100");
    read_states(faults, args, "states", filter);
}

void health_read_failed(struct reader *reader, const struct tree *at, const struct tree *params)
{
    struct faults *faults = reader->faults;
    const struct tree *args = own_args(faults, params, "failedPods");
    struct move_rule *rule = add_rule(reader, MOVE_FAILED, at, params, args);
    rule->health.least_age_ms =
        SECOND_MS * field_int(faults, args, "minPodLifetimeSeconds", 0, SECONDS_MAX, 3600);
    field_atoms(faults, args, "reasons", &rule->health.states);
    read_exit_codes(faults, args, &rule->health);
    field_atoms(faults, args, "excludeOwnerKinds", &rule->spared_owner_kinds);
}
