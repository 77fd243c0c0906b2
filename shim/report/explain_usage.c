#include "shim/report/explain_usage.h"

#include "base/k8s/units.h"
#include "base/text.h"
#include "shim/report/limit_view.h"

/* One resource's amounts in a line, which all have the unit that suits `largest`. */
struct line {
    struct buffer text;
    atom_t resource;
    amount_t largest;
};

static struct quantity_text format_in(const struct line *line, amount_t amount)
{
    return resource_format_beside(line->resource, amount, line->largest);
}

static void add_amount(struct line *line, amount_t amount, const char *words)
{
    buffer_printf(&line->text, ", %s %s", format_in(line, amount).text, words);
}

static void add_if_listed(struct line *line, const resources_t *amounts, const char *words)
{
    if (resources_find(amounts, line->resource))
        add_amount(line, resources_get(amounts, line->resource), words);
}

static void add_parts(struct line *line, const struct usage_parts *parts)
{
    add_if_listed(line, &parts->stopping, "held by pods that are stopping");
    add_if_listed(line, &parts->reserved, "reserved for pods that have yet to start");
}

static void end_line(struct explanation *explanation, const char *title, struct line *line)
{
    explanation_add(explanation, title, NO_LINK, "%s.", line->text.data);
    buffer_clear(&line->text);
}

void explanation_add_node_usage(struct explanation *explanation, const char *title,
                                const struct node_view *node)
{
    SCOPED(usage_parts_clear) struct usage_parts parts = {0};
    core_add_node_parts(explanation->query->shim->core, node->name, &parts);
    VEC_EACH (room, &node->spec->allocatable) {
        struct line line = {.resource = room->name, .largest = room->amount};
        buffer_printf(&line.text, "Of %s, %s of %s in use", room->name,
                      format_in(&line, usage_parts_rest(&parts, node->usage, room->name)).text,
                      format_in(&line, room->amount).text);
        add_parts(&line, &parts);
        add_amount(&line, MAX(room->amount - resources_get(node->usage, room->name), 0), "free");
        end_line(explanation, title, &line);
    }
}

static void add_quota(struct explanation *explanation, const char *title,
                      const struct queue_view *queue, const struct queue_standing *standing)
{
    const struct quota *quota = &queue->spec->quota;
    SCOPED(resources_clear) resources_t all = {0};
    resources_raise(&all, queue->usage);
    resources_raise(&all, &quota->guaranteed);
    resources_raise(&all, &quota->max);
    VEC_EACH (entry, &all) {
        struct line line = {.resource = entry->name, .largest = entry->amount};
        amount_t used = usage_parts_rest(&standing->parts, queue->usage, entry->name),
                 borrowed = resources_get(&standing->borrowed, entry->name);
        buffer_printf(&line.text, "Of %s, %s in use", entry->name, format_in(&line, used).text);
        if (borrowed)
            buffer_printf(&line.text, " (%s its own and %s borrowed)",
                          format_in(&line, used - borrowed).text, format_in(&line, borrowed).text);
        add_parts(&line, &standing->parts);
        add_if_listed(&line, &quota->guaranteed, "guaranteed");
        add_if_listed(&line, &standing->lent, "lent to other queues");
        if (resources_get(&quota->kept, line.resource))
            add_if_listed(&line, &quota->kept, "never lent");
        add_if_listed(&line, &quota->max, "at most");
        end_line(explanation, title, &line);
    }
    if (quota->max_applications)
        explanation_add(explanation, title, NO_LINK, "Of applications, %zu run, %lld at most.",
                        queue->running_applications, (long long)quota->max_applications);
}

static void add_limit(struct explanation *explanation, const char *title,
                      const struct limit_standing *limit)
{
    bool is_anyone = text_equal(limit->name, ANYONE), is_pattern = is_anyone && !limit->is_group;
    SCOPED_BUFFER struct buffer text = {0};
    VEC_EACH (max, &limit->quota->max) {
        struct line line = {.resource = max->name, .largest = max->amount};
        buffer_printf(&text, "%s%s ", text.size ? ", " : "", max->name);
        if (!is_pattern)
            buffer_printf(&text, "%s of ",
                          format_in(&line, resources_get(limit->usage, max->name)).text);
        buffer_add(&text, format_in(&line, max->amount).text);
    }
    if (limit->quota->max_applications) {
        buffer_printf(&text, "%sapplications ", text.size ? ", " : "");
        if (!is_pattern)
            buffer_printf(&text, "%lld of ", (long long)limit->running_applications);
        buffer_printf(&text, "%lld", (long long)limit->quota->max_applications);
    }
    if (!text.size)
        return;
    if (is_anyone)
        explanation_add(explanation, title, NO_LINK, "%s %s.",
                        is_pattern ? "A user with no limit of their own may use"
                                   : "The groups with no limit of their own together use",
                        text.data);
    else
        explanation_add(explanation, title, NO_LINK, "%s %s uses %s.",
                        limit->is_group ? "Group" : "User", limit->name, text.data);
}

void explanation_add_queue_usage(struct explanation *explanation, const char *title,
                                 const struct queue_view *queue)
{
    const struct explain_query *query = explanation->query;
    SCOPED(queue_standings_clear) struct queue_standings standings;
    SCOPED(limit_audience_clear) struct limit_audience audience;
    core_find_standings(query->shim->core, &standings);
    limit_audience_fill(&audience, query->shim, query->visibility);
    const struct queue_standing *standing = queue_standing_of(&standings, queue->spec->path);
    add_quota(explanation, title, queue, standing);
    size_t seen = 0;
    VEC_EACH (limit, &standing->limits) {
        if (limit_audience_sees(&audience, limit) && seen++ < LIMITS_LISTED_MAX)
            add_limit(explanation, title, limit);
    }
    if (seen > LIMITS_LISTED_MAX)
        explanation_add(explanation, title, NO_LINK,
                        "The limits of %zu more users and groups are less full.",
                        seen - LIMITS_LISTED_MAX);
}
