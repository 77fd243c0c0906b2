#include "base/text.h"
#include "shim/pods/cleanup.h"
#include "shim/report/explanation.h"

enum { NOTES_LISTED_MAX = 25 };

/* The settings under `rebalance` in monoq.conf, and then the plugins that only a DeschedulerPolicy
 * has. Each gets a section. */
#define SETTINGS                                                                                   \
    WORDS("make_room", "return_to_preferred", "duplicates", "spread", "pack",                      \
          "RemovePodsHavingTooManyRestarts", "PodLifeTime", "RemoveFailedPods")
enum setting {
    MAKE_ROOM,
    RETURN_TO_PREFERRED,
    DUPLICATES,
    SPREAD,
    PACK,
    RESTARTS,
    LIFETIME,
    FAILED,
    SETTING_COUNT
};

static enum setting setting_of(enum move_kind kind)
{
    switch (kind) {
    case MOVE_MAKE_ROOM:
        return MAKE_ROOM;
    case MOVE_DUPLICATES:
        return DUPLICATES;
    case MOVE_SPREAD:
        return SPREAD;
    case MOVE_PACK:
        return PACK;
    case MOVE_RESTARTS:
        return RESTARTS;
    case MOVE_LIFETIME:
        return LIFETIME;
    case MOVE_FAILED:
        return FAILED;
    default:
        return RETURN_TO_PREFERRED;
    }
}

/* The moves that are under way, that are due, or that would be if they were on. */
enum standing { UNDER_WAY, DUE, IF_ON, STANDING_COUNT };

struct tally {
    size_t count;
    struct move_note first; /* Without its text. */
    bool kinds[MOVE_KINDS];
    struct counts waiters, sources;
};

struct rebalancing {
    struct explanation explanation;
    size_t moves[SETTING_COUNT], stays[SETTING_COUNT];
    bool is_on[SETTING_COUNT];
    struct tally tallies[STANDING_COUNT];
    size_t stayers[STAY_REASON_COUNT]; /* Pods that a move which is on wants, by why they stay. */
    size_t unhelped;                   /* Kinds of waiting pod for which no moves make room. */
    size_t removals;
};

static void add_move(struct rebalancing *all, const struct move_note *note)
{
    const struct object *pod = note->owner, *waiter = note->beneficiary;
    const char *title = SETTINGS[setting_of(note->kind)];
    const char *verb = note->under_way ? "is moving" : "would move";
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s from %s to %s", verb, text_or(note->node, "its node"),
                  note->destination);
    if (note->text)
        buffer_printf(&text, ", %s", note->text);
    if (waiter)
        buffer_printf(&text, " for %s", waiter->key);
    buffer_add(&text, note->is_on || note->under_way ? "." : ", if this were on.");
    if (pod)
        explanation_add_about(&all->explanation, title,
                              (struct link){"pod", pod->namespace, pod->name}, text.data);
    else
        explanation_add(&all->explanation, title, NODE_LINK(note->destination), "A pod %s",
                        text.data);
}

static void add_stay(struct rebalancing *all, const struct move_note *note)
{
    const struct object *pod = note->owner;
    const char *title = SETTINGS[setting_of(note->kind)];
    if (pod)
        explanation_add(&all->explanation, title, object_link(pod), "%s %s: %s.",
                        kinds[pod->kind].name, pod->key, note->text);
    else if (note->node)
        explanation_add(&all->explanation, title, NODE_LINK(note->node), "Node %s: %s.", note->node,
                        note->text);
    else
        explanation_add(&all->explanation, title, NO_LINK, "%s.", note->text);
}

static void tally_add(struct tally *tally, const struct move_note *note)
{
    if (!tally->count++)
        tally->first = *note;
    tally->kinds[note->kind] = true;
    if (note->beneficiary)
        counts_add(&tally->waiters, note->beneficiary, 1);
    if (note->kind == MOVE_PACK)
        counts_add(&tally->sources, note->node, 1);
}

static bool is_out_of_scope(enum stay_reason reason)
{
    return !reason || reason == STAY_NAMESPACE || reason == STAY_LABELS;
}

static void on_note(const struct move_note *note, void *context)
{
    struct rebalancing *all = context;
    enum setting setting = setting_of(note->kind);
    all->is_on[setting] |= note->is_on;
    if (note->destination)
        tally_add(&all->tallies[note->under_way ? UNDER_WAY : note->is_on ? DUE : IF_ON], note);
    else if (note->kind == MOVE_MAKE_ROOM)
        all->unhelped++;
    else if (note->is_on && !is_out_of_scope(note->reason))
        all->stayers[note->reason]++;
    size_t *count = note->destination ? &all->moves[setting] : &all->stays[setting];
    if (++*count <= NOTES_LISTED_MAX)
        (note->destination ? add_move : add_stay)(all, note);
}

static void add_ended_pods(struct rebalancing *all)
{
    SCOPED_VEC ended_pods_t found = {0};
    cleanup_find_ended(all->explanation.query->shim, &found);
    VEC_EACH (ended, &found) {
        enum setting setting = setting_of(ended->kind);
        SCOPED_TEXT char *text = ended->reason
                                     ? xasprintf("has ended, and would be removed, but it %s.",
                                                 core_describe_stay(ended->reason))
                                     : xstrdup("has ended, and is to be removed.");
        all->is_on[setting] = true;
        all->removals += !ended->reason;
        if (++*(ended->reason ? &all->stays[setting] : &all->moves[setting]) <= NOTES_LISTED_MAX)
            explanation_add_about(&all->explanation, SETTINGS[setting],
                                  object_link(&ended->pod->object), text);
    }
}

