/* Evaluates a program. An error is a value, which all but the logical operators, their macros and
 * the branches that are not taken pass on. */
#include "base/buffer.h"
#include "base/cel/program.h"

static struct value evaluate(struct evaluation *evaluation, const struct expr *expr);

static struct value operand(struct evaluation *evaluation, const struct expr *expr, size_t index)
{
    return evaluate(evaluation, expr->operands.items[index]);
}

/* Returns a bool or an error. */
static struct value condition(struct evaluation *evaluation, const struct expr *expr)
{
    struct value value = evaluate(evaluation, expr);
    return value.type == VALUE_BOOL || value.type == VALUE_ERROR
               ? value
               : cel_fail(evaluation, "a bool is needed, but the value is of type %s",
                          cel_type_name(value));
}

static bool accepts(const char *signature, const struct value *args, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (signature[i] != '*' && signature[i] != (char)args[i].type)
            return false;
    }
    return !signature[count];
}

static struct value refuse_call(const struct call *call, const char *name)
{
    SCOPED_BUFFER struct buffer types = {0};
    for (size_t i = 0; i < call->count; i++)
        buffer_printf(&types, "%s%s", i ? ", " : "", cel_type_name(call->args[i]));
    return cel_fail(call->evaluation, "no such overload: %s for %s", name + (*name == '.'),
                    buffer_text(&types));
}

static struct value evaluate_call(struct evaluation *evaluation, const struct expr *expr)
{
    struct value args[ARGUMENTS_MAX];
    struct call call = {evaluation, expr, args, expr->operands.count};
    for (size_t i = 0; i < call.count; i++) {
        if ((args[i] = operand(evaluation, expr, i)).type == VALUE_ERROR)
            return args[i];
        /* Most functions read all of a text. */
        bool is_text = args[i].type == VALUE_STRING || args[i].type == VALUE_VERSION;
        if (is_text && !cel_charge(evaluation, args[i].size / 10))
            return cel_too_costly();
    }
    const char *name = expr->function->name;
    for (const struct function *each = expr->function; text_equal(each->name, name); each++) {
        call.variant = each->variant;
        if (accepts(each->signature, args, call.count))
            return each->run(&call);
    }
    return refuse_call(&call, name);
}

static struct value evaluate_container(struct evaluation *evaluation, const struct expr *expr)
{
    struct value *items = cel_new_items(evaluation, expr->operands.count);
    size_t count = 0;
    if (!items)
        return cel_too_costly();
    for (size_t i = 0; i < expr->operands.count; i++) {
        struct value item = operand(evaluation, expr, i);
        if (item.type == VALUE_ERROR)
            return item;
        /* A key that comes again only gets a new value. */
        const struct value *earlier =
            expr->kind == EXPR_MAP && i % 2
                ? cel_map_find(evaluation,
                               (struct value){VALUE_MAP, .size = count / 2, .items = items},
                               items[count - 1])
                : NULL;
        items[earlier ? (size_t)(earlier - items) : count] = item;
        count = earlier ? count - 1 : count + 1;
    }
    return expr->kind == EXPR_LIST ? LIST_VALUE(items, count)
                                   : (struct value){VALUE_MAP, .size = count / 2, .items = items};
}

/* Returns NULL if the container has no such key or position, or is none. */
static const struct value *look_up(struct evaluation *evaluation, struct value container,
                                   struct value key)
{
    static const struct value empty_map = {VALUE_MAP};
    if (container.type == VALUE_LIST && key.type == VALUE_INT)
        return (uint64_t)key.number < container.size ? &container.items[key.number] : NULL;
    const struct value *found =
        container.type == VALUE_MAP ? cel_map_find(evaluation, container, key) : NULL;
    return !found && container.has_every_key ? &empty_map : found;
}

/* Once a step of a path is optional, the later ones are too. */
static struct value evaluate_index(struct evaluation *evaluation, const struct expr *expr)
{
    struct value container = operand(evaluation, expr, 0), key = operand(evaluation, expr, 1);
    if (container.type == VALUE_ERROR || key.type == VALUE_ERROR)
        return container.type == VALUE_ERROR ? container : key;
    bool is_optional = expr->kind == EXPR_OPTIONAL_INDEX || container.type == VALUE_OPTIONAL;
    if (container.type == VALUE_OPTIONAL && container.size)
        container = container.items[0];
    if (container.type == VALUE_LIST && key.type != VALUE_INT)
        return cel_fail(evaluation, "a list has no index of type %s", cel_type_name(key));
    const struct value *found = look_up(evaluation, container, key);
    if (expr->kind == EXPR_HAS)
        return BOOL_VALUE(found);
    if (is_optional)
        return cel_optional(evaluation, found);
    if (found)
        return *found;
    if (key.type == VALUE_STRING)
        return cel_fail(evaluation, "no such key: %.*s", SHOWN(key));
    return key.type == VALUE_INT
               ? cel_fail(evaluation, "no such key or index: %lld", (long long)key.number)
               : cel_fail(evaluation, "no such key of type %s", cel_type_name(key));
}

/* Folds one more condition into `*so_far`, and returns true if that settles it. The decisive truth
 * wins over an error, in either order. */
static bool settles(struct value *so_far, struct value next, bool decisive)
{
    bool is_decisive = next.type == VALUE_BOOL && next.number == decisive;
    if (is_decisive || so_far->type != VALUE_ERROR)
        *so_far = next;
    return is_decisive;
}

static struct value evaluate_logical(struct evaluation *evaluation, const struct expr *expr)
{
    struct value result = BOOL_VALUE(expr->kind == EXPR_AND);
    VEC_EACH (each, &expr->operands) {
        if (settles(&result, condition(evaluation, *each), expr->kind == EXPR_OR))
            break;
    }
    return result;
}

