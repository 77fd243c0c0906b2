/* What `explain node` says of the devices that the node reaches. */
#include "base/text.h"
#include "shim/devices/claim.h"
#include "shim/report/explanation.h"

enum { DEVICES_LISTED_MAX = 64 };

/* A claim that has the device, and how many do. */
struct holders {
    const struct claim_object *first;
    size_t count;
};

static void note_holder(struct holders *holders, const struct claim_object *claim)
{
    if (!holders->count++ || strcmp(claim->object.key, holders->first->object.key) < 0)
        holders->first = claim;
}

/* Returns one entry for each device. The caller frees them. */
static struct holders *find_holders(const struct shim *shim, const struct node_devices *devices)
{
    struct holders *all = xcalloc(devices->devices.count + 1, sizeof *all);
    SCOPED(counts_clear) struct counts places = {0};
    for (size_t i = 0; i < devices->devices.count; i++)
        counts_add(&places, devices->devices.items[i], (int64_t)i + 1);
    MAP_EACH (claim, &shim->store.objects[KIND_RESOURCE_CLAIM], struct claim_object) {
        for (size_t i = 0; claim->allocation && i < claim->allocation->results.count; i++) {
            const struct device_result *result = &claim->allocation->results.items[i];
            int64_t place = counts_get(&places, result->device);
            if (place && !result->is_admin)
                note_holder(&all[place - 1], claim);
        }
    }
    return all;
}

static void describe_use(const struct explain_query *query, const struct device *device,
                         const struct holders *holders, struct buffer *out)
{
    const struct claim_object *claim = holders->first;
    if (!claim)
        buffer_add(out, device_is_in_use(device) ? "is held for a pod to come" : "is free");
    else if (holders->count > 1)
        buffer_printf(out, "is shared by %zu requests", holders->count);
    else if (!visibility_includes(query->visibility, claim->object.namespace))
        buffer_add(out, "is in use");
    else
        buffer_printf(out, "is allocated to claim %s%s", claim->object.key,
                      claim_payer(query->shim, claim) ? "" : ", which no running pod uses");
    if (device->consumed.count) {
        buffer_add(out, ", with ");
        resources_describe(&device->consumed, NULL, out);
        buffer_add(out, " taken");
    }
    VEC_EACH (taint, &device->taints)
        buffer_printf(out, ", and has taint %s", taint->key);
}

void explanation_add_devices(struct explanation *explanation, const char *title,
                             const struct node_devices *devices)
{
    if (!devices)
        return;
    struct holders *holders = find_holders(explanation->query->shim, devices);
    size_t listed = 0, idle = 0;
    for (size_t i = 0; i < devices->devices.count; i++) {
        const struct device *device = devices->devices.items[i];
        bool is_idle = !device_is_in_use(device) && !device->taints.count;
        idle += is_idle;
        if (is_idle || listed++ >= DEVICES_LISTED_MAX)
            continue;
        SCOPED_BUFFER struct buffer use = {0};
        describe_use(explanation->query, device, &holders[i], &use);
        explanation_add(explanation, title, NO_LINK, "Device %s/%s/%s %s.", device->driver,
                        device->pool, device->name, use.data);
    }
    free(holders);
    if (listed > DEVICES_LISTED_MAX)
        explanation_add(explanation, title, NO_LINK, "%zu more are in use or tainted.",
                        listed - DEVICES_LISTED_MAX);
    explanation_add(explanation, title, NO_LINK,
                    "Of the %u in reach, %zu %s neither allocated nor tainted.",
                    devices->devices.count, idle, idle == 1 ? "is" : "are");
    if (devices->skipped_pool)
        explanation_add(explanation, title, NO_LINK,
                        "Pool %s is skipped, since it is incomplete or invalid.",
                        devices->skipped_pool);
}
