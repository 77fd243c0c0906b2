#include "base/text.h"
#include "shim/report/explanation.h"

enum { NOTES_LISTED_MAX = 25 };

/* The settings under `rebalance` in monoq.conf. Each gets a section. */
#define SETTINGS WORDS("make_room", "return_to_preferred", "duplicates", "spread", "pack")
enum setting { MAKE_ROOM, RETURN_TO_PREFERRED, DUPLICATES, SPREAD, PACK, SETTING_COUNT };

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
    default:
        return RETURN_TO_PREFERRED;
    }
}

struct rebalancing {
    struct explanation explanation;
    size_t moves[SETTING_COUNT], stays[SETTING_COUNT];
    bool is_on[SETTING_COUNT];
    size_t under_way, due, if_on;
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

static void on_note(const struct move_note *note, void *context)
{
    struct rebalancing *all = context;
    enum setting setting = setting_of(note->kind);
    all->is_on[setting] |= note->is_on;
    if (note->destination)
        ++*(note->under_way ? &all->under_way : note->is_on ? &all->due : &all->if_on);
    size_t *count = note->destination ? &all->moves[setting] : &all->stays[setting];
    if (++*count <= NOTES_LISTED_MAX)
        (note->destination ? add_move : add_stay)(all, note);
}

struct tree *explain_rebalance(const struct explain_query *query)
{
    struct rebalancing all = {
        explanation_begin(query, (struct link){"rebalance", NULL, ""}, SETTINGS)};
    core_explain_moves(query->shim->core, on_note, &all);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        size_t more_moves = all.moves[i] - MIN(all.moves[i], NOTES_LISTED_MAX),
               more_stay = all.stays[i] - MIN(all.stays[i], NOTES_LISTED_MAX);
        if (more_moves || more_stay)
            explanation_add(&all.explanation, SETTINGS[i], NO_LINK,
                            "%zu more would move, and %zu more stay.", more_moves, more_stay);
        if (!all.is_on[i] && (all.moves[i] || all.stays[i]))
            explanation_add(&all.explanation, SETTINGS[i], NO_LINK,
                            "This is off; rebalance.%s in monoq.conf turns it on.", SETTINGS[i]);
    }
    explanation_summarise(&all.explanation, "%zu move%s under way, %zu due, and %zu that are off",
                          all.under_way, plural(all.under_way), all.due, all.if_on);
    return explanation_end(&all.explanation);
}
