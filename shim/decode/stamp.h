/* shim/decode/stamp.h: the *stamp* is the annotation that says who submitted a pod, and the *seal*
 * is a digest that ties it to one template.
 *
 * While the webhook is down, an edit keeps the earlier editor's stamp. The seal then no longer
 * matches, and the stamp is not trusted. An admission policy keeps others from changing either. */
#pragma once

#include "shim/decode/naming.h"

#define STAMP YUNIKORN "user.info"
#define STAMP_SEAL MONOQ "stamped-template"

/* Returns the stamp, which the caller frees. The admission policy compares this text, so its format
 * must not change. */
char *stamp_format(const struct identity *who);
/* Returns a digest of a workload's template, without what monoq, Kueue and Kubernetes' controllers
 * add. The caller frees it. Seals are stored, so the format must not change. */
char *stamp_seal(enum kind kind, const struct tree *template);
/* Whether the workload's seal was made for another template. */
bool stamp_is_stale(enum kind kind, const struct tree *workload);
