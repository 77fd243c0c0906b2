#include "web/lists.h"

#include "base/text.h"

bool call_has_one_of(struct call *call, const char *parameter, const char *const *words)
{
    const char *value = call_parameter(call, parameter);
    if (!value || words_find(words, value) >= 0)
        return true;
    SCOPED_BUFFER struct buffer all = {0};
    for (const char *const *word = words; *word; word++)
        buffer_printf(&all, "%s%s", word == words ? "" : (word[1] ? ", " : " or "), *word);
    call_fail(call, 400, "%s is %s, not \"%.40s\"", parameter, all.data, value);
    return false;
}

atom_t lists_choose_resource(const struct call *call)
{
    const struct core *core = shim_core(((const struct site *)call->context)->shim);
    const struct resource *most = NULL;
    atom_t cpu = NULL;
    VEC_EACH (each, core_capacity(core)) {
        if (text_equal(each->name, call_parameter(call, "resource")))
            return each->name;
        if (core_is_accelerator(core, each->name) && (!most || each->amount > most->amount))
            most = each;
        cpu = text_equal(each->name, "cpu") ? each->name : cpu;
    }
    return most ? most->name : cpu;
}

void lists_write_parts(const struct usage_parts *parts, struct tree *row)
{
    resources_write(&parts->stopping, tree_add_map(row, "stopping"));
    resources_write(&parts->reserved, tree_add_map(row, "reserved"));
}
