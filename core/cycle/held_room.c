#include "core/cycle/held_room.h"

#include "base/text.h"
#include "core/pending/service.h"
#include "core/pending/state.h"

atom_t checkpoint_name_app(struct core_checkpoint *checkpoint, const struct app *app)
{
    SCOPED_TEXT char *name = xasprintf("%s%s", app->name, text_or(app->uid, ""));
    return *VEC_ADD(&checkpoint->app_names) = atom_new(name);
}

static void save_losses(const struct workload *gang, struct core_checkpoint *out)
{
    VEC_EACH (set, &gang->pod_sets) {
        const struct set_progress *progress = set_progress(set);
        VEC_EACH (until_ms, &progress->losses) {
            if (out->losses.count < CHECKPOINT_ENTRIES_MAX)
                VEC_PUSH(&out->losses, {checkpoint_name_app(out, gang->unit.app), set->name,
                                        progress->present, *until_ms});
        }
    }
}

static void save_arrivals(const struct core *core, bool are_short, struct core_checkpoint *out)
{
    EACH_UNIT (unit, core) {
        const struct workload *gang = as_gang(unit);
        if (!job_is(gang, ADMISSION_DONE))
            continue;
        VEC_EACH (set, &gang->pod_sets) {
            if (set->comes_later && set_progress(set)->most_present >= MAX(set->least, 1) &&
                (pod_set_lacking(set) > 0) == are_short &&
                out->arrivals.count < CHECKPOINT_ENTRIES_MAX)
                VEC_PUSH(&out->arrivals, {checkpoint_name_app(out, unit->app), set->name,
                                          gang_progress(gang)->admitted_ms});
        }
    }
}

static int64_t count_nominated(const struct core *core, const struct service *service)
{
    int64_t count = 0;
    LIST_EACH (each, &service->waiting, struct pod_info_rare, in_service)
        count += service_pod_is_nominated(core, each->pod);
    return count;
}

void held_room_save(const struct core *core, struct core_checkpoint *out)
{
    SCOPED(counts_clear) struct counts earlier = {0};
    LIST_EACH (vacancy, &core->vacancies, struct vacancy, link) {
        const struct service *service = vacancy->service;
        const struct node *node = vacancy_node(vacancy);
        if (out->vacancies.count == CHECKPOINT_ENTRIES_MAX)
            break;
        counts_add(&earlier, service,
                   counts_get(&earlier, service) ? 1 : 1 + count_nominated(core, service));
        VEC_PUSH(&out->vacancies,
                 {service->namespace, service->name, node ? node->name : NULL,
                  service->placed + counts_get(&earlier, service), vacancy->queued_ms,
                  vacancy->until_ms ? vacancy->until_ms : core->now_ms + REPLACEMENT_MS,
                  !vacancy->unit});
    }
    EACH_UNIT (unit, core) {
        if (unit->is_gang)
            save_losses(as_gang(unit), out);
    }
    /* If not all fit, a set that is whole can do without, unless it loses a pod meanwhile. */
    save_arrivals(core, true, out);
    save_arrivals(core, false, out);
}

/* Keeps for each service the pod that is likeliest to be like one that went: its oldest on a node,
 * or else one that waits. */
static void note_example(struct map *examples, struct pod_info *pod)
{
    if (!pod || !pod->service || pod->footprint.app->gang)
        return;
    const struct pod_info *old = map_get_bytes(examples, &pod->service, sizeof(void *));
    if (!old || FIRST_DIFFERENCE(COMPARE(!pod->footprint.node, !old->footprint.node),
                                 footprint_compare_age(&pod->footprint, &old->footprint)) < 0)
        map_put_bytes(examples, &pod->service, sizeof(void *), pod);
}

static void restore_vacancy(struct core *core, const struct saved_vacancy *saved,
                            const struct map *examples, const struct counts *nominated)
{
    const struct service *service = service_find(core, saved->namespace, saved->service);
    const struct pod_info *like = map_get_bytes(examples, &service, sizeof(void *));
    if (!like || saved->until_ms <= core->now_ms ||
        service->placed + counts_get(nominated, service) + (int64_t)service->vacancies.count >=
            saved->replicas)
        return;
    struct vacancy *vacancy = vacancy_restore(core, like, saved->queued_ms,
                                              MIN(saved->until_ms, core->now_ms + REPLACEMENT_MS));
    if (!saved->has_only_age)
        vacancy_reserve_again(core, vacancy, like,
                              saved->node ? nodes_find(&core->nodes, saved->node) : NULL);
}

static void restore_vacancies(struct core *core, const struct core_checkpoint *checkpoint)
{
    struct map examples = {0};
    SCOPED(counts_clear) struct counts nominated = {0};
    LIST_EACH (app, &core->apps, struct app, link) {
        EACH_WAITING (pod, app) {
            note_example(&examples, pod);
            if (pod->service && service_pod_is_nominated(core, pod))
                counts_add(&nominated, pod->service, 1);
        }
        EACH_PLACED (pod, app)
            note_example(&examples, as_pod(pod));
    }
    VEC_EACH (saved, &checkpoint->vacancies)
        restore_vacancy(core, saved, &examples, &nominated);
    map_clear(&examples);
}

static struct pod_set *find_set(const struct app *app, const char *name)
{
    return app && app->gang ? VEC_FIND(each, &app->gang->pod_sets, text_equal(each->name, name))
                            : NULL;
}

/* The gang's first review then sees who has come or gone since. */
static void restore_loss(struct core *core, const struct saved_loss *saved, const struct app *app)
{
    struct pod_set *set = find_set(app, saved->pod_set);
    if (!set || saved->until_ms <= core->now_ms)
        return;
    struct set_progress *progress = set_progress_ensure(set);
    VEC_PUSH(&progress->losses, MIN(saved->until_ms, core->now_ms + REPLACEMENT_MS));
    progress->present = MIN(saved->present, set->least);
    progress->most_present = MIN(progress->present + (int64_t)progress->losses.count, set->least);
}

static void restore_arrival(const struct saved_arrival *saved, const struct app *app)
{
    struct pod_set *set = find_set(app, saved->pod_set);
    /* The job may have been admitted again since. */
    if (set && job_is(app->gang, ADMISSION_DONE) &&
        gang_progress(app->gang)->admitted_ms <= saved->admitted_ms)
        set_progress_ensure(set)->most_present = set->least;
}

void held_room_restore(struct core *core, const struct core_checkpoint *checkpoint,
                       const struct map *apps)
{
    if (checkpoint->vacancies.count)
        restore_vacancies(core, checkpoint);
    VEC_EACH (saved, &checkpoint->losses)
        restore_loss(core, saved, map_get(apps, saved->app));
    VEC_EACH (saved, &checkpoint->arrivals)
        restore_arrival(saved, map_get(apps, saved->app));
}
