#include "tests/sim/trace.h"

#include <stdio.h>

#include "base/doc/json.h"
#include "base/text.h"
#include "core/pending/state.h"
#include "shim/store/state.h"

static double seconds(int64_t at_ms)
{
    return (double)(at_ms - SIM_EPOCH_MS) / 1000;
}

void trace_restart(const struct network *network)
{
    printf("%.3f restart\n", seconds(network->now_ms));
}

void trace_write(const struct network *network, const struct write *write)
{
    SCOPED_BUFFER struct buffer body = {0};
    if (write->body)
        json_write(write->body, &body);
    printf("%.3f %s %s/%s %s\n", seconds(network->now_ms), kinds[write->kind].name,
           text_or(write->name, ""), text_or(write->subresource, ""), buffer_text(&body));
}

static void trace_footprint(const struct footprint *each)
{
    printf("state: %s: %s%s in %s, priority %d,", each->node ? each->node->name : "waiting",
           as_reservation(each) ? "room for " : "", each->name,
           each->app ? each->app->queue->spec.path : "no queue", each->priority);
    VEC_EACH (entry, request_of(each))
        printf(" %s=%g", entry->name, amount_to_double(entry->amount) / AMOUNT_ONE);
    if (each->disruption->leaves_by_ms)
        printf(", leaves by %.0f", seconds(each->disruption->leaves_by_ms));
    putchar('\n');
}

void trace_state(const struct shim *shim)
{
    MAP_EACH (node, &shim->core->nodes.by_name, struct node) {
        EACH_ON_NODE (each, node)
            trace_footprint(each);
    }
    LIST_EACH (app, &shim->core->apps, struct app, link) {
        if (app->running)
            printf("state: application %s counts as running\n", app->name);
        EACH_WAITING (pod, app)
            trace_footprint(&pod->footprint);
    }
}
