/* Compiles an expression by recursive descent. Variables become slots, and functions are found by
 * name; their arguments' types are known only when they run. After an error the lexer gives no more
 * tokens, so the descent unwinds by itself. */
#include "base/cel/lexer.h"

struct parser {
    struct lexer lexer;
    struct cel_program *program;
    VEC(const char *) scope; /* The variables' names, by slot. */
    unsigned depth;
};

/* A method or function that does not simply evaluate its arguments. */
static const struct macro {
    const char *name;
    enum expr_kind kind;
    unsigned variables_max, operands_max; /* The operands are those after the variables. */
} macros[] = {
    {".all", EXPR_ALL, 2, 1},
    {".exists", EXPR_EXISTS, 2, 1},
    {".exists_one", EXPR_EXISTS_ONE, 2, 1},
    {".existsOne", EXPR_EXISTS_ONE, 2, 1},
    {".filter", EXPR_FILTER, 1, 1},
    {".map", EXPR_TRANSFORM, 1, 2},
    {".orValue", EXPR_OR_VALUE, 0, 1},
    {".or", EXPR_OR_OPTIONAL, 0, 1},
};

static struct expr *parse_expression(struct parser *parser);

static struct expr *new_expr(struct parser *parser, enum expr_kind kind)
{
    struct expr *expr = xmalloc(sizeof *expr);
    *expr = (struct expr){kind};
    VEC_PUSH(&parser->program->exprs, expr);
    return expr;
}

static void fail_nesting(struct parser *parser)
{
    lexer_fail(&parser->lexer, "it is nested more than %d deep", CEL_DEPTH_MAX);
}

static struct expr *add_operand(struct parser *parser, struct expr *expr, struct expr *operand)
{
    VEC_PUSH(&expr->operands, operand);
    expr->height = MAX(expr->height, operand->height + 1);
    if (expr->height > CEL_DEPTH_MAX)
        fail_nesting(parser);
    return expr;
}

static struct expr *new_parent(struct parser *parser, enum expr_kind kind, struct expr *first)
{
    return add_operand(parser, new_expr(parser, kind), first);
}

static struct expr *new_literal(struct parser *parser, struct value value)
{
    struct expr *expr = new_expr(parser, EXPR_LITERAL);
    expr->literal = value;
    return expr;
}

static void expect(struct parser *parser, const char *symbol)
{
    if (lexer_take(&parser->lexer, symbol))
        return;
    SCOPED_TEXT char *what = xasprintf("expected %s", symbol);
    lexer_fail_syntax(&parser->lexer, what);
}

/* The program keeps the name. */
static const char *take_name(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer->kind != TOKEN_NAME) {
        lexer_fail_syntax(lexer, "expected a name");
        return "";
    }
    char *name = xstrndup(lexer->start, lexer->size);
    VEC_PUSH(&parser->program->texts, name);
    lexer_advance(lexer);
    return name;
}

static const struct function *find_function(const char *name)
{
    static const struct function *const tables[] = {cel_operators, cel_conversions,
                                                    cel_string_functions, cel_measure_functions};
    for (size_t i = 0; i < ARRAY_COUNT(tables); i++) {
        for (const struct function *function = tables[i]; function->name; function++) {
            if (text_equal(function->name, name))
                return function;
        }
    }
    return NULL;
}

static struct expr *new_operator(struct parser *parser, const char *symbol, struct expr *first)
{
    struct expr *expr = new_parent(parser, EXPR_CALL, first);
    expr->function = find_function(symbol);
    return expr;
}

static void parse_arguments(struct parser *parser, struct expr *expr)
{
    if (lexer_take(&parser->lexer, ")"))
        return;
    do
        add_operand(parser, expr, parse_expression(parser));
    while (lexer_take(&parser->lexer, ","));
    expect(parser, ")");
}

static void fail_arguments(struct parser *parser, const char *name)
{
    lexer_fail(&parser->lexer, "the function %s() has the wrong number of arguments",
               name + (*name == '.'));
}

static void compile_pattern(struct parser *parser, struct expr *call)
{
    const struct expr *pattern = call->operands.items[1];
    struct error err;
    if (pattern->kind == EXPR_LITERAL && pattern->literal.type == VALUE_STRING &&
        !(call->regex = cel_regex_new(pattern->literal, &err)))
        lexer_fail(&parser->lexer, "%s", err.text);
}

/* The opening parenthesis has been read. A function has no receiver. */
static struct expr *parse_call(struct parser *parser, const char *name, struct expr *receiver)
{
    struct expr *call =
        receiver ? new_parent(parser, EXPR_CALL, receiver) : new_expr(parser, EXPR_CALL);
    const struct function *overload = call->function = find_function(name);
    if (!overload) {
        lexer_fail(&parser->lexer, "the function %.100s() is not supported", name + (*name == '.'));
        return call;
    }
    parse_arguments(parser, call);
    while (text_equal(overload->name, name) && strlen(overload->signature) != call->operands.count)
        overload++;
    if (!text_equal(overload->name, name))
        fail_arguments(parser, name);
    else if (overload->run == cel_regex_search && !parser->lexer.has_failed)
        compile_pattern(parser, call);
    return call;
}