static void describe_gain(const struct tally *tally, enum move_kind kind, struct buffer *out)
{
    static const char *const gains[MOVE_KINDS] = {
        [MOVE_NODE_AFFINITY] = "honour node affinity",
        [MOVE_TAINT] = "honour taints",
        [MOVE_POD_AFFINITY] = "honour pod affinity",
        [MOVE_SKEW] = "even out a topology spread",
        [MOVE_PREFERENCE] = "return to preferred nodes",
        [MOVE_NEIGHBOURS] = "be near preferred neighbours",
        [MOVE_DUPLICATES] = "keep replicas apart",
        [MOVE_SPREAD] = "relieve overfull nodes",
        [MOVE_RESTARTS] = "start afresh after too many restarts",
        [MOVE_LIFETIME] = "start afresh at the end of a lifetime",
    };
    const struct object *waiter = tally->first.beneficiary;
    size_t waiters = tally->waiters.size, sources = tally->sources.size;
    if (kind == MOVE_PACK)
        buffer_printf(out, "empty %zu node%s", sources, plural(sources));
    else if (kind != MOVE_MAKE_ROOM)
        buffer_add(out, gains[kind]);
    else if (waiter && waiters == 1)
        buffer_printf(out, "make room for %s", waiter->key);
    else
        buffer_add(out, "make room for work that waits");
}

static void describe_moves(const struct tally *tally, enum standing standing, struct buffer *out)
{
    const struct object *pod = tally->first.owner;
    const char *verb = standing != UNDER_WAY ? "would move"
                       : tally->count == 1   ? "is moving"
                                             : "are moving";
    if (tally->count == 1 && pod && tally->first.node)
        buffer_printf(out, "pod %s %s from %s to %s", pod->key, verb, tally->first.node,
                      tally->first.destination);
    else
        buffer_printf(out, "%zu pod%s %s", tally->count, plural(tally->count), verb);
    const char *separator = " to ";
    for (enum move_kind kind = 0; kind < MOVE_FAILED; kind++) {
        if (!tally->kinds[kind])
            continue;
        buffer_add(out, separator);
        describe_gain(tally, kind, out);
        separator = " and to ";
    }
}

static void describe_standstill(const struct rebalancing *all, struct buffer *out)
{
    const struct move_policy *policy = &all->explanation.query->shim->policy->core.moves;
    const struct tally *off = &all->tallies[IF_ON];
    enum stay_reason commonest = STAY_NONE;
    bool any_on = false;
    for (enum stay_reason reason = 0; reason < STAY_REASON_COUNT; reason++)
        commonest = all->stayers[reason] > all->stayers[commonest] ? reason : commonest;
    for (enum move_kind kind = 0; kind < MOVE_KINDS; kind++)
        any_on |= policy->rules[kind].on;
    buffer_add(out, "nothing would move, since ");
    if (commonest) {
        size_t count = all->stayers[commonest];
        if (count == 1)
            buffer_add(out, "a pod that has cause to move");
        else
            buffer_printf(out, "each of %zu pods that have cause to move", count);
        buffer_printf(out, " %s", core_describe_stay(commonest));
    } else if (off->count) {
        buffer_printf(out, "rebalance.%s is off; with what is off turned on, ",
                      SETTINGS[setting_of(off->first.kind)]);
        describe_moves(off, IF_ON, out);
    } else if (all->unhelped) {
        buffer_add(out, "no moves would make room for the pods that wait");
    } else {
        buffer_add(out, any_on ? "no pod waits for room, and no pod has cause to move"
                               : "moves are off, and none would gain anything now");
    }
}

/* One sentence: what moves and what that gains, or why nothing does. */
static void summarise(struct rebalancing *all)
{
    SCOPED_BUFFER struct buffer text = {0};
    for (enum standing standing = UNDER_WAY; standing <= DUE; standing++) {
        if (!all->tallies[standing].count)
            continue;
        buffer_add(&text, text.size ? ", and " : "");
        describe_moves(&all->tallies[standing], standing, &text);
    }
    if (all->removals)
        buffer_printf(&text, "%s%zu ended pod%s would be removed", text.size ? ", and " : "",
                      all->removals, plural(all->removals));
    if (!text.size)
        describe_standstill(all, &text);
    explanation_summarise(&all->explanation, "%s.", text.data);
}

struct tree *explain_rebalance(const struct explain_query *query)
{
    struct rebalancing all = {
        explanation_begin(query, (struct link){"rebalance", NULL, ""}, SETTINGS)};
    core_explain_moves(query->shim->core, on_note, &all);
    add_ended_pods(&all);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        size_t more_moves = all.moves[i] - MIN(all.moves[i], NOTES_LISTED_MAX),
               more_stay = all.stays[i] - MIN(all.stays[i], NOTES_LISTED_MAX);
        if (more_moves || more_stay)
            explanation_add(&all.explanation, SETTINGS[i], NO_LINK,
                            "%zu more would move, and %zu more stay.", more_moves, more_stay);
        if (i <= PACK && !all.is_on[i] && (all.moves[i] || all.stays[i]))
            explanation_add(&all.explanation, SETTINGS[i], NO_LINK,
                            "This is off; rebalance.%s in monoq.conf turns it on.", SETTINGS[i]);
    }
    summarise(&all);
    for (enum standing standing = 0; standing < STANDING_COUNT; standing++) {
        counts_clear(&all.tallies[standing].waiters);
        counts_clear(&all.tallies[standing].sources);
    }
    return explanation_end(&all.explanation);
}
