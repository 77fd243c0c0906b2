/* The limit in an ask's way, and who uses it. */
#include "base/text.h"
#include "core/explain/notes.h"
#include "core/pending/strict.h"

struct holder {
    const struct app *app;
    amount_t amount;
};

typedef VEC(struct holder) holders_t;

static int compare_holders(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    return a->amount != b->amount ? COMPARE(b->amount, a->amount)
                                  : strcmp(a->app->name, b->app->name);
}

static bool pays_into(const struct app *app, const struct account *account)
{
    VEC_EACH (each, &app->payer->accounts) {
        if (*each == account)
            return true;
    }
    return false;
}

/* An app whose room is only held is known by a pod that waits. */
static void *some_owner(const struct app *app)
{
    LIST_EACH (ask, &app->placed, struct ask, in_app) {
        if (!ask->is_hold)
            return ask->owner;
    }
    const struct ask *waiting = LIST_FIRST(&app->waiting, struct ask, member);
    return waiting ? waiting->owner : NULL;
}

static void remark_on_holders(const struct inquiry *inquiry, const struct refusal *refusal)
{
    atom_t resource = refusal->resource;
    holders_t holders = {0};
    LIST_EACH (app, &inquiry->core->apps, struct app, link) {
        amount_t amount = resource ? resources_get(&app->usage, resource) : app->running;
        if (amount > 0 && pays_into(app, refusal->account) && some_owner(app))
            VEC_PUSH(&holders, {app, amount});
    }
    VEC_SORT(&holders, compare_holders);
    for (size_t i = 0; i < MIN(holders.count, REMARKS_LISTED_MAX); i++) {
        const struct holder *holder = &holders.items[i];
        struct remark about = {TOPIC_QUOTA, .application_of = some_owner(holder->app)};
        if (resource)
            remark(inquiry, about, "holds %.*s %s of it.", resource_kind_size(resource), resource,
                   resource_format(resource, holder->amount).text);
        else
            remark(inquiry, about, "is one of those that run.");
    }
    if (holders.count > REMARKS_LISTED_MAX)
        SAY(inquiry, TOPIC_QUOTA, "%u more hold the rest.", holders.count - REMARKS_LISTED_MAX);
    VEC_CLEAR(&holders);
}

static void advise(const struct inquiry *inquiry, const struct refusal *refusal,
                   const resources_t *charge)
{
    const struct account *account = refusal->account;
    const char *path = account->queue->spec.path;
    const char *limit = account->kind == ACCOUNT_QUEUE  ? "the max"
                        : account->kind == ACCOUNT_USER ? "the user's limit"
                                                        : "the group's limit";
    struct remark about = {TOPIC_ADVICE, .queue = path};
    atom_t resource = refusal->resource;
    if (!resource) {
        remark(inquiry, about, "Let an application end, or raise %s of applications in %s.", limit,
               path);
        return;
    }
    amount_t need = resources_get(charge, resource),
             max = resources_get(&account->quota->max, resource);
    amount_t room = max - account_charged(account, resource),
             added =
                 account->kind == ACCOUNT_QUEUE
                     ? account_passed_up(inquiry->ask->app->queue, account->queue, resource, need)
                     : need;
    SCOPED_TEXT char *kind = resource_kind(resource);
    const char *flavor = resource_flavor(resource);
    SCOPED_TEXT char *what =
        xasprintf("%s of %s in %s%s%s%s", limit, kind, path, flavor ? ", flavor " : "",
                  text_or(flavor, ""), flavor ? "," : "");
    if (added <= room) {
        remark(inquiry, about, "Raise %s or let the pods ahead of it start.", what);
        return;
    }
    remark(inquiry, about, "Raise %s to %s%s.", what,
           resource_format(kind, max - room + added).text,
           account->queue->spec.traits.cohort ? "; it comes of nominal quotas and borrowing limits"
                                              : "");
    if (need <= max)
        SAY(inquiry, TOPIC_ADVICE, "Wait until %s %s is given back.", kind,
            resource_format(kind, added - room).text);
    if (room > 0 && !text_equal(kind, "pods"))
        SAY(inquiry, TOPIC_ADVICE, "Ask for at most %s %s.", kind,
            resource_format(kind, need - added + room).text);
}

static void remark_on_refusal(const struct inquiry *inquiry, const struct refusal *refusal,
                              const resources_t *charge)
{
    SCOPED_BUFFER struct buffer text = {0};
    describe_refusal(refusal, charge, party_is_gang(inquiry->ask->party) ? "gang" : "pod", &text);
    describe_headroom(refusal, charge, &text);
    remark(inquiry, (struct remark){TOPIC_QUOTA, .queue = refusal->account->queue->spec.path},
           "%s.", text.data);
    remark_on_holders(inquiry, refusal);
    advise(inquiry, refusal, charge);
}

/* With room now, it may still be behind pods that would take it once they have nodes. */
static bool is_behind(const struct inquiry *inquiry)
{
    const struct lane *lane = inquiry->ask->lane;
    return core_is_at_rest(inquiry->core) && lane->obstacle == OBSTACLE_NODES &&
           lane->first_refused && !line_ask_before(inquiry->ask, lane->first_refused);
}

static bool inquire_choice(const struct inquiry *inquiry, const struct choice *choice)
{
    const struct ask *ask = inquiry->ask;
    const struct lane *lane = ask->lane;
    struct refusal refusal = {0};
    if (!strict_admits(ask, choice_charge(choice), &refusal)) {
        remark_on_refusal(inquiry, &refusal, choice_charge(choice));
        return true;
    }
    if (is_behind(inquiry) && (!lane->refusal.resource || lane->choices.count == 1 ||
                               resources_find(choice_charge(choice), lane->refusal.resource))) {
        remark_on_refusal(inquiry, &lane->refusal, choice_charge(choice));
        return true;
    }
    SCOPED_BUFFER struct buffer flavors = {0};
    if (choice->shape->needs->flavors.count)
        variant_describe(choice->shape->needs, &flavors);
    SAY(inquiry, TOPIC_QUOTA, "No limit is in the way%s%s.", flavors.size ? " in " : "",
        buffer_text(&flavors));
    return false;
}

bool inquire_quota(const struct inquiry *inquiry)
{
    const struct lane *lane = inquiry->ask->lane;
    const struct party *party = inquiry->ask->party;
    if (lane->why_no_choice) {
        SAY(inquiry, TOPIC_QUOTA, "%s.", lane->why_no_choice);
        SAY(inquiry, TOPIC_ADVICE,
            "Use a queue whose flavors cover the pod's resources and nodes.");
        return false;
    }
    /* A party was judged whole, by its plan, and its holds are charged already. */
    bool refused = party && (lane->obstacle == OBSTACLE_QUOTA || is_behind(inquiry));
    if (refused)
        remark_on_refusal(inquiry, &lane->refusal, &party->request);
    else if (party && lane->obstacle == OBSTACLE_NODES)
        SAY(inquiry, TOPIC_QUOTA, "No limit is in the way.");
    for (size_t i = 0; !party && i < MIN(lane->choices.count, REMARKS_LISTED_MAX); i++)
        refused |= inquire_choice(inquiry, &lane->choices.items[i]);
    return refused;
}