static void declare(struct parser *parser, struct expr *expr, const char *name)
{
    if (!expr->declared++)
        expr->slot = parser->scope.count;
    VEC_PUSH(&parser->scope, name);
    parser->program->slots = MAX(parser->program->slots, parser->scope.count);
}

static bool is_at_variable(const struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    if (ahead.kind != TOKEN_NAME)
        return false;
    lexer_advance(&ahead);
    return lexer_is(&ahead, ",");
}

static struct expr *parse_macro(struct parser *parser, const struct macro *macro,
                                struct expr *receiver)
{
    struct expr *expr = new_parent(parser, macro->kind, receiver);
    while (expr->declared < macro->variables_max && (!expr->declared || is_at_variable(parser))) {
        declare(parser, expr, take_name(parser));
        expect(parser, ",");
    }
    parse_arguments(parser, expr);
    parser->scope.count -= expr->declared;
    if (expr->operands.count < 2 || expr->operands.count > 1 + macro->operands_max)
        fail_arguments(parser, macro->name);
    return expr;
}

static struct expr *parse_method(struct parser *parser, const char *name, struct expr *receiver)
{
    SCOPED_TEXT char *dotted = xasprintf(".%s", name);
    for (size_t i = 0; i < ARRAY_COUNT(macros); i++) {
        if (text_equal(macros[i].name, dotted))
            return parse_macro(parser, &macros[i], receiver);
    }
    return parse_call(parser, dotted, receiver);
}

static struct expr *parse_bind(struct parser *parser)
{
    const char *name = take_name(parser);
    expect(parser, ",");
    struct expr *bind = new_parent(parser, EXPR_BIND, parse_expression(parser));
    expect(parser, ",");
    declare(parser, bind, name);
    add_operand(parser, bind, parse_expression(parser));
    parser->scope.count--;
    expect(parser, ")");
    return bind;
}

static struct expr *parse_has(struct parser *parser)
{
    struct expr *field = parse_expression(parser);
    if (field->kind != EXPR_INDEX || !field->is_field)
        lexer_fail_syntax(&parser->lexer, "has() needs a field, as in has(a.b); or write 'b' in a");
    field->kind = EXPR_HAS;
    expect(parser, ")");
    return field;
}

static struct expr *parse_function(struct parser *parser, const char *name)
{
    if (text_equal(name, "has"))
        return parse_has(parser);
    return text_equal(name, "cel.bind") ? parse_bind(parser) : parse_call(parser, name, NULL);
}

/* A name is a function, a variable, or the library of a function such as `cel.bind`. */
static struct expr *parse_name(struct parser *parser)
{
    const char *name = take_name(parser);
    if (lexer_take(&parser->lexer, "("))
        return parse_function(parser, name);
    struct expr *variable = new_expr(parser, EXPR_VARIABLE);
    for (variable->slot = parser->scope.count; variable->slot--;) {
        if (text_equal(parser->scope.items[variable->slot], name))
            return variable;
    }
    if (lexer_take(&parser->lexer, ".") && parser->lexer.kind == TOKEN_NAME) {
        SCOPED_TEXT char *qualified = xasprintf("%s.%s", name, take_name(parser));
        if (lexer_take(&parser->lexer, "("))
            return parse_function(parser, qualified);
    }
    lexer_fail(&parser->lexer, "%.100s is unknown; the only variable is device", name);
    return variable;
}

static struct expr *parse_container(struct parser *parser, enum expr_kind kind, const char *end)
{
    struct expr *container = new_expr(parser, kind);
    do {
        if (lexer_is(&parser->lexer, end))
            break;
        add_operand(parser, container, parse_expression(parser));
        if (kind == EXPR_MAP) {
            expect(parser, ":");
            add_operand(parser, container, parse_expression(parser));
        }
    } while (lexer_take(&parser->lexer, ","));
    expect(parser, end);
    return container;
}

static struct expr *parse_primary(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer->kind == TOKEN_NAME)
        return parse_name(parser);
    if (lexer_take(lexer, "["))
        return parse_container(parser, EXPR_LIST, "]");
    if (lexer_take(lexer, "{"))
        return parse_container(parser, EXPR_MAP, "}");
    if (lexer_take(lexer, "(")) {
        struct expr *inner = parse_expression(parser);
        expect(parser, ")");
        return inner;
    }
    struct expr *literal = new_literal(parser, lexer->literal);
    if (lexer->kind != TOKEN_LITERAL)
        lexer_fail_syntax(lexer, "expected a value");
    else if (lexer->literal.type == VALUE_INT && lexer->literal.number < 0)
        lexer_fail_syntax(lexer, "the number is too large");
    lexer_advance(lexer);
    return literal;
}

