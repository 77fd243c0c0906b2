/* A treap: a search tree that is also a heap of pseudo-random weights, and so stays shallow. */
#include "base/ordered.h"

static struct ordered_link **holder(struct ordered *set, const struct ordered_link *link)
{
    return link->parent ? &link->parent->child[link->parent->child[1] == link] : &set->root;
}

static void rotate_up(struct ordered *set, struct ordered_link *link)
{
    struct ordered_link *parent = link->parent;
    int side = parent->child[1] == link;
    *holder(set, parent) = link;
    link->parent = parent->parent;
    parent->child[side] = link->child[!side];
    if (parent->child[side])
        parent->child[side]->parent = parent;
    link->child[!side] = parent;
    parent->parent = link;
}

static struct ordered_link *step(const struct ordered_link *link, int side)
{
    struct ordered_link *next = link->child[side];
    if (next) {
        while (next->child[!side])
            next = next->child[!side];
        return next;
    }
    while (link->parent && link->parent->child[side] == link)
        link = link->parent;
    return link->parent;
}

static uint32_t draw_weight(struct ordered *set)
{
    uint64_t bits = ++set->draws * 0x9e3779b97f4a7c15U;
    return (uint32_t)(((bits ^ bits >> 31) * 0xbf58476d1ce4e5b9U) >> 32) | 1;
}

/* Fast path: items that come in runs, as numbered replicas do, mostly belong right after the latest
 * insertion. */
static struct ordered_link **place_behind_latest(const struct ordered *set,
                                                 struct ordered_link *link, ordered_before *before)
{
    struct ordered_link *latest = set->latest;
    if (!latest || latest == set->last || before(link, latest))
        return NULL;
    struct ordered_link *next = step(latest, 1);
    if (!before(link, next))
        return NULL;
    link->parent = latest->child[1] ? next : latest;
    return &link->parent->child[link->parent == latest];
}

static void add_leaf(struct ordered *set, struct ordered_link *link, ordered_before *before)
{
    *link = (struct ordered_link){.weight = draw_weight(set)};
    struct ordered_link **place = &set->root;
    if (!set->last) {
        set->first = set->last = link;
    } else if (!before(link, set->last)) {
        link->parent = set->last;
        place = &set->last->child[1];
        set->last = link;
    } else if (!(place = place_behind_latest(set, link, before))) {
        for (place = &set->root; *place; place = &(*place)->child[!before(link, *place)])
            link->parent = *place;
        if (place == &set->first->child[0])
            set->first = link;
    }
    *place = set->latest = link;
    set->count++;
}

void ordered_insert(struct ordered *set, struct ordered_link *link, ordered_before *before)
{
    add_leaf(set, link, before);
    while (link->parent && link->parent->weight < link->weight)
        rotate_up(set, link);
}

void ordered_insert_summarized(struct ordered *set, struct ordered_link *link,
                               ordered_before *before, ordered_summarizer *summarize)
{
    add_leaf(set, link, before);
    for (struct ordered_link *parent; (parent = link->parent) && parent->weight < link->weight;) {
        rotate_up(set, link);
        summarize(parent);
    }
    for (; link; link = link->parent)
        summarize(link);
}

/* Returns the lowest member whose subtree has changed, or NULL. */
static struct ordered_link *take_out(struct ordered *set, struct ordered_link *link)
{
    if (set->latest == link)
        set->latest = NULL;
    if (set->first == link)
        set->first = step(link, 1);
    if (set->last == link)
        set->last = step(link, 0);
    while (link->child[0] && link->child[1])
        rotate_up(set, link->child[link->child[1]->weight > link->child[0]->weight]);
    struct ordered_link *child = link->child[!link->child[0]];
    struct ordered_link *parent = link->parent;
    *holder(set, link) = child;
    if (child)
        child->parent = parent;
    *link = (struct ordered_link){0};
    set->count--;
    return parent;
}

void ordered_remove(struct ordered *set, struct ordered_link *link)
{
    if (link->weight)
        take_out(set, link);
}

void ordered_remove_summarized(struct ordered *set, struct ordered_link *link,
                               ordered_summarizer *summarize)
{
    for (link = link->weight ? take_out(set, link) : NULL; link; link = link->parent)
        summarize(link);
}

static struct ordered_link *find_below(struct ordered_link *root, ordered_test *may_hold,
                                       ordered_test *matches, void *context)
{
    for (; root && may_hold(root, context); root = root->child[1]) {
        struct ordered_link *found = find_below(root->child[0], may_hold, matches, context);
        if (found || matches(root, context))
            return found ? found : root;
    }
    return NULL;
}

struct ordered_link *ordered_find(struct ordered_link *from, ordered_test *may_hold,
                                  ordered_test *matches, void *context)
{
    for (; from; from = from->parent) {
        struct ordered_link *found =
            matches(from, context) ? from : find_below(from->child[1], may_hold, matches, context);
        if (found)
            return found;
        while (from->parent && from->parent->child[1] == from)
            from = from->parent;
    }
    return NULL;
}

struct ordered_link *ordered_next(const struct ordered_link *link)
{
    return step(link, 1);
}
