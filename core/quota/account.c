#include "core/quota/account.h"

#include "base/text.h"
#include "core/quota/queue.h"

static const struct limit *find_limit(const struct queue *queue, enum account_kind kind,
                                      const char *name)
{
    return VEC_FIND(limit, &queue->spec.limits,
                    VEC_ANY(listed, kind == ACCOUNT_USER ? &limit->users : &limit->groups,
                            text_equal(*listed, name)));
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

static void add_account(struct accounts *accounts, struct account_chain *chain, struct queue *queue,
                        enum account_kind kind, atom_t name)
{
    const struct limit *limit = account_limit_of(queue, kind, name);
    if (!limit)
        return;
    uintptr_t key[] = {(uintptr_t)queue, kind, (uintptr_t)name};
    struct account *account = SHARED_ENSURE(&accounts->by_key, key, struct account);
    if (!account->queue)
        *account = (struct account){account->shared, kind, queue, atom_hold(name), &limit->quota};
    VEC_PUSH(&chain->accounts, account);
}

static struct account_chain *chain_for(struct accounts *accounts, const struct app *app)
{
    atom_t user = NULL;
    for (const struct queue *queue = app->queue; queue; queue = queue->parent)
        user = queue->spec.limits.count ? app->submitter->user : user;
    atom_t group = user ? account_group_of(app->queue, &app->submitter->groups) : NULL;
    atom_t local_queue = queue_orders_by_local_queue(&accounts->past, app->queue)
                             ? app->submitter->local_queue
                             : NULL;
    const void *key[] = {app->queue, user, group, local_queue};
    struct account_chain *chain = SHARED_ENSURE(&accounts->chains, key, struct account_chain);
    if (chain->accounts.count)
        return chain;
    if (local_queue)
        chain->local_queue = past_usage_join(&accounts->past, app);
    for (struct queue *queue = app->queue; queue; queue = queue->parent) {
        VEC_PUSH(&chain->accounts, &queue->account);
        chain->keeps |= queue->spec.quota.kept.count > 0;
        if (user)
            add_account(accounts, chain, queue, ACCOUNT_USER, user);
        if (group)
            add_account(accounts, chain, queue, ACCOUNT_GROUP, group);
    }
    return chain;
}

void account_clear(struct account *account)
{
    atom_drop(account->name);
    resources_clear(&account->usage);
    resources_clear(&account->idle);
    resources_clear(&account->idle_below);
    counts_clear(&account->revision_groups);
    VEC_CLEAR(&account->spares);
    list_remove(&account->relief);
}

static void chain_drop(struct account_chain *chain)
{
    if (!shared_drop(&chain->shared))
        return;
    VEC_EACH (account, &chain->accounts) {
        if ((*account)->kind != ACCOUNT_QUEUE && shared_drop(&(*account)->shared)) {
            account_clear(*account);
            free(*account);
        }
    }
    if (chain->local_queue)
        past_usage_leave(chain->local_queue);
    VEC_CLEAR(&chain->accounts);
    free(chain);
}

bool chain_counts_applications(const struct account_chain *chain)
{
    return VEC_ANY(account, &chain->accounts, (*account)->quota->max_applications);
}

bool chain_has(const struct account_chain *chain, const struct account *account)
{
    return VEC_ANY(each, &chain->accounts, *each == account);
}

bool chain_is_limited(const struct account_chain *chain)
{
    return VEC_ANY(account, &chain->accounts, (*account)->quota->max.count) ||
           chain_counts_applications(chain);
}

static bool has_place_for(const struct account *account, const struct app *app)
{
    int64_t most = account->quota->max_applications;
    return !most || app->running || account->running < most ||
           (app_progress(app)->revision_group &&
            counts_get(&account->revision_groups, app_progress(app)->revision_group));
}

bool account_has_place(const struct app *app)
{
    return VEC_ALL(account, &app->chain->accounts, has_place_for(*account, app));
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
    /* While usage stands above a limit nothing new starts, but for pods of other flavors. */
    if (!wanted && resource_flavor(max->name))
        return true;
    if (wanted && app->chain->keeps && account->kind == ACCOUNT_QUEUE &&
        !(wanted = account_passed_up(app->queue, account->queue, max->name, wanted)))
        return true;
    return account_charged(account, max->name) + wanted <= max->amount;
}

bool account_has_room(const struct account *account, const struct app *app, atom_t resource,
                      amount_t wanted)
{
    return resource ? has_room(account, app, resources_find(&account->quota->max, resource), wanted)
                    : has_place_for(account, app);
}

bool account_admits(const struct app *app, const resources_t *request, struct refusal *refusal)
{
    VEC_EACH (each, &app->chain->accounts) {
        const struct resource *full =
            VEC_FIND(max, &(*each)->quota->max,
                     !has_room(*each, app, max, resources_get(request, max->name)));
        if (!full && has_place_for(*each, app))
            continue;
        if (refusal)
            *refusal = (struct refusal){*each, full ? full->name : NULL};
        return false;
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
    VEC_EACH (account, &app->chain->accounts)
        resources_add(&(*account)->usage, amount, sign);
    if (app->chain->local_queue)
        resources_add(&app->chain->local_queue->charged, amount, sign);
    for (struct queue *queue = app->queue; app->chain->keeps && queue; queue = queue->parent) {
        VEC_EACH (kept, &queue->spec.quota.kept) {
            if (resources_find(amount, kept->name))
                count_idle(queue, kept);
        }
    }
}

static void enter_running(const struct app *app, int sign)
{
    VEC_EACH (each, &app->chain->accounts) {
        struct account *account = *each;
        if (app_progress(app)->revision_group)
            counts_add(&account->revision_groups, app_progress(app)->revision_group, sign);
        if (!app_progress(app)->revision_group ||
            counts_get(&account->revision_groups, app_progress(app)->revision_group) == (sign > 0))
            account->running += sign;
    }
}

void account_charge(struct app *app, const resources_t *amount, int sign)
{
    enter_usage(app, amount, sign);
    resources_add(&app_progress_ensure(app)->usage, amount, sign);
}

void account_set_running(struct app *app, bool running)
{
    if (app->running != running)
        enter_running(app, running ? 1 : -1);
    app->running = running;
}

void account_open(struct accounts *accounts, struct app *app)
{
    app->chain = chain_for(accounts, app);
    enter_usage(app, &app_progress(app)->usage, 1);
    if (app->running)
        enter_running(app, 1);
}

void account_close(struct app *app)
{
    enter_usage(app, &app_progress(app)->usage, -1);
    if (app->running)
        enter_running(app, -1);
    chain_drop(app->chain);
    app->chain = NULL;
}

void account_relieve(struct accounts *accounts, const struct app *app)
{
    VEC_EACH (account, &app->chain->accounts) {
        if ((*account)->blocked.count || (*account)->waitlists.count)
            list_append(&accounts->relieved, &(*account)->relief);
    }
}
