#include "core/checkpoint.h"

#include "base/text.h"
#include "core/cycle/held_room.h"
#include "core/plan/relocation.h"

/* A creation time is cut to the second, and comes from another machine's clock. */
enum { CREATION_SLACK_MS = 2000 };

uint64_t core_moves_version(const struct core *core)
{
    return core->moves.version;
}

uint64_t core_cascades_version(const struct core *core)
{
    return core->moves.cascade_version;
}

void core_checkpoint_clear(struct core_checkpoint *checkpoint)
{
    VEC_CLEAR(&checkpoint->moves);
    VEC_CLEAR(&checkpoint->rests);
    VEC_CLEAR(&checkpoint->starts);
    VEC_CLEAR(&checkpoint->pods);
    VEC_CLEAR(&checkpoint->apps);
    VEC_CLEAR(&checkpoint->vacancies);
    VEC_CLEAR(&checkpoint->losses);
    VEC_CLEAR(&checkpoint->arrivals);
    atoms_clear(&checkpoint->app_names);
}

/* See job_set for a job that has no real creation time. */
static int64_t saved_age_ms(const struct pod_info *pod)
{
    int64_t real_ms = pod->footprint.disruption->real_created_ms;
    return real_ms || !pod->is_job ? real_ms : pod->footprint.created_ms;
}

static struct saved_ref ref_of(const struct pod_info *pod, struct core_checkpoint *out)
{
    if (!pod)
        return (struct saved_ref){0};
    const struct footprint *own = &pod->footprint;
    return (struct saved_ref){checkpoint_name_app(out, own->app), pod->is_job ? "" : own->name,
                              saved_age_ms(pod)};
}

static void save_move(const struct move *move, struct core_checkpoint *out)
{
    if (move->state >= MOVE_WITHDRAWN) {
        VEC_PUSH(&out->rests,
                 {move->group,
                  MAX(move->rest_until_ms, move->state == MOVE_WITHDRAWN ? move->deadline_ms : 0)});
        return;
    }
    struct saved_move saved = {ref_of(move->pod, out),
                               ref_of(move->waiter ? move->waiter->leader : NULL, out),
                               move->kind,
                               move->surges,
                               move->controller,
                               move->group,
                               move->source,
                               move->destination,
                               move->ready_replicas,
                               move->started_ms,
                               move->deadline_ms};
    saved.pod.app = checkpoint_name_app(out, move->app);
    VEC_PUSH(&out->moves, saved);
}

/* Whether a waiting pod's age shows that it belongs to its application's latest cascade. */
static bool came_in_cascade(const struct pod_info *pod)
{
    const struct app *app = pod->footprint.app;
    int64_t created_ms = pod->footprint.disruption->real_created_ms;
    return pod->is_job || (created_ms + CREATION_SLACK_MS > app_progress(app)->cascade_ms &&
                           created_ms <= app_progress(app)->replaced_until_ms);
}

/* A pod of an earlier cascade needs a row of its own, unless `save_pod` gives it one. */
static void save_cascade_of(const struct pod_info *pod, struct core_checkpoint *out)
{
    const struct app *app = pod->footprint.app;
    if (pod_info_rare(pod)->cascade_ms &&
        (pod_info_rare(pod)->cascade_ms != app_progress(app)->cascade_ms ||
         !came_in_cascade(pod)) &&
        !pod->was_moved && !pod->footprint.won_ms && (pod->is_job || !core_app_job(app)))
        VEC_PUSH(&out->pods, {ref_of(pod, out), .cascade_ms = pod_info_rare(pod)->cascade_ms});
}

/* A cascade lasts while a pod of it waits, or may yet come. Returns when the oldest began. */
static int64_t save_cascades(const struct core *core, struct core_checkpoint *out)
{
    int64_t oldest_ms = NEVER;
    LIST_EACH (app, &core->apps, struct app, link) {
        int64_t began_ms = app_progress(app)->replaced_until_ms > core->now_ms
                               ? app_progress(app)->cascade_ms
                               : NEVER;
        EACH_WAITING (pod, app) {
            began_ms = pod_info_rare(pod)->cascade_ms
                           ? MIN(began_ms, pod_info_rare(pod)->cascade_ms)
                           : began_ms;
            save_cascade_of(pod, out);
        }
        if (began_ms != NEVER && app_progress(app)->cascade_ms)
            VEC_PUSH(&out->apps, {checkpoint_name_app(out, app), app_progress(app)->cascade_ms,
                                  app_progress(app)->replaced_until_ms});
        oldest_ms = MIN(oldest_ms, began_ms);
    }
    return oldest_ms;
}

static void save_pod(const struct pod_info *pod, int64_t since_ms, struct core_checkpoint *out)
{
    const struct app *app = pod->footprint.app;
    /* A job's pods have won their place with it, but for those that it has grown by. */
    const struct pod_info *job = pod->is_job ? NULL : core_app_job(app);
    if (app && (!job || pod->footprint.won_ms > job->footprint.won_ms) &&
        (pod->was_moved || pod->footprint.won_ms >= since_ms))
        VEC_PUSH(&out->pods, {ref_of(pod, out), pod->footprint.won_ms,
                              pod_info_rare(pod)->cascade_ms, pod->was_moved});
}

