#include "core/quota/account.h"

#include "base/text.h"
#include "core/quota/queue.h"

static const struct limit *find_limit(const struct queue *queue, enum account_kind kind,
                                      const char *name)
{
    VEC_EACH (limit, &queue->spec.limits) {
        VEC_EACH (listed, kind == ACCOUNT_USER ? &limit->users : &limit->groups) {
            if (text_equal(*listed, name))
                return limit;
        }
    }
    return NULL;
}

const struct limit *account_limit_of(const struct queue *queue, enum account_kind kind,
                                     const char *name)
{
    const struct limit *limit = find_limit(queue, kind, name);
    return limit || kind != ACCOUNT_USER ? limit : find_limit(queue, kind, ANYONE);
}

atom_t account_group_of(const struct queue *leaf, const atoms_t *groups)
{
    for (const struct queue *queue = leaf; queue; queue = queue->parent) {
        VEC_EACH (limit, &queue->spec.limits) {
            VEC_EACH (group, &limit->groups) {
                if (atoms_have(groups, *group) || text_equal(*group, ANYONE))
                    return *group;
            }
        }
    }
    return NULL;
}

static void add_account(struct ledger *ledger, struct payer *payer, struct queue *queue,
                        enum account_kind kind, atom_t name)
{
    const struct limit *limit = account_limit_of(queue, kind, name);
    if (!limit)
        return;
    uintptr_t key[] = {(uintptr_t)queue, kind, (uintptr_t)name};
    struct account *account = SHARED_FIND(&ledger->accounts, key, sizeof key, struct account);
    if (!account) {
        account = xmalloc(sizeof *account);
        *account = (struct account){
            .kind = kind, .queue = queue, .name = atom_hold(name), .quota = &limit->quota};
        shared_add(&account->shared, &ledger->accounts, key, sizeof key);
    }
    VEC_PUSH(&payer->accounts, account);
}

static bool limits_users(const struct queue *queue)
{
    while (queue && !queue->spec.limits.count)
        queue = queue->parent;
    return queue != NULL;
}

static struct payer *payer_for(struct ledger *ledger, const struct app *app)
{
    atom_t user = limits_users(app->queue) ? app->user : NULL;
    atom_t group = user ? account_group_of(app->queue, &app->groups) : NULL;
    const void *key[] = {app->queue, user, group};
    struct payer *payer = SHARED_FIND(&ledger->payers, key, sizeof key, struct payer);
    if (payer)
        return payer;
    payer = xcalloc(1, sizeof *payer);
    shared_add(&payer->shared, &ledger->payers, key, sizeof key);
    for (struct queue *queue = app->queue; queue; queue = queue->parent) {
        VEC_PUSH(&payer->accounts, &queue->account);
        payer->keeps |= queue->spec.quota.kept.count > 0;
        if (user)
            add_account(ledger, payer, queue, ACCOUNT_USER, user);
        if (group)
            add_account(ledger, payer, queue, ACCOUNT_GROUP, group);
    }
    return payer;
}

void account_clear(struct account *account)
{
    atom_drop(account->name);
    resources_clear(&account->usage);
    resources_clear(&account->idle);
    resources_clear(&account->idle_below);
    counts_clear(&account->workloads);
    list_remove(&account->relief);
}

static void payer_drop(struct payer *payer)
{
    if (!shared_drop(&payer->shared))
        return;
    VEC_EACH (account, &payer->accounts) {
        if ((*account)->kind != ACCOUNT_QUEUE && shared_drop(&(*account)->shared)) {
            account_clear(*account);
            free(*account);
        }
    }
    VEC_CLEAR(&payer->accounts);
    free(payer);
}

bool payer_counts_applications(const struct payer *payer)
{
    VEC_EACH (account, &payer->accounts) {
        if ((*account)->quota->max_applications)
            return true;
    }
    return false;
}

bool payer_is_limited(const struct payer *payer)
{
    VEC_EACH (account, &payer->accounts) {
        if ((*account)->quota->max.count)
            return true;
    }
    return payer_counts_applications(payer);
}

static bool has_place_for(const struct account *account, const struct app *app)
{
    int64_t most = account->quota->max_applications;
    return !most || app->running || account->running < most ||
           (app->workload && counts_get(&account->workloads, app->workload));
}

