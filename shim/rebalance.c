#include "shim/rebalance.h"

#include "shim/pod.h"
#include "shim/state.h"

struct relay {
    rebalance_receiver *receive;
    void *context;
};

static const char *setting_of(enum move_kind kind)
{
    static const char *const settings[MOVE_KINDS] = {[MOVE_MAKE_ROOM] = "make_room",
                                                     [MOVE_DUPLICATES] = "duplicates",
                                                     [MOVE_SPREAD] = "spread",
                                                     [MOVE_PACK] = "pack"};
    return settings[kind] ? settings[kind] : "return_to_preferred";
}

static void relay_note(const struct move_note *note, void *context)
{
    const struct relay *relay = context;
    const struct object *pod = note->owner, *waiter = note->beneficiary;
    relay->receive(&(struct rebalance_note){setting_of(note->kind), note->is_on, note->under_way,
                                            pod ? pod->namespace : NULL, pod ? pod->name : NULL,
                                            note->node, note->destination,
                                            waiter ? waiter->namespace : NULL,
                                            waiter ? waiter->name : NULL, note->text},
                   relay->context);
}

void shim_explain_rebalance(struct shim *shim, rebalance_receiver *receive, void *context)
{
    core_explain_moves(shim->core, relay_note, &(struct relay){receive, context});
}