static int compare_refs(const struct saved_ref *a, const struct saved_ref *b)
{
    return FIRST_DIFFERENCE(strcmp(a->app, b->app), strcmp(a->name, b->name));
}

static int compare_by_name(const void *a, const void *b)
{
    return compare_refs(&((const struct saved_pod *)a)->pod, &((const struct saved_pod *)b)->pod);
}

static int compare_latest_pod(const void *left, const void *right)
{
    const struct saved_pod *a = left, *b = right;
    int order = COMPARE(MAX(b->won_ms, b->pod.created_ms), MAX(a->won_ms, a->pod.created_ms));
    return order ? order : compare_refs(&a->pod, &b->pod);
}

static int compare_latest_app(const void *left, const void *right)
{
    const struct saved_app *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->replaced_until_ms, a->replaced_until_ms),
                            strcmp(a->app, b->app));
}

struct core_checkpoint core_save(const struct core *core)
{
    struct core_checkpoint out = {0};
    LIST_EACH (move, &core->moves.active, struct move, link)
        save_move(move, &out);
    VEC_EACH (each, &core->moves.recent)
        VEC_PUSH(&out.starts, {each->node, each->namespace, each->at_ms});
    held_room_save(core, &out);
    int64_t since_ms = save_cascades(core, &out);
    const struct counts *remembered = &core->moves.remembered;
    for (size_t i = 0; i < remembered->capacity; i++) {
        if (remembered->entries[i].value)
            save_pod(remembered->entries[i].key, since_ms, &out);
    }
    VEC_SORT(&out.pods, compare_latest_pod);
    VEC_SORT(&out.apps, compare_latest_app);
    out.pods.count = MIN(out.pods.count, CHECKPOINT_ENTRIES_MAX);
    out.apps.count = MIN(out.apps.count, CHECKPOINT_ENTRIES_MAX);
    return out;
}

struct finder {
    struct map apps;
    const struct app *app; /* The one whose pods are in `pods`. */
    struct map pods;
};

static struct pod_info *find_pod(struct finder *finder, const struct saved_ref *ref)
{
    struct app *app = ref->app && ref->name ? map_get(&finder->apps, ref->app) : NULL;
    if (!app || !*ref->name)
        return app ? core_app_job(app) : NULL;
    if (finder->app != app) {
        finder->app = app;
        map_clear(&finder->pods);
        EACH_WAITING (pod, app)
            map_put(&finder->pods, pod->footprint.name, pod);
        EACH_PLACED (pod, app) {
            if (as_pod(pod))
                map_put(&finder->pods, pod->name, pod);
        }
    }
    struct pod_info *pod = map_get(&finder->pods, ref->name);
    return pod && saved_age_ms(pod) == ref->created_ms ? pod : NULL;
}

static void restore_app(struct app *app, const struct saved_app *saved)
{
    app_progress_ensure(app)->cascade_ms = saved->cascade_ms;
    app->progress->replaced_until_ms = saved->replaced_until_ms;
    EACH_WAITING (pod, app) {
        if (came_in_cascade(pod))
            pod_info_set_cascade(pod, app_progress(app)->cascade_ms);
    }
}

static void restore_pod(struct core *core, struct pod_info *pod, const struct saved_pod *saved)
{
    pod->was_moved = saved->was_moved;
    pod_info_set_cascade(pod, saved->cascade_ms);
    pod->footprint.won_ms = saved->won_ms;
    moves_remember(core, pod);
    if (!pod->is_job)
        return;
    EACH_PLACED (member, pod->footprint.app) {
        member->won_ms = saved->won_ms;
        moves_remember(core, as_pod(member));
    }
}

static void consider(const struct move *move, struct pod_info *pod, struct pod_info **newest)
{
    if (!pod || pod_info_rare(pod)->move || pod->unit ||
        footprint_controller(&pod->footprint) != move->controller || pod->footprint.terminating ||
        pod->footprint.disruption->real_created_ms + CREATION_SLACK_MS < move->started_ms)
        return;
    /* One that is not Ready yet is the likelier. */
    const struct disruption *own = pod->footprint.disruption,
                            *other = *newest ? (*newest)->footprint.disruption : NULL;
    if (!other || FIRST_DIFFERENCE(COMPARE(own->unready, other->unready),
                                   COMPARE(own->real_created_ms, other->real_created_ms)) > 0)
        *newest = pod;
}

/* It may have come after the record was written. */
static struct pod_info *find_replacement(const struct move *move)
{
    struct pod_info *newest = NULL;
    EACH_WAITING (pod, move->app)
        consider(move, pod, &newest);
    EACH_PLACED (pod, move->app) {
        if (pod->node->name == move->destination)
            consider(move, as_pod(pod), &newest);
    }
    return newest;
}

