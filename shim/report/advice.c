#include "shim/report/advice.h"

#include "base/text.h"

/* About a second. Only a forked copy spends it, and only for the one pod or job that is asked. */
enum { ADVICE_BUDGET = 25 * PASS_BUDGET };

void explanation_add_first_step(struct explanation *explanation, const char *step)
{
    explanation_add(explanation, ADVICE_TITLE, NO_LINK,
                    "%s Only then can monoq tell whether quota and nodes have room for it.", step);
}

static struct tree *lines_of(const struct explanation *explanation, const char *title)
{
    return tree_get(tree_find(tree_get(explanation->tree, "sections"), "title", title), "lines");
}

static bool resubmits(const struct advice *advice)
{
    bool any = false;
    for (size_t i = 0; i < advice->count; i++)
        any |= change_resubmits(advice->changes[i].kind);
    return any;
}

static void describe_effects(const struct advice *advice, struct buffer *out)
{
    if (advice->ahead && advice->changes[0].kind != CHANGE_AWAIT_TURN)
        buffer_printf(out, " This allows for %zu ahead of it in line, which would start first.",
                      advice->ahead);
    if (advice->victims)
        buffer_printf(out, " It would preempt %zu pod%s.", advice->victims,
                      plural(advice->victims));
    if (advice->moves)
        buffer_printf(out, " To make room, %zu pod%s would move.", advice->moves,
                      plural(advice->moves));
    if (advice->needs_checks)
        buffer_add(out, " It would get its quota, and must then pass its admission checks.");
}

static void add_advice(const struct advice *advice, void *context)
{
    struct advised *advised = context;
    SCOPED_BUFFER struct buffer text = {0};
    SCOPED_TREE struct tree *changes = tree_add_list(NULL, NULL);
    advised->advice = advice;
    advised->link = NO_LINK;
    if (advice->count > 1)
        buffer_printf(&text, "Do %s of these: ", advice->count == 2 ? "both" : "all");
    for (size_t i = 0; i < advice->count; i++) {
        buffer_add(&text, !i ? "" : i + 1 < advice->count ? "; " : "; and ");
        change_describe(advised, &advice->changes[i], &text, tree_add_map(changes, NULL));
    }
    buffer_add(&text, ".");
    describe_effects(advice, &text);
    explanation_add(advised->explanation, ADVICE_TITLE, advised->link, "%s", text.data);
    struct tree *line = lines_of(advised->explanation, ADVICE_TITLE)->last;
    if (tree_get(line, "changes"))
        return;
    tree_add_copy(line, "changes", changes);
    tree_add_bool(line, "resubmits", resubmits(advice));
}

/* The core's own hints are kept back, since they are only worth having if nothing was checked. */
struct hinting {
    struct explanation *explanation;
    atoms_t hints;
};

/* A job and its waiting pod are both explained, and have the same quota held. */
static bool is_repeated(const struct explanation *explanation, const struct note *note)
{
    return note->topic == TOPIC_QUOTA &&
           tree_find(lines_of(explanation, wait_titles[TOPIC_QUOTA]), "text", note->text);
}

static void take_note(const struct note *note, void *context)
{
    struct hinting *hinting = context;
    if (note->topic == TOPIC_ADVICE)
        atoms_add(&hinting->hints, note->text);
    else if (!is_repeated(hinting->explanation, note))
        explanation_add_note(note, hinting->explanation);
}

size_t explanation_add_wait(struct explanation *explanation, struct pod_info *info,
                            int64_t any_node_ms)
{
    static const char *const verdicts[] = {
        [ADVICE_STARTS] = "Nothing has to change. It will start when its turn comes.",
        [ADVICE_NONE_KNOWN] = "None of the changes that monoq tried would start it, alone or "
                              "together. The sections below say what is in its way.",
        [ADVICE_TOO_COSTLY] = "Too much is ahead of it for monoq to try out changes in time. The "
                              "sections below say what is in its way.",
    };
    struct core *core = explanation->query->shim->core;
    int64_t now_ms = explanation->query->now_ms;
    struct hinting hinting = {explanation};
    size_t place = core_explain_pod(core, info, now_ms, take_note, &hinting);
    struct advised advised = {explanation, any_node_ms};
    enum advice_outcome outcome =
        core_advise(core, info, now_ms, ADVICE_BUDGET, add_advice, &advised);
    if (verdicts[outcome])
        explanation_add(explanation, ADVICE_TITLE, NO_LINK, "%s", verdicts[outcome]);
    for (size_t i = 0; outcome != ADVICE_GIVEN && i < hinting.hints.count; i++)
        explanation_add(explanation, ADVICE_TITLE, NO_LINK, "%s", hinting.hints.items[i]);
    atoms_clear(&hinting.hints);
    return place;
}
