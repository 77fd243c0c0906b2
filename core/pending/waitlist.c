/* Keeps blocked classes in their waitlists, in order. */
#include "core/pending/waitlist_entry.h"

static bool entry_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return pending_before(eclass_first(class_of(a)), eclass_first(class_of(b)));
}

static void summarize(struct ordered_link *link)
{
    struct needs *least = &entry_of(link)->least;
    *least = entry_of(link)->own;
    for (int side = 0; side < 2; side++) {
        if (!link->child[side])
            continue;
        const struct needs *below = &entry_of(link->child[side])->least;
        for (size_t i = 0; i < WAITLIST_COLUMNS; i++)
            least->amounts[i] = MIN(least->amounts[i], below->amounts[i]);
        least->span_ms = MIN(least->span_ms, below->span_ms);
    }
}

/* A limit that already counts gets shorter while the pod waits. */
static int64_t shortest_span_ms(const struct equivalence_class *eclass)
{
    const struct pod_info *pod = eclass->shortest;
    if (eclass_first(eclass)->footprint.app->gang || (pod && pod->footprint.limit.stops_at_ms))
        return 0;
    return pod ? pod->span->ms : NEVER;
}

/* Returns the number of columns. */
static size_t describe(const struct choice *choice, struct waitlist_key *key, struct needs *needs)
{
    const struct equivalence_class *eclass = choice->entry.eclass;
    const struct footprint *pod = &eclass_first(eclass)->footprint;
    struct account *account = choice->refusal.account;
    *key = (struct waitlist_key){eclass->chain,
                                 eclass->app,
                                 account,
                                 account ? NULL : choice->shape->cache,
                                 .priority = pod->priority,
                                 .is_critical = is_critical(pod)};
    *needs = (struct needs){.span_ms = shortest_span_ms(eclass)};
    if (account) {
        key->columns[0] = choice->refusal.resource;
        needs->amounts[0] = amount_narrow(resources_get(choice_charge(choice), key->columns[0]));
        return 1;
    }
    const resources_t *request = &choice->assignment->request;
    size_t count = MIN(request->count, WAITLIST_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        key->columns[i] = request->items[i].name;
        needs->amounts[i] = amount_narrow(request->items[i].amount);
    }
    return count;
}

static void waitlist_drop(struct waitlist *waitlist)
{
    if (!waitlist || !shared_drop(&waitlist->shared))
        return;
    list_remove(&waitlist->link);
    list_remove(&waitlist->due);
    for (size_t i = 0; i < waitlist->columns; i++)
        atom_drop(waitlist->key.columns[i]);
    free(waitlist);
}

static struct waitlist *waitlist_for(struct waitlists *all, const struct waitlist_key *key,
                                     size_t columns)
{
    struct waitlist *waitlist = SHARED_ENSURE(&all->by_key, *key, struct waitlist);
    if (waitlist->link.list)
        return waitlist;
    waitlist->key = *key;
    waitlist->columns = columns;
    for (size_t i = 0; i < columns; i++)
        atom_hold(key->columns[i]);
    list_append(key->account ? &key->account->waitlists : &all->for_nodes, &waitlist->link);
    return waitlist;
}

void waitlist_join(struct core *core, struct choice *choice)
{
    if (!choice->in_waitlist)
        choice->in_waitlist = xcalloc(1, sizeof *choice->in_waitlist);
    struct waitlist_entry *entry = choice->in_waitlist;
    struct waitlist_key key;
    size_t columns = describe(choice, &key, &entry->own);
    entry->choice = choice;
    if (!entry->waitlist || memcmp(&entry->waitlist->key, &key, sizeof key) != 0) {
        waitlist_drop(entry->waitlist);
        entry->waitlist = waitlist_for(&core->waitlists, &key, columns);
    }
    ordered_insert_summarized(&entry->waitlist->entries, &entry->link, entry_before, summarize);
}

void waitlist_leave(struct choice *choice)
{
    if (!is_waiting(choice))
        return;
    struct waitlist_entry *entry = choice->in_waitlist;
    struct waitlist *waitlist = entry->waitlist;
    if (waitlist->cursor == &entry->link)
        waitlist->cursor = ordered_next(&entry->link);
    ordered_remove_summarized(&waitlist->entries, &entry->link, summarize);
}

static void resume(struct core *core, const struct choice *choice)
{
    if (choice->in_waitlist && choice->in_waitlist->waitlist->cursor)
        list_append(&core->waitlists.due, &choice->in_waitlist->waitlist->due);
}

void waitlist_forget(struct core *core, struct choice *choice)
{
    if (!choice->in_waitlist)
        return;
    waitlist_leave(choice);
    resume(core, choice);
    waitlist_drop(choice->in_waitlist->waitlist);
    free(choice->in_waitlist);
    choice->in_waitlist = NULL;
}

bool waitlist_has(const struct equivalence_class *eclass)
{
    return VEC_ANY(choice, &eclass->choices, is_waiting(choice));
}

void waitlists_note_turn(struct core *core, const struct equivalence_class *eclass)
{
    VEC_EACH (choice, &eclass->choices)
        resume(core, choice);
}

void waitlists_clear(struct waitlists *waitlists)
{
    map_clear(&waitlists->by_key);
    resources_clear(&waitlists->most);
    VEC_CLEAR(&waitlists->openings.found);
}
