/* shim/decode/stamp.h: the annotation that says who submitted a pod, and the seal that ties it
 * to one template. While the webhook is down, an edit keeps the earlier editor's stamp. The seal
 * then no longer fits, and the stamp is not believed. An admission policy keeps others from
 * changing it. */
#pragma once

#include "shim/decode/naming.h"

#define STAMP YUNIKORN "user.info"
#define STAMP_SEAL MONOQ "stamped-template"

/* The admission policy compares this text, so its form is fixed. The caller frees it. */
char *stamp_format(const struct identity *who);
/* A digest of the template of a workload of this kind, without what monoq, Kueue and Kubernetes'
 * controllers add. It is stored, so its form is fixed too. The caller frees it. */
char *stamp_seal(enum kind kind, const struct tree *template);
/* Whether the workload's template has a seal that was made for another. */
bool stamp_is_stale(enum kind kind, const struct tree *workload);