static struct value evaluate_fallback(struct evaluation *evaluation, const struct expr *expr)
{
    struct value optional = operand(evaluation, expr, 0);
    if (optional.type == VALUE_ERROR)
        return optional;
    if (optional.type != VALUE_OPTIONAL)
        return cel_fail(evaluation,
                        "an optional is needed, as from a.?b, but the value is of type %s",
                        cel_type_name(optional));
    if (!optional.size)
        return operand(evaluation, expr, 1);
    return expr->kind == EXPR_OR_VALUE ? optional.items[0] : optional;
}

/* One variable is a list's item or a map's key. Two are the position or key, and the item. */
static void assign(struct evaluation *evaluation, const struct expr *loop, struct value range,
                   size_t index)
{
    struct value *variables = &evaluation->variables[loop->slot];
    bool is_map = range.type == VALUE_MAP;
    variables[0] = is_map ? range.items[2 * index] : INT_VALUE((int64_t)index);
    if (!is_map || loop->declared > 1)
        variables[loop->declared - 1] = range.items[is_map ? 2 * index + 1 : index];
}

static struct value quantify(struct evaluation *evaluation, const struct expr *loop,
                             struct value range)
{
    struct value result = BOOL_VALUE(loop->kind == EXPR_ALL);
    for (size_t i = 0; i < range.size && cel_charge(evaluation, 1); i++) {
        assign(evaluation, loop, range, i);
        if (settles(&result, condition(evaluation, loop->operands.items[1]),
                    loop->kind == EXPR_EXISTS))
            break;
    }
    return result;
}

static struct value collect(struct evaluation *evaluation, const struct expr *loop,
                            struct value range)
{
    struct value *items = cel_new_items(evaluation, range.size);
    bool transforms = loop->kind == EXPR_TRANSFORM,
         filters = !transforms || loop->operands.count > 2;
    size_t count = 0;
    if (!items)
        return cel_too_costly();
    for (size_t i = 0; i < range.size; i++) {
        assign(evaluation, loop, range, i);
        struct value keeps =
            filters ? condition(evaluation, loop->operands.items[1]) : BOOL_VALUE(true);
        if (keeps.type == VALUE_ERROR)
            return keeps;
        if (!keeps.number)
            continue;
        items[count] = transforms ? operand(evaluation, loop, loop->operands.count - 1)
                                  : evaluation->variables[loop->slot];
        if (items[count++].type == VALUE_ERROR)
            return items[count - 1];
    }
    return loop->kind == EXPR_EXISTS_ONE ? BOOL_VALUE(count == 1) : LIST_VALUE(items, count);
}

static struct value evaluate_loop(struct evaluation *evaluation, const struct expr *loop)
{
    struct value range = operand(evaluation, loop, 0);
    if (range.type == VALUE_ERROR)
        return range;
    if (range.type != VALUE_LIST && range.type != VALUE_MAP)
        return cel_fail(evaluation, "a list or map is needed, but the value is of type %s",
                        cel_type_name(range));
    return loop->kind == EXPR_ALL || loop->kind == EXPR_EXISTS ? quantify(evaluation, loop, range)
                                                               : collect(evaluation, loop, range);
}

static struct value evaluate(struct evaluation *evaluation, const struct expr *expr)
{
    if (!cel_charge(evaluation, 1))
        return cel_too_costly();
    struct value first;
    switch (expr->kind) {
    case EXPR_LITERAL:
        return expr->literal;
    case EXPR_VARIABLE:
        return evaluation->variables[expr->slot];
    case EXPR_LIST:
    case EXPR_MAP:
        return evaluate_container(evaluation, expr);
    case EXPR_CALL:
        return evaluate_call(evaluation, expr);
    case EXPR_INDEX:
    case EXPR_OPTIONAL_INDEX:
    case EXPR_HAS:
        return evaluate_index(evaluation, expr);
    case EXPR_AND:
    case EXPR_OR:
        return evaluate_logical(evaluation, expr);
    case EXPR_CONDITION:
        first = condition(evaluation, expr->operands.items[0]);
        return first.type == VALUE_ERROR ? first : operand(evaluation, expr, first.number ? 1 : 2);
    case EXPR_OR_VALUE:
    case EXPR_OR_OPTIONAL:
        return evaluate_fallback(evaluation, expr);
    case EXPR_BIND:
        /* An error counts only where the variable is used. */
        first = operand(evaluation, expr, 0);
        evaluation->variables[expr->slot] = first;
        return operand(evaluation, expr, 1);
    default:
        return evaluate_loop(evaluation, expr);
    }
}

enum cel_answer cel_evaluate(const struct cel_program *program, const struct cel_device *device,
                             uint64_t *cost, struct error *err)
{
    struct evaluation evaluation = {0};
    evaluation.variables = must(cel_new_items(&evaluation, program->slots));
    evaluation.variables[0] = cel_device_value(&evaluation, device);
    struct value result = condition(&evaluation, program->root);
    /* Nothing absorbs this error. */
    if (evaluation.cost > CEL_COST_MAX)
        result = cel_too_costly();
    if (result.type == VALUE_ERROR)
        error_format(err, "%s", result.text);
    if (cost)
        *cost += evaluation.cost;
    VEC_EACH (block, &evaluation.blocks)
        free(*block);
    VEC_CLEAR(&evaluation.blocks);
    return result.type == VALUE_ERROR ? CEL_FAILED : result.number ? CEL_TRUE : CEL_FALSE;
}
