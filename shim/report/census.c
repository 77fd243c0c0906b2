#include "shim/report/census.h"

#include "core/standing.h"
#include "core/usage.h"
#include "shim/apps/countdown.h"
#include "shim/apps/job.h"
#include "shim/devices/state.h"
#include "shim/pods/time_limit.h"
#include "shim/report/job_view.h"

/* A pod of a job that is queued whole stood in line as that job. */
static struct started_work work_of(const struct shim *shim, const struct pod *pod)
{
    const struct job *job = job_of(shim, pod);
    const struct pod_facts *facts = &pod->facts;
    if (!job || !job->application || !job_is_active(job) || job->application->has_groups)
        return (struct started_work){pod->object.name, facts->common->priority, facts->created_ms,
                                     MAX(facts->bound_ms, facts->created_ms)};
    struct job_view view = job_view(job);
    return (struct started_work){view.name, view.priority,
                                 MAX(view.created_ms, job_progress(job)->queued_ms),
                                 job->stage_since_ms};
}

static bool is_backfill(const struct shim *shim, const struct pod *pod)
{
    struct started_work work = work_of(shim, pod);
    return core_passed_reservation(pod->info, &work) != NULL;
}

static void note_any(const char *queue UNUSED, int64_t start_ms UNUSED, void *is_any)
{
    *(bool *)is_any = true;
}

void shim_each_running_pod(const struct shim *shim, int64_t now_ms, running_visitor *visit,
                           void *context)
{
    bool has_reservations = false;
    shim_each_reservation(shim, note_any, &has_reservations);
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod) {
        const struct requirements *charged = pod_is_live(pod) && pod_node(pod) && pod->application
                                                 ? core_pod_charged(pod->info)
                                                 : NULL;
        if (!charged)
            continue;
        struct time_limit limit = countdown_limit(pod_first_countdown(pod, now_ms));
        struct running_view view = {pod_view(pod).queue, requirements_charge(charged),
                                    .has_time_limit = limit.run_ms || limit.stops_at_ms,
                                    .is_backfill = has_reservations && is_backfill(shim, pod),
                                    .is_surging = core_pod_is_surging(pod->info)};
        visit(&view, context);
    }
}

struct reservation_visit {
    reservation_visitor *visit;
    void *context;
};

static void visit_reservation(const struct reservation_view *view, void *context)
{
    const struct reservation_visit *outer = context;
    const struct object *owner = view->owner;
    outer->visit(as_job(owner) ? job_view(as_job(owner)).queue : pod_view(view->owner).queue,
                 view->start_ms, outer->context);
}

void shim_each_reservation(const struct shim *shim, reservation_visitor *visit, void *context)
{
    core_visit_reservations(shim->core, visit_reservation,
                            &(struct reservation_visit){visit, context});
}

static int compare_drivers(const void *a, const void *b)
{
    return strcmp(((const struct driver_count *)a)->driver,
                  ((const struct driver_count *)b)->driver);
}

driver_counts_t shim_count_devices(const struct shim *shim)
{
    driver_counts_t drivers = {0};
    VEC_EACH (slot, &shim->devices->slots) {
        const struct device *device = *slot;
        if (!device)
            continue;
        if (!VEC_ANY(each, &drivers, each->driver == device->driver))
            VEC_PUSH(&drivers, {device->driver});
        enum device_use unused = device->taints.count ? DEVICE_TAINTED : DEVICE_FREE;
        VEC_FIND(each, &drivers, each->driver == device->driver)
            ->devices[device_is_in_use(device) ? DEVICE_USED : unused]++;
    }
    VEC_SORT(&drivers, compare_drivers);
    return drivers;
}

size_t shim_count_skipped_pools(const struct shim *shim)
{
    return shim->devices->skipped_pools;
}
