#include "base/text.h"
#include "shim/apps/related_objects.h"
#include "shim/pods/time_limit.h"
#include "shim/report/advice.h"

#define APPLICATION "Application"

static void add_membership(struct explanation *explanation, const struct pod *pod)
{
    const struct application *application = pod->application;
    const struct membership *membership = &pod->facts.common->membership;
    const char *source = membership->source;
    if (application->name != membership->application)
        source = pod_is_controlled_by_pod(pod) ? "the pod that controls it"
                                               : "what monoq recorded when the pod started";
    explanation_add(explanation, APPLICATION,
                    (struct link){"application", application->namespace, application->name},
                    "It belongs to application %s. That name comes from %s.", application->name,
                    source);
    SCOPED_BUFFER struct buffer request = {0};
    resources_describe(pod_view(pod).request, "pods", &request);
    explanation_add(explanation, APPLICATION, NO_LINK, "The pod asks for %s.",
                    text_or(request.data, "no resources"));
    struct queue_request named = pod_queue_request(explanation->query->shim, pod);
    if (!named.name)
        return;
    SCOPED_BUFFER struct buffer words = {0};
    queue_request_describe(&named, &words);
    explanation_add(explanation, APPLICATION, NO_LINK, "The %s as its queue.", words.data);
}

/* Returns advice for a pod that the core never saw. The pod's message has the details. */
static const char *remedy_for(const struct pod *pod)
{
    if (pod_waits_at_gate(pod))
        return "Remove the pod's schedulingGates, or have the controller that set them do so.";
    switch (pod->reason) {
    case REASON_UNSUPPORTED:
        if (text_starts(text_or(pod->message, ""), OVER_LIMIT))
            return "Change the pod so that it keeps within the limit that is named above.";
        return "Remove the field that is named above, which monoq does not support.";
    case REASON_APPLICATION_NOT_FOUND:
        return "Create the Application, or correct the pod's label.";
    case REASON_QUEUE_MISMATCH:
        return "Name the application's queue in the pod, or name no queue, or put the pod in "
               "another application.";
    case REASON_APPLICATION_REJECTED:
        return "Correct the cause of the rejection, which is named above.";
    case REASON_WAITING_IN_LINE:
        return "Ask an administrator to resume its queue, which is stopped.";
    case REASON_SCHEDULER_ERROR:
        return "Fix the error that is named above, for which the API server refuses to bind the "
               "pod.";
    default:
        return NULL;
    }
}

size_t explanation_add_pod_wait(struct explanation *explanation, const struct pod *pod)
{
    const struct job *job = job_of(explanation->query->shim, pod);
    explanation_add_start(explanation, &pod->object);
    if (pod->info)
        return explanation_add_wait(explanation, pod->info, pod_rare(pod)->prefer_wait_timer.at_ms);
    if (job && job->holds_pods && !pod_waits_at_gate(pod))
        explanation_add_job_wait(explanation, job);
    else if (remedy_for(pod))
        explanation_add_first_step(explanation, remedy_for(pod));
    return 0;
}

static void explain_waiting(struct explanation *explanation, struct pod *pod)
{
    const char *reason = pod_waits_at_gate(pod) ? "SchedulingGated" : reason_names[pod->reason];
    tree_add_text(explanation->tree, "reason", reason);
    if (pod->message)
        explanation_summarise(explanation, "%s as %s: %s",
                              pod->category == CATEGORY_REJECTED ? "Rejected" : "Waiting", reason,
                              pod->message);
    else
        explanation_summarise(explanation, "Waiting: %s",
                              pod_waits_at_gate(pod)   ? "it has scheduling gates"
                              : pod->facts.terminating ? "it is being deleted"
                                                       : "the scheduler has not tried it yet");
    size_t place = explanation_add_pod_wait(explanation, pod);
    if (place)
        tree_add_int(explanation->tree, "place_in_line", (int64_t)place);
}

static void explain_placed(struct explanation *explanation, const struct pod *pod)
{
    const char *node = pod_node(pod);
    const char *verb =
        pod->facts.terminating || pod_rare(pod)->leaves_by_ms ? "Stopping on" : "Running on";
    bool is_dry = explanation->query->shim->options.dry_run;
    if (!pod->facts.node)
        verb = is_dry ? "Would be bound to" : "Being bound to";
    else if (is_dry && !pod->facts.terminating)
        verb = "Running on";
    explanation_summarise(explanation, "%s %s, in queue %s%s%s", verb, node,
                          text_or(pod->charged_queue, RECOVERY_QUEUE), pod->message ? ": " : "",
                          text_or(pod->message, ""));
    explanation_add(explanation, wait_titles[TOPIC_NODES], NODE_LINK(node), "Its node is %s.",
                    node);
    VEC_EACH (flavor, &pod->flavors)
        explanation_add(explanation, wait_titles[TOPIC_QUOTA], NO_LINK, "Its %s is in flavor %s.",
                        flavor->key, flavor->value);
}

