/* cli/redaction.h: cuts an object down to what scheduling reads. The fields that stay are listed,
 * so a field that Kubernetes adds later is left out too. */
#pragma once

#include "shim/seam.h"

/* Drops environment, commands, probes, credentials, other tools' annotations and the like. */
void redact(enum kind kind, struct tree *object);
/* The same for a peer's settings, whose ways to reach other servers may hold credentials. */
void redact_settings(struct tree *document);
