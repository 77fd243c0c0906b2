/* shim/report/workload_kind.h: the words by which users name a kind that makes pods, which are
 * those that kubectl takes. */
#pragma once

#include "shim/seam.h"

/* The kinds from here to KIND_LAST_JOB make pods, or jobs. */
#define KIND_FIRST_WORKLOAD KIND_CRON_JOB

/* Whether the word means the kind. In any case it may be the singular, the plural or a short name,
 * with or without the API group. "job" means every kind of job. */
bool workload_kind_is_meant(enum kind kind, const char *word);
/* Returns a word that means this kind alone, such as "rayjob" or "job.batch". The caller frees it.
 */
char *workload_kind_spell(enum kind kind);
