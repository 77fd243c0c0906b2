/* core/quota/account.h: quota. An account counts usage against one limit: a queue's own, or a
 * user's or group's within a queue. An app is charged to a chain of accounts, from its leaf up, all
 * at once. Apps that have the same chain share it. */
#pragma once

#include "base/counts.h"
#include "base/ordered.h"
#include "core/model/app.h"
#include "core/model/policy.h"
#include "core/model/spare.h"
#include "core/model/why_not.h"
#include "core/quota/past_usage.h"

enum account_kind { ACCOUNT_QUEUE, ACCOUNT_USER, ACCOUNT_GROUP };

struct account {
    struct shared shared; /* A queue's own account does not use it. */
    enum account_kind kind;
    struct queue *queue;
    atom_t name;
    const struct quota *quota;
    resources_t usage;
    /* What a queue neither lends nor uses, and the sum of that over all the queues below it. */
    resources_t idle, idle_below;
    int64_t running;   /* Applications, where a revision group counts once. */
    int64_t served_ms; /* When a pod that was unschedulable last got a node. */
    struct counts revision_groups;
    spares_t spares;
    struct list waitlists;   /* Of the equivalence classes that wait for room here. */
    struct list blocked;     /* Those that are all woken by any relief. */
    struct list_link relief; /* Linked when those should be tried again. */
};

struct account_chain {
    struct shared shared;
    VEC(struct account *) accounts;
    struct ordered line; /* These two are for core/pending/advance.h. */
    struct list_link in_lines;
    bool keeps;                     /* Some queue in the chain has quota that it does not lend. */
    struct past_usage *local_queue; /* NULL unless the leaf is ordered by those. */
};

struct accounts {
    struct map by_key, chains;
    struct list relieved;
    struct past_usages past;
};

/* What its max is compared with. For a parent, each child counts at least what it does not lend. */
static inline amount_t account_charged(const struct account *account, atom_t resource)
{
    return resources_get(&account->usage, resource) + resources_get(&account->idle_below, resource);
}

/* How much of a change in the leaf's usage changes what `ancestor` is charged. */
amount_t account_passed_up(const struct queue *leaf, const struct queue *ancestor, atom_t resource,
                           amount_t change);
/* After a reload, counts `idle` and `idle_below` for the subtree. */
void account_count_kept(struct queue *queue);

/* The queue's own limit on a user or group, or NULL. */
const struct limit *account_limit_of(const struct queue *queue, enum account_kind kind,
                                     const char *name);
/* An application answers to one group: from its leaf up, the first listed one that its user is in,
 * or the pool of all others if that comes at a lower queue. NULL if there is none. */
atom_t account_group_of(const struct queue *leaf, const atoms_t *groups);

/* Gives the app its chain, and charges what it already uses. */
void account_open(struct accounts *accounts, struct app *app);
/* The reverse. User and group accounts point into the queues' specs, so a reload closes all. */
void account_close(struct app *app);
bool chain_is_limited(const struct account_chain *chain);
bool chain_counts_applications(const struct account_chain *chain);
bool chain_has(const struct account_chain *chain, const struct account *account);

/* If not, `refusal` gets the lowest limit in the way; it may be NULL. O(depth). */
bool account_admits(const struct app *app, const resources_t *request, struct refusal *refusal);
/* Whether the account's max for the resource, which it must have, lets the app have that much.
 * With no resource, whether its max_applications lets the app run. */
bool account_has_room(const struct account *account, const struct app *app, atom_t resource,
                      amount_t wanted);
/* Whether every max_applications would let the app run. */
bool account_has_place(const struct app *app);
/* Adds or, with -1, removes usage for the app and all its accounts. */
void account_charge(struct app *app, const resources_t *amount, int sign);
void account_set_running(struct app *app, bool running);
/* Notes that the pods that are blocked on the app's accounts may now have room. */
void account_relieve(struct accounts *accounts, const struct app *app);
void account_clear(struct account *account);