/* The last leader may have stopped between a write to the pod and one to the record. */
static enum move_state state_shown_by(const struct pod_info *pod, const struct saved_move *saved)
{
    if (!pod || pod->footprint.disruption->leaves_by_ms)
        return MOVE_EVICTED;
    return pod->footprint.disruption->is_detached || (saved->surges && saved->started_ms)
               ? MOVE_SURGING
               : MOVE_QUEUED;
}

/* Its plan is drawn up again ahead of the line, as for any pod that was nominated. */
static void restore_waiter(struct core *core, struct move *move, struct pod_info *waiter)
{
    if (!waiter || !waiter->footprint.in_app.list || waiter->footprint.node)
        return;
    struct workload *gang = waiter->footprint.app->gang;
    if (!pod_info_rare(waiter)->nominated ||
        pod_info_rare(waiter)->nominated == core->nodes.nowhere)
        pod_info_nominate(waiter, move->source);
    move_set_waiter(move, gang ? &gang->unit : unit_for_pod(core, waiter));
    if (!gang)
        list_append(&core->urgent, &move->waiter->progress->urgent);
}

static struct move *add_move(struct core *core, const struct saved_move *saved, struct app *app,
                             enum move_state state)
{
    struct move draft = {.state = state,
                         .kind = saved->kind,
                         .surges = saved->surges || state == MOVE_SURGING,
                         .app = app,
                         .controller = atom_new(saved->controller),
                         .group = atom_new(saved->group),
                         .source = atom_new(saved->source),
                         .destination = atom_new(saved->destination),
                         .ready_replicas = saved->ready_replicas};
    if (state != MOVE_QUEUED) {
        draft.started_ms = saved->started_ms ? saved->started_ms : core->now_ms;
        /* While there was no leader, a replacement could not be bound. */
        draft.deadline_ms = MAX(saved->deadline_ms, core->now_ms + LEAVING_SLACK_MS);
    }
    struct move *move = move_new(core, &draft);
    atom_drop(draft.controller);
    atom_drop(draft.group);
    atom_drop(draft.source);
    atom_drop(draft.destination);
    return move;
}

static void restore_move(struct core *core, struct finder *finder, const struct saved_move *saved)
{
    struct app *app = map_get(&finder->apps, saved->pod.app);
    struct pod_info *pod = find_pod(finder, &saved->pod);
    if (pod && (pod_info_rare(pod)->move || !pod->footprint.node))
        pod = NULL;
    enum move_state state = state_shown_by(pod, saved);
    /* A surge whose start was not recorded lacks its count, so its pod is simply given back. */
    if (!app || (state == MOVE_SURGING && !saved->started_ms))
        return;
    struct move *move = add_move(core, saved, app, state);
    move_set_pod(move, pod);
    if (state == MOVE_EVICTED || pod->footprint.disruption->is_detached)
        move_set_replacement(core, move, find_replacement(move));
    const struct pod_info *replacement = move->replacement;
    if (state != MOVE_QUEUED && !(replacement && replacement->footprint.node))
        move->deadline_ms = MAX(move->deadline_ms, core->now_ms + core->policy->moves.patience_ms);
    if (!replacement || !replacement->footprint.node)
        move_reserve_again(core, move);
    if (pod || replacement)
        restore_waiter(core, move, find_pod(finder, &saved->waiter));
    else
        move_end(core, move);
}

static void restore_rest(struct core *core, const struct saved_rest *saved)
{
    atom_t group = atom_new(saved->group);
    move_new(core, &(struct move){
                       .state = MOVE_BACKOFF, .group = group, .rest_until_ms = saved->until_ms});
    atom_drop(group);
}

void core_restore(struct core *core, int64_t now_ms, struct core_checkpoint *checkpoint)
{
    struct finder finder = {0};
    core->now_ms = now_ms;
    core->review_is_due = true;
    LIST_EACH (app, &core->apps, struct app, link)
        map_put(&finder.apps, checkpoint_name_app(checkpoint, app), app);
    VEC_EACH (saved, &checkpoint->apps) {
        if (map_get(&finder.apps, saved->app))
            restore_app(map_get(&finder.apps, saved->app), saved);
    }
    VEC_SORT(&checkpoint->pods, compare_by_name);
    VEC_EACH (saved, &checkpoint->pods) {
        struct pod_info *pod = find_pod(&finder, &saved->pod);
        if (pod)
            restore_pod(core, pod, saved);
    }
    VEC_EACH (saved, &checkpoint->starts)
        VEC_PUSH(&core->moves.recent,
                 {saved->at_ms, atom_new(saved->node), atom_new(saved->namespace)});
    VEC_EACH (saved, &checkpoint->rests)
        restore_rest(core, saved);
    VEC_EACH (saved, &checkpoint->moves)
        restore_move(core, &finder, saved);
    held_room_restore(core, checkpoint, &finder.apps);
    map_clear(&finder.apps);
    map_clear(&finder.pods);
}