bool account_has_place(const struct app *app)
{
    VEC_EACH (account, &app->payer->accounts) {
        if (!has_place_for(*account, app))
            return false;
    }
    return true;
}

amount_t account_passed_up(const struct queue *leaf, const struct queue *ancestor, atom_t resource,
                           amount_t change)
{
    for (const struct queue *queue = leaf; change && queue != ancestor; queue = queue->parent) {
        amount_t kept = resources_get(&queue->spec.quota.kept, resource);
        amount_t charged = kept ? account_charged(&queue->account, resource) : 0;
        change = kept ? MAX(charged + change, kept) - MAX(charged, kept) : change;
    }
    return change;
}

static bool has_room(const struct account *account, const struct app *app,
                     const struct resource *max, amount_t wanted)
{
    /* While usage stands above a limit nothing new starts, but flavors are apart. */
    if (!wanted && resource_flavor(max->name))
        return true;
    if (wanted && app->payer->keeps && account->kind == ACCOUNT_QUEUE &&
        !(wanted = account_passed_up(app->queue, account->queue, max->name, wanted)))
        return true;
    return account_charged(account, max->name) + wanted <= max->amount;
}

bool account_admits(const struct app *app, const resources_t *request, struct refusal *refusal)
{
    VEC_EACH (each, &app->payer->accounts) {
        struct account *account = *each;
        VEC_EACH (max, &account->quota->max) {
            if (!has_room(account, app, max, resources_get(request, max->name))) {
                *refusal = (struct refusal){account, max->name};
                return false;
            }
        }
        if (!has_place_for(account, app)) {
            *refusal = (struct refusal){account, NULL};
            return false;
        }
    }
    return true;
}

static void count_idle(struct queue *queue, const struct resource *kept)
{
    struct account *account = &queue->account;
    amount_t idle = MAX(kept->amount - account_charged(account, kept->name), 0);
    struct resource change = {kept->name, idle - resources_get(&account->idle, kept->name)};
    if (!change.amount)
        return;
    resources_add(&account->idle, &(resources_t){&change, 1}, 1);
    while ((queue = queue->parent))
        resources_add(&queue->account.idle_below, &(resources_t){&change, 1}, 1);
}

void account_count_kept(struct queue *queue)
{
    resources_clear(&queue->account.idle);
    resources_clear(&queue->account.idle_below);
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        account_count_kept(child);
    VEC_EACH (kept, &queue->spec.quota.kept)
        count_idle(queue, kept);
}

static void enter_usage(const struct app *app, const resources_t *amount, int sign)
{
    VEC_EACH (account, &app->payer->accounts)
        resources_add(&(*account)->usage, amount, sign);
    for (struct queue *queue = app->queue; app->payer->keeps && queue; queue = queue->parent) {
        VEC_EACH (kept, &queue->spec.quota.kept) {
            if (resources_find(amount, kept->name))
                count_idle(queue, kept);
        }
    }
}

static void enter_running(const struct app *app, int sign)
{
    VEC_EACH (each, &app->payer->accounts) {
        struct account *account = *each;
        if (app->workload)
            counts_add(&account->workloads, app->workload, sign);
        if (!app->workload || counts_get(&account->workloads, app->workload) == (sign > 0))
            account->running += sign;
    }
}

void account_charge(struct app *app, const resources_t *amount, int sign)
{
    enter_usage(app, amount, sign);
    resources_add(&app->usage, amount, sign);
}

void account_set_running(struct app *app, bool running)
{
    if (app->running != running)
        enter_running(app, running ? 1 : -1);
    app->running = running;
}

void account_open(struct ledger *ledger, struct app *app)
{
    app->payer = payer_for(ledger, app);
    enter_usage(app, &app->usage, 1);
    if (app->running)
        enter_running(app, 1);
}

void account_close(struct app *app)
{
    enter_usage(app, &app->usage, -1);
    if (app->running)
        enter_running(app, -1);
    payer_drop(app->payer);
    app->payer = NULL;
}

void account_relieve(struct ledger *ledger, const struct app *app)
{
    VEC_EACH (account, &app->payer->accounts) {
        if ((*account)->parked.count)
            list_append(&ledger->relieved, &(*account)->relief);
    }
}
