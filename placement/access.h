/* placement/access.h: who may submit to which queue. */
#pragma once

#include "base/atom.h"
#include "base/map.h"

#define NOBODY "nobody"

struct identity {
    atom_t user;
    atoms_t groups; /* A user without groups counts as a member of a group of the same name. */
};

/* An ACL grants its queue and everything below it. A child can only widen access. */
struct acl {
    bool everyone;
    atoms_t users, groups;
    /* Everyone may use this queue and the queues that rules create below it. That alone does not
     * open its configured children. */
    bool open;
};

/* One ACL for each configured queue. */
struct access {
    struct map by_path, by_name;
};

/* Finds or creates the queue's ACL. */
struct acl *access_acl(struct access *access, const char *path);
/* `path` need not exist. With a NULL `who`, it says whether anyone at all may submit. */
bool access_allows(const struct access *access, const char *path, const struct identity *who);
/* Whether a configured queue, at any level, has this name. */
bool access_knows_name(const struct access *access, const char *name);
void access_clear(struct access *access);
void acl_clear(struct acl *acl);

bool identity_equal(const struct identity *a, const struct identity *b);
/* Replaces what `to` held. */
void identity_copy(struct identity *to, const struct identity *from);
void identity_clear(struct identity *who);