/* A pod that has ended no longer knows its limit, and its kubelet tells only of a deadline. */
static void add_time_out(struct explanation *explanation, const struct application *application)
{
    if (application && application->is_out_of_time)
        explanation_add(explanation, TIME_TITLE,
                        (struct link){"application", application->namespace, application->name},
                        "Work of its application %s was stopped at a time limit.",
                        application->name);
}

static void explain_known(struct explanation *explanation, struct pod *pod)
{
    if (pod->facts.is_demand) {
        explanation_summarise(explanation, "A demand pod: it never runs, and shows autoscalers the "
                                           "node that its owner waits for");
        return;
    }
    if (!pod->application) {
        explanation_summarise(explanation, "Another scheduler's pod: its schedulerName is %s",
                              text_or(pod->facts.common->scheduler, "not set"));
        if (pod->facts.node)
            explanation_add(explanation, wait_titles[TOPIC_NODES], NODE_LINK(pod->facts.node),
                            "It takes room on %s, but counts against no queue's quota.",
                            pod->facts.node);
        else
            explanation_add(explanation, ADVICE_TITLE, NO_LINK,
                            "Set its schedulerName to one of monoq's scheduler_names.");
        return;
    }
    const struct job *job = job_above(explanation->query->shim, pod);
    if (job && (job->mode || job->facts.hold == HOLD_ON))
        explanation_add_job(explanation, OWNER_TITLE, job);
    add_membership(explanation, pod);
    explanation_add_placement(explanation, QUEUE_TITLE, pod->application);
    if (pod->facts.common->failure)
        explanation_summarise(explanation, "Failed as %s", pod->facts.common->failure);
    else if (!pod_is_live(pod))
        explanation_summarise(explanation, "%s, and uses no resources any more",
                              pod->facts.phase == PHASE_FAILED ? "Failed" : "Succeeded");
    else if (pod_node(pod))
        explain_placed(explanation, pod);
    else
        explain_waiting(explanation, pod);
    if (pod->facts.phase == PHASE_FAILED)
        add_time_out(explanation, pod->application);
    explanation_add_limit(explanation, pod_first_countdown(pod, explanation->query->now_ms));
}

static void explain_gone(struct explanation *explanation, const struct decision *last)
{
    SCOPED_TEXT char *message = decision_message(last, explanation->query->visibility);
    explanation_summarise(explanation, "Gone: it was %s %s %s",
                          last->evicts ? "evicted from" : "bound to", last->node, message);
    SCOPED_TEXT char *key = object_key(last->namespace, text_or(last->application, ""));
    if (!last->evicts)
        add_time_out(explanation, map_get(&explanation->query->shim->applications, key));
    if (last->beneficiary &&
        visibility_includes(explanation->query->visibility, last->beneficiary_namespace))
        explanation_add_about(
            explanation, wait_titles[TOPIC_PREEMPTION],
            link_to(last->beneficiary_kind, last->beneficiary_namespace, last->beneficiary),
            "is what it was evicted for.");
}

struct tree *explain_pod(const struct explain_query *query, const char *namespace, const char *name)
{
    if (!visibility_includes(query->visibility, namespace))
        return NULL;
    struct pod *pod = store_find(&query->shim->store, KIND_POD, namespace, name);
    struct link subject = {"pod", namespace, name};
    struct explanation explanation =
        explanation_begin(query, subject,
                          WORDS(ADVICE_TITLE, TIME_TITLE, OWNER_TITLE, APPLICATION, QUEUE_TITLE,
                                TITLES_OF_WAIT, DECISIONS_TITLE));
    explanation.titles = wait_titles;
    const struct decision *last = explanation_add_decisions(&explanation, subject);
    if (pod && !pod->first_seen_ms) {
        explanation_summarise(&explanation, "Waiting: it has only just arrived");
    } else if (pod) {
        explain_known(&explanation, pod);
    } else if (last) {
        explain_gone(&explanation, last);
    } else {
        tree_free(explanation.tree);
        return NULL;
    }
    return explanation_end(&explanation);
}
