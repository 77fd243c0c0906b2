/* core/cycle/held_room.h: the part of the checkpoint that has the room which is held for a minute,
 * for the replacements of services' pods and of gangs' members. It also has the pod sets that come
 * later and have come, whose room is no longer held without limit. */
#pragma once

#include "core/checkpoint.h"

/* Returns the app's whole name, which lasts as long as the checkpoint. */
atom_t checkpoint_name_app(struct core_checkpoint *checkpoint, const struct app *app);
/* Keeps the first CHECKPOINT_ENTRIES_MAX of each kind. */
void held_room_save(const struct core *core, struct core_checkpoint *out);
/* `apps` has the core's apps by name. A service or gang that has no pod left gets nothing, since
 * only a pod shows what its replacement will need. */
void held_room_restore(struct core *core, const struct core_checkpoint *checkpoint,
                       const struct map *apps);
