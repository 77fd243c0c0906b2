/* shim/apps/shared_record.h: an application's record and request. Equal ones exist once, and never
 * change, since most applications of a namespace have the same. So such a record has no
 * `application`, `owner_uid` or `follows_owner`. */
#pragma once

#include "shim/store/application.h"

/* What an application starts with. */
extern const struct record no_record;
extern const struct queue_request no_request;

/* These copy the draft, which may borrow from what it replaces. Pointers into that become invalid.
 */
void application_set_record(struct application *application, const struct record *draft);
void application_set_request(struct application *application, const struct queue_request *draft);
