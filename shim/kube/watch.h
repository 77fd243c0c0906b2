/* shim/kube/watch.h: runs, for each kind, a paged list and then a watch from the list's version. A
 * watch that ends resumes where it was. It lists again only if its version has expired or it keeps
 * failing. A kind that the server lacks is asked for again once discovery shows it. */
#pragma once

#include "shim/kube/channel.h"

struct watches;

/* Takes over the channels. Pods and discovery use `busy`, and all other kinds `quiet`: whenever a
 * connection has data, libcurl does some work for every request that is open on it. */
struct watches *watches_new(struct loop *loop, struct channel *busy, struct channel *quiet);
void watches_start(struct watches *watches, const struct cluster_listener *listener,
                   const char *namespace);
/* Returns the API version in which the kind is served. */
const char *watches_api_version(const struct watches *watches, enum kind kind);
bool watches_is_absent(const struct watches *watches, enum kind kind);
/* The kind's definition may have changed, or have been retired. */
void watches_list_again(struct watches *watches, enum kind kind);
bool watches_have_listed(const struct watches *watches, enum kind kind);
/* Returns a kind that is known not to be up to date, pods first, or KIND_COUNT if there is none. */
enum kind watches_find_unhealthy(const struct watches *watches);
/* Whether the kind is up to date, and has had time to catch up since it last failed or listed. */
bool watches_are_steady(const struct watches *watches, enum kind kind);
/* Whether the kind cannot be watched now, and has not just been listed instead. */
bool watches_are_broken(const struct watches *watches, enum kind kind);
void watches_free(struct watches *watches);
