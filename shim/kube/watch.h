/* shim/kube/watch.h: for each kind, a paged list and then a watch from its version. A watch that
 * ends resumes where it was, and only an expired version brings another list. */
#pragma once

#include "shim/kube/channel.h"

struct watches;

/* Takes over the channel. */
struct watches *watches_new(struct loop *loop, struct channel *channel);
void watches_start(struct watches *watches, const struct cluster_listener *listener,
                   const char *namespace);
/* The version in which the kind is served. */
const char *watches_api_version(const struct watches *watches, enum kind kind);
void watches_list_again(struct watches *watches, enum kind kind);
bool watches_have_listed(const struct watches *watches, enum kind kind);
bool watches_are_healthy(const struct watches *watches);
void watches_free(struct watches *watches);

/* Blanks out each `managedFields`, which can be half of a pod's text and of the time to parse it,
 * and returns the new size. */
size_t cut_managed_fields(char *json, size_t size);