/* A later release may give a device more fields, and `has` must not deny them. */
static void check_field(struct parser *parser, const struct expr *holder, const char *name)
{
    if (holder->kind == EXPR_VARIABLE && !holder->slot && !text_equal(name, "driver") &&
        !text_equal(name, "attributes") && !text_equal(name, "capacity") &&
        !text_equal(name, "allowMultipleAllocations"))
        lexer_fail(&parser->lexer,
                   "device.%.100s is unknown; use driver, attributes, capacity or "
                   "allowMultipleAllocations",
                   name);
}

static struct expr *parse_member(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct expr *expr = parse_primary(parser);
    for (bool is_field; (is_field = lexer_take(lexer, ".")) || lexer_take(lexer, "[");) {
        enum expr_kind kind = lexer_take(lexer, "?") ? EXPR_OPTIONAL_INDEX : EXPR_INDEX;
        if (!is_field) {
            expr = new_parent(parser, kind, expr);
            add_operand(parser, expr, parse_expression(parser));
            expect(parser, "]");
            continue;
        }
        const char *name = take_name(parser);
        if (kind == EXPR_INDEX && lexer_take(lexer, "(")) {
            expr = parse_method(parser, name, expr);
            continue;
        }
        check_field(parser, expr, name);
        expr = new_parent(parser, kind, expr);
        expr->is_field = true;
        add_operand(parser, expr, new_literal(parser, STRING_VALUE(name, strlen(name))));
    }
    return expr;
}

/* Two signs cancel out, whatever the operand. */
static struct expr *parse_unary(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const char *sign = lexer_is(lexer, "!") ? "!" : "-";
    bool is_odd = false;
    while (lexer_take(lexer, sign))
        is_odd = !is_odd;
    if (is_odd && *sign == '-' && lexer->kind == TOKEN_LITERAL &&
        lexer->literal.type == VALUE_INT && lexer->literal.number == INT64_MIN) {
        lexer_advance(lexer);
        return new_literal(parser, INT_VALUE(INT64_MIN));
    }
    struct expr *operand = parse_member(parser);
    return is_odd ? new_operator(parser, sign, operand) : operand;
}

/* The levels go from the loosest to the tightest. */
static struct expr *parse_binary(struct parser *parser, size_t level)
{
    static const char *const levels[][8] = {
        {"==", "!=", "<", "<=", ">", ">=", "in"}, {"+", "-"}, {"*", "/", "%"}};
    if (level == ARRAY_COUNT(levels))
        return parse_unary(parser);
    struct expr *expr = parse_binary(parser, level + 1);
    for (const char *const *symbol = levels[level]; *symbol;) {
        if (!lexer_take(&parser->lexer, *symbol++))
            continue;
        expr = new_operator(parser, symbol[-1], expr);
        add_operand(parser, expr, parse_binary(parser, level + 1));
        symbol = levels[level];
    }
    return expr;
}

/* A long chain stays flat, so that it does not count as nesting. */
static struct expr *parse_logical(struct parser *parser, enum expr_kind kind)
{
    struct expr *chain = NULL;
    for (;;) {
        struct expr *operand =
            kind == EXPR_OR ? parse_logical(parser, EXPR_AND) : parse_binary(parser, 0);
        bool has_more = lexer_take(&parser->lexer, kind == EXPR_OR ? "||" : "&&");
        if (!chain && !has_more)
            return operand;
        chain = add_operand(parser, chain ? chain : new_expr(parser, kind), operand);
        if (!has_more)
            return chain;
    }
}

static struct expr *parse_expression(struct parser *parser)
{
    if (++parser->depth > CEL_DEPTH_MAX)
        fail_nesting(parser);
    struct expr *expr = parse_logical(parser, EXPR_OR);
    if (lexer_take(&parser->lexer, "?")) {
        expr = new_parent(parser, EXPR_CONDITION, expr);
        add_operand(parser, expr, parse_logical(parser, EXPR_OR));
        expect(parser, ":");
        add_operand(parser, expr, parse_expression(parser));
    }
    parser->depth--;
    return expr;
}

struct cel_program *cel_compile(const char *expression, struct error *err)
{
    if (strlen(expression) > CEL_LENGTH_MAX) {
        error_format(err, "it is longer than %d bytes", CEL_LENGTH_MAX);
        return NULL;
    }
    struct cel_program *program = xcalloc(1, sizeof *program);
    struct parser parser = {{expression, &program->texts, err, .start = expression}, program};
    VEC_PUSH(&parser.scope, "device");
    program->slots = 1;
    lexer_advance(&parser.lexer);
    program->root = parse_expression(&parser);
    if (parser.lexer.kind != TOKEN_END)
        lexer_fail_syntax(&parser.lexer, "expected an operator or the end");
    VEC_CLEAR(&parser.scope);
    if (!parser.lexer.has_failed)
        return program;
    cel_free(program);
    return NULL;
}

void cel_free(struct cel_program *program)
{
    if (!program)
        return;
    VEC_EACH (expr, &program->exprs) {
        cel_regex_free((*expr)->regex);
        VEC_CLEAR(&(*expr)->operands);
        free(*expr);
    }
    VEC_EACH (text, &program->texts)
        free(*text);
    VEC_CLEAR(&program->exprs);
    VEC_CLEAR(&program->texts);
    free(program);
}
