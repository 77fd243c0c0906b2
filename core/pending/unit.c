#include "core/pending/unit.h"

#include "core/cycle/demand.h"
#include "core/pending/plan_backoff.h"
#include "core/pending/service.h"
#include "core/pending/state.h"

struct party *party_for_ask(struct core *core, struct ask *ask)
{
    if (ask->party)
        return ask->party;
    struct party *party = xmalloc(sizeof *party);
    *party = (struct party){.app = ask->app, .leader = ask};
    VEC_PUSH(&party->members, ask);
    list_append(&core->parties, &party->link);
    ask->party = party;
    ask_refile(core, ask);
    return party;
}

static struct party *party_for_absent(struct core *core, const struct party *draft,
                                      struct ask *like, struct node *node)
{
    struct party *party = xmalloc(sizeof *party);
    *party = *draft;
    party->app = like->app;
    list_append(&core->parties, &party->link);
    party_hold(core, party, like, node, true);
    return party;
}

struct party *party_for_move(struct core *core, struct ask *like, struct node *node)
{
    struct party draft = {
        .holding = HOLDING_VACATED, .deadline_ms = INT64_MAX, .is_confined = true};
    return party_for_absent(core, &draft, like, node);
}

struct party *party_for_vacancy(struct core *core, struct vacancy *vacancy, struct ask *like,
                                struct node *node)
{
    struct party draft = {.holding = HOLDING_VACANCY, .vacancy = vacancy};
    return party_for_absent(core, &draft, like, node);
}

void party_adopt(struct core *core, struct party *party, struct ask *ask, int64_t deadline_ms)
{
    party->leader = ask;
    party->deadline_ms = deadline_ms;
    VEC_PUSH(&party->members, ask);
    ask->party = party;
    ask->twin = party->holds.items[0];
    ask->twin->twin = ask;
    ask_refile(core, ask);
}

void party_hold(struct core *core, struct party *party, struct ask *like, struct node *node,
                bool is_seat)
{
    struct ask *hold = ask_new_like(core, like);
    hold->party = party;
    hold->is_unpaid = party->is_confined;
    if (!is_seat) {
        hold->twin = like;
        like->twin = hold;
    }
    VEC_PUSH(&party->holds, hold);
    ask_occupy(core, hold, node);
}

void party_drop_hold(struct core *core, struct ask *hold)
{
    struct party *party = hold->party;
    /* From the end, where it is when all are dropped. */
    struct ask **slot = party->holds.items + party->holds.count - 1;
    while (*slot != hold)
        slot--;
    VEC_ERASE(&party->holds, slot);
    if (!party->holds.count)
        party->holding = HOLDING_NOTHING;
    if (hold->twin)
        hold->twin->twin = NULL;
    ask_vacate(core, hold);
    ask_delete(core, hold);
}

void party_drop_holds(struct core *core, struct party *party)
{
    moves_note_release(core, party);
    while (party->holds.count)
        party_drop_hold(core, party->holds.items[party->holds.count - 1]);
}

void party_free(struct core *core, struct party *party)
{
    party_drop_holds(core, party);
    if (party->vacancy)
        party->vacancy->party = NULL;
    VEC_EACH (role, &party->roles) {
        atom_drop(role->name);
        VEC_CLEAR(&role->losses);
        if (role->model)
            ask_delete(core, role->model);
    }
    list_remove(&party->link);
    list_remove(&party->stale);
    list_remove(&party->urgent);
    VEC_CLEAR(&party->roles);
    VEC_CLEAR(&party->members);
    VEC_CLEAR(&party->holds);
    resources_clear(&party->request);
    atom_drop(party->diagnosis.text);
    demand_forget(party);
    effort_drop(party->effort);
    free(party);
}

void party_disband(struct core *core, struct party *party)
{
    struct app *app = party->app;
    party->overtaken_ms = 0;
    if (party_is_gang(party)) {
        party_drop_holds(core, party);
    } else {
        struct ask *ask = party->leader;
        if (ask) {
            ask->party = NULL;
            ask->overtaken_ms = 0;
            ask_refile(core, ask);
        }
        party_free(core, party);
    }
    /* Its holds alone had made it count as running. */
    if (!app->has_run && !app->placed.count)
        app_stop(core, app);
}

int64_t *party_overtaken_ms(struct ask *ask)
{
    return party_is_gang(ask->party) ? &ask->party->overtaken_ms : &ask->overtaken_ms;
}

void party_forget(struct core *core, struct ask *ask)
{
    struct party *party = ask->party;
    if (!party)
        return;
    ask->party = NULL;
    if (!party_is_gang(party)) {
        party_free(core, party);
        return;
    }
    if (ask->twin)
        party_drop_hold(core, ask->twin);
    /* The review that follows every such change gathers them again. */
    party->leader = NULL;
    party->members.count = 0;
}

int32_t party_priority(const struct party *party)
{
    const struct ask *ask =
        party->leader ? party->leader : LIST_FIRST(&party->app->placed, struct ask, in_app);
    return ask ? ask->priority : 0;
}

const struct ask *party_blocked_member(const struct party *party)
{
    VEC_EACH (member, &party->members) {
        if ((*member)->conduct.blocked)
            return *member;
    }
    return NULL;
}
