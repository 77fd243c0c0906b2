/* The controller of the admission check `budget`. It answers late, at first with any state, and may
 * take back a Ready. Once the time of the storm is over it only approves. */
#include "base/timers.h"
#include "base/times.h"
#include "shim/apps/placement.h"
#include "tests/sim/actors.h"
#include "tests/sim/objects.h"

struct answer_due {
    const struct tree *workload;
    const char *state;
    int64_t at_ms;
};

static const struct tree *entry_of(const struct tree *workload)
{
    return tree_find(tree_at(workload, "status.admissionChecks"), "name", "budget");
}

/* Each question has one answer, however often it is looked at. */
static struct answer_due answer_for(const struct network *network, const struct tree *workload)
{
    const struct tree *entry = entry_of(workload);
    if (!entry || !tree_at(workload, "status.admission"))
        return (struct answer_due){.at_ms = NEVER};
    int64_t since_ms = 0;
    timestamp_parse(tree_text_at(entry, "lastTransitionTime"), &since_ms);
    uint64_t dice = network->seed + (uint64_t)since_ms;
    hash_add_text(&dice, name_of(workload));
    hash_add_text(&dice, tree_text_at(entry, "state"));
    int64_t at_ms = since_ms + (int64_t)(dice >> 8) % 90 * SECOND_MS;
    uint64_t roll = at_ms < SIM_EPOCH_MS + STORM_MS ? dice % 8 : 7;
    const char *state = roll == 0 ? "Rejected" : roll <= 2 ? "Retry" : "Ready";
    if (text_equal(tree_text_at(entry, "state"), "Pending") ||
        (text_equal(tree_text_at(entry, "state"), "Ready") && roll <= 1))
        return (struct answer_due){workload, state, at_ms};
    return (struct answer_due){.at_ms = NEVER};
}

static struct answer_due first_due(const struct network *network)
{
    static struct answer_due first = {.at_ms = NEVER};
    static uint64_t seen;
    if (!network_has_changed(network, KIND_WORKLOAD, &seen))
        return first;
    first.at_ms = NEVER;
    LIST_EACH (each, &network->truth[KIND_WORKLOAD], struct object_copy, link) {
        struct answer_due due = answer_for(network, each->tree);
        first = due.at_ms < first.at_ms ? due : first;
    }
    return first;
}

int64_t check_controller_next_ms(const struct network *network)
{
    return first_due(network).at_ms;
}

static void note_approval(struct actors *actors, const struct tree *workload)
{
    const char *job =
        tree_text_at(tree_first(tree_at(workload, "metadata.ownerReferences")), "uid");
    tree_set_copy(actors->approvals, job, tree_at(workload, "status.admission.podSetAssignments"));
}

void check_controller_answer(struct actors *actors)
{
    struct network *network = actors->network;
    struct answer_due due = first_due(network);
    if (due.at_ms > network->now_ms)
        return;
    SCOPED_TREE struct tree *patch = tree_add_map(NULL, NULL);
    struct tree *status = tree_add_map(patch, "status");
    tree_add_copy(status, "admissionChecks", tree_at(due.workload, "status.admissionChecks"));
    struct tree *entry = (struct tree *)entry_of(patch);
    tree_set_text(entry, "state", due.state);
    tree_set_text(entry, "lastTransitionTime", timestamp_format(network->now_ms).text);
    if (text_equal(due.state, "Retry"))
        tree_set_int(entry, "requeueAfterSeconds", 40 * network_roll(network, 3));
    if (text_equal(due.state, "Ready"))
        note_approval(actors, due.workload);
    network_write_as_other(network, VERB_PATCH, KIND_WORKLOAD, due.workload, "status", patch);
}
