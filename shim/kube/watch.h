/* shim/kube/watch.h: for each kind, a paged list and then a watch from its version. A watch that
 * ends resumes where it was, and lists again only if its version has expired or it keeps failing.
 */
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
/* A kind that is not up to date, as far as is known, pods first; else KIND_COUNT. */
enum kind watches_find_unhealthy(const struct watches *watches);
/* It is up to date, and has had time to catch up since it last failed or listed. */
bool watches_are_steady(const struct watches *watches, enum kind kind);
void watches_free(struct watches *watches);

/* Blanks out each `managedFields`, which can be half of a pod's text and of the time to parse it,
 * and returns the new size. */
size_t cut_managed_fields(char *json, size_t size);
/* Likewise empties what is nested too deeply to be parsed. The server stores far deeper values in
 * a custom object's free-form fields, and nothing that is read lies anywhere near so deep. */
size_t cut_deep_values(char *json, size_t size);
