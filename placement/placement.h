/* placement/placement.h: the chain of rules that leads from an application to a queue path or a
 * refusal. It changes nothing. If the path does not exist yet, the caller creates it. */
#pragma once

#include "core/view.h"
#include "placement/filter.h"

#define DEFAULT_QUEUE ROOT_QUEUE ".default"

enum { QUEUE_NAME_SIZE_MAX = 64, QUEUE_DEPTH_MAX = 32 };

/* Where a rule takes the queue's name from. */
enum rule_source {
    FROM_REQUEST,
    FROM_USER,
    FROM_NAMESPACE,
    FROM_VALUE,
    FROM_PARENT_QUEUE,
    FROM_LABEL,
    FROM_NAMESPACE_LABEL,
    FROM_SERVICE_ACCOUNT,
    FROM_NOWHERE, /* Such a rule never matches. */
};

/* The name of each source in monoq.conf. */
extern const char *const rule_names[];

struct rule {
    enum rule_source source;
    char *value; /* The fixed name in lower case, or the label's key. */
    bool create;
    struct filter filter;
    struct rule *parent;
};

/* Returns its source's name. One that never matches came from a `tag` rule of queues.yaml. */
const char *rule_name(const struct rule *rule);

struct placement {
    VEC(struct rule *) rules;
    struct access access;
    bool strict;      /* An application that asked for a queue never falls back to root.default. */
    bool is_built_in; /* No queues and no rules are configured. */
};

/* Returns the queue's path, which the caller frees. Otherwise it returns NULL, and `err` has what
 * each rule found. */
char *placement_choose(const struct placement *placement, const struct core *core,
                       const struct placement_input *input, struct error *err);
/* `finding` is a line about one rule. `queue` is where that rule places the application, or
 * NULL. */
typedef void rule_observer(const char *finding, const char *queue, void *context);
/* Like placement_choose, but only reports what each rule finds. */
void placement_trace(const struct placement *placement, const struct core *core,
                     const struct placement_input *input, rule_observer *observe, void *context);
/* Says why the rules did not give the application the queue that it requested. The caller frees
 * it. */
char *placement_explain_override(const struct placement *placement, const struct core *core,
                                 const struct placement_input *input);
/* The built-in policy creates queues without limits, so it gives way in a namespace that has a
 * default LocalQueue. Work that needs a LocalQueue may also name a configured queue, but no rule
 * chooses one for it. */
static inline bool placement_defers_to_kueue(const struct placement *placement,
                                             const struct placement_input *input)
{
    return placement->is_built_in ? input->has_default_local_queue || input->needs_local_queue
                                  : input->needs_local_queue && !input->requested;
}
#define NEEDS_LOCAL_QUEUE                                                                          \
    "Kueue's Configuration has manageJobsWithoutQueueName, so it needs the label "                 \
    "kueue.x-k8s.io/queue-name, or a LocalQueue called default in its namespace"
/* Whether any rule, or a rule's parent, takes its name from this source. */
bool placement_reads(const struct placement *placement, enum rule_source source);
/* Whether `name`, as a user writes it, means `queue` for this application. */
bool placement_means(const struct placement *placement, const struct core *core,
                     const struct placement_input *input, const char *name, const char *queue);
/* Returns the lower-case path that a name means without any rule. The caller frees it. */
char *queue_path_of(const char *name);
bool queue_name_is_legal(const char *name, size_t size);
/* Whether every part is a legal name, and there are not too many parts. */
bool queue_path_is_legal(const char *path);

void rule_free(struct rule *rule);
void placement_clear(struct placement *placement);
