/* The evaluator of device selectors. kube-scheduler gives the same answers; see
 * tests/live/real_selectors.py, which reads the first two tables. */
#include "base/cel/cel.h"
#include "base/buffer.h"
#include "tests/unit/unit.h"

/* An expression may use `a` for the attributes of gpu.example.com and `c` for its capacities. */
static const char *const truths[] = {
    "device.driver == 'gpu.example.com' && !device.allowMultipleAllocations",
    "a.model == 'Big H100' && a['model'] != 'big h100' && a.healthy && a.index == 3",
    "device.attributes['resource.kubernetes.io'].pcieRoot == \"pci0000:10\"",
    "has(a.model) && !has(a.absent) && 'model' in a && !('pcieRoot' in a)",
    "size(device.attributes['other.io']) == 0 && !has(device.capacity['other.io'].memory)",
    "'gpu.example.com' in device.attributes && !('other.io' in device.attributes)",
    "device.attributes[?'other.io'].hasValue() && size(device.attributes) == 2",
    "a.?absent.orValue('x') == 'x' && a[?'index'].orValue(0) == 3 && !a.?absent.hasValue()",
    "a.?index.value() == 3 && a.?absent.or(a.?index).value() == 3",
    "a.?index.orValue(a.absent) == 3 && !device.attributes[?'x'].absent.hasValue()",
    "optional.of(1) == optional.of(1) && optional.none() != optional.of(1) && ![1][?5].hasValue()",
    /* Errors. */
    "a.absent || true",
    "true || a.absent",
    "!(a.absent && false) && !(false && a.absent)",
    "a.absent || a.index || a.healthy",
    "a.healthy ? true : a.absent",
    "cel.bind(x, a.absent, true)",
    "['absent', 'healthy'].exists(k, a[k]) && ![0, 1].all(n, 1 / n == 0)",
    /* Unlike types. */
    "a.index != '3' && !(a.index == '3') && !(a.model == null) && a.index == 3.0",
    "a.driverVersion != '570.133.20' && !('570.133.20' == a.driverVersion)",
    "a.index < 3.5 && 2.5 <= a.index && 'B' < 'a' && 'a' < 'ab' && false < true",
    /* Numbers and syntax. */
    "1 + 2 * 3 - 4 == 3 && 7 / -2 == -3 && -7 % 2 == -1 && 10 - 3 - 2 == 5 && 0x1F == 31",
    "-9223372036854775808 < 9223372036854775807 && --a.index == 3 && !!a.healthy",
    "1.5e1 / 2.0 == 7.5 && .5 + .5 == 1.0 && -(0.5) * 2.0 - 1.0 == -2.0 && 1.0 / 0.0 > 1e300",
    "true || false && false",
    "(false ? 1 : true ? 2 : 3) == 2 // A comment.\n && true",
    "'\\x41\\101\\u00e9\\U0001F600\\t' == 'AA\u00e9\U0001F600\\011' && r'\\d' == '\\\\d'",
    "'''a'b''' == \"a'b\" && '' == \"\" && 'a' + 'b' == 'ab'",
    "int('-12') == -12 && int(2.9) == 2 && double('1.5') == 1.5 && double(2) == 2.0",
    "string(a.index) == '3' && string(a.healthy) == 'true' && bool('True') && dyn(1) == 1.0",
    /* Lists and maps. */
    "a.index in [1, 3,] && !(a.model in ['x']) && [1] + [2] == [1, 2] && [[1], [2]][1][0] == 2",
    "{'a': 1, 'b': 2} == {'b': 2, 'a': 1} && {'a': 1} != {'a': 2} && {1: 'x'}[1] == 'x'",
    "[1, 2, 3].filter(n, n > 1) == [2, 3] && [1, 2].map(n, n * n) == [1, 4]",
    "[1, 2, 3].map(n, n != 2, -n) == [-1, -3] && [1, 2].exists_one(n, n == 2)",
    "![1, 1].exists_one(n, n == 1) && [].all(n, false) && ![].exists(n, true)",
    "a.exists(k, k == 'model') && {'x': 1}.all(k, v, k == 'x' && v == 1)",
    "[5, 6].all(i, n, n == i + 5) && [5, 6].existsOne(i, n, i == 1)",
    "[1, 2].all(n, [3].all(n, n == 3) && n < 3) && cel.bind(device, 1, device == 1)",
    "[7, 8, 7].indexOf(7) == 0 && [7, 8, 7].lastIndexOf(7) == 2 && [7].indexOf(1) == -1",
    /* Strings. */
    "a.model.contains('H1') && a.model.startsWith('Big') && a.model.endsWith('100')",
    "!a.model.startsWith('Big H1000') && !a.model.endsWith('Big') && a.model.contains('')",
    "a.model.lowerAscii() == 'big h100' && '\u00e9a'.upperAscii() == '\u00e9A'",
    "size('h\u00e9') == 2 && 'h\u00e9llo'.substring(1, 3) == '\u00e9l' && 'ab'.substring(2) == ''",
    "'h\u00e9l'.charAt(1) == '\u00e9' && 'h'.charAt(1) == '' && ' \\t a b\\u00a0'.trim() == 'a b'",
    "'\u00e9abab'.indexOf('b') == 2 && 'abab'.indexOf('b', 2) == 3 && 'a'.indexOf('x') == -1",
    "'abab'.lastIndexOf('ab') == 2 && 'abab'.lastIndexOf('ab', 1) == 0",
    "'ab'.lastIndexOf('') == 2 && 'ab'.indexOf('') == 0 && 'a'.lastIndexOf('ab') == -1",
    "'aaa'.replace('a', 'b', 2) == 'bba' && 'ab'.replace('', '-') == '-a-b-'",
    "'a,b,'.split(',') == ['a', 'b', ''] && 'a,b,c'.split(',', 2) == ['a', 'b,c']",
    "'a\u00e9'.split('') == ['a', '\u00e9'] && ''.split(',') == [''] && 'a'.split(',', 0) == []",
    "['a', 'b'].join('-') == 'a-b' && ['a', 'b'].join() == 'ab'",
    "a.model.matches('(?i)h[0-9]+') && a.model.matches(r'\\s[A-Z]\\d+$') && matches('a', 'a')",
    "!a.model.matches('^H') && !'a\\n'.matches('a$') && '\u00e9'.matches('^.$')",
    "'(?='.matches(r'\\Q(?=\\E') && '+'.matches('[(?*+]') && 'a'.matches('(?P<x>[[:alpha:]])')",
    "['A100', 'H.00'].exists(p, a.model.matches(p)) && a.model.find('[0-9]+') == '100'",
    /* Quantities and versions. */
    "c.memory == quantity('81920Mi') && c.memory.isGreaterThan(quantity('80G'))",
    "c.memory.compareTo(quantity('1Ti')) == -1 && !c.memory.isLessThan(quantity('80Gi'))",
    "c.memory.sub(quantity('79Gi')).add(1).asInteger() == 1073741825 && c.memory.isInteger()",
    "quantity('-1').isLessThan(quantity('500m')) && !quantity('500m').isInteger()",
    "quantity('1.5').asApproximateFloat() == 1.5 && isQuantity('1e3') && !isQuantity('1GB')",
    "a.driverVersion.isGreaterThan(semver('570.99.0')) && a.driverVersion == semver('570.133.20')",
    "cel.bind(v, a.driverVersion, [v.major(), v.minor(), v.patch()] == [570, 133, 20])",
    "semver('1.0.0-rc.1').isLessThan(semver('1.0.0')) && semver('1.0.0+a') == semver('1.0.0+b')",
    "semver('1.0.0-rc.2').isLessThan(semver('1.0.0-rc.10'))",
    "semver('1.0.0-a').isLessThan(semver('1.0.0-a.1'))",
    "semver('1.0.0-9').isLessThan(semver('1.0.0-a'))",
    "semver('1.0.0-b').compareTo(semver('1.0.0-a-c')) == 1",
    "!isSemver('1.0') && !isSemver('v1.0.0') && !isSemver('01.0.0') && !isSemver('1.0.0-01')",
    "semver('v08', true) == semver('8.0.0') && !isSemver('1.0-rc', true)",
    "a.driverVersion in [semver('570.133.20')] && !(c.memory in [quantity('1')])",
};

static const struct row {
    const char *expression, *message;
} failures[] = {
    {"a.absent == 1", "no such key: absent"},
    {"device.attributes['other.io'].model == 'x'", "no such key: model"},
    {"!a.absent", "no such key: absent"},
    {"a.absent != 1", "no such key: absent"},
    {"a.absent || false", "no such key: absent"},
    {"true && a.absent && a.other", "no such key: absent"},
    {"a.absent ? true : true", "no such key: absent"},
    {"size([a.absent]) == 1", "no such key: absent"},
    {"['absent', 'healthy'].exists_one(k, a[k])", "no such key: absent"},
    {"['absent', 'healthy'].all(k, a[k])", "no such key: absent"},
    {"size([0].map(n, 1 / n)) == 1", "division by zero"},
    {"a.?absent.value() == 1", "empty optional"},
    {"a.index", "a bool is needed, but the value is of type int"},
    {"a.index && true", "a bool is needed"},
    {"a.index < '4'", "int and string have no order"},
    {"a.driverVersion == '570.133.20'", "version and string cannot be compared; use semver()"},
    {"a.driverVersion > a.driverVersion", "use compareTo()"},
    {"a.index.startsWith('3')", "no such overload: startsWith for int, string"},
    {"a.index + 1.0 > 0.0", "no such overload: + for int, double"},
    {"9223372036854775807 + a.index > 0", "integer overflow"},
    {"-9223372036854775808 / (2 - a.index) > 0", "integer overflow"},
    {"[1][a.index] == 1", "no such key or index: 3"},
    {"a.model.substring(9) == ''", "index out of range: 9"},
    {"a.model.substring(2, 1) == ''", "index out of range: 1"},
    {"int(a.model) == 1", "\"Big H100\" is not an int"},
    {"int(' ' + string(a.index)) == 3", "is not an int"},
    {"semver('1.0').major() == 1", "\"1.0\" is not a version"},
    {"c.memory == quantity('80GB')", "\"80GB\" is not a quantity"},
    {"quantity('500m').asInteger() == 0", "cannot convert"},
    {"a.model.matches(a.model + '(')", "is not a regular expression"},
};

static const struct row refusals[] = {
    {"true || url('https://a').getHost() == 'a'", "the function url() is not supported"},
    {"sets.contains([1], [1])", "the function sets.contains() is not supported"},
    {"a.?index.optMap(n, n + 1).hasValue()", "the function optMap() is not supported"},
    {"'%d'.format([1]) == '1'", "the function format() is not supported"},
    {"1u == 1u", "the type uint is not supported"},
    {"b'a' == b'a'", "the type bytes is not supported"},
    {"a.model.matches('(?=a)')", "(?= in a regular expression is not supported"},
    {"a.model.matches(r'(a)\\1')", "\\1 in a regular expression is not supported"},
    {"a.model.matches('(*ACCEPT)')", "(*A in a regular expression is not supported"},
    {"a.model.matches('[')", "is not a regular expression"},
    {"a.model.contains()", "contains() has the wrong number of arguments"},
    {"[1].all(n, true, true, true)", "all() has the wrong number of arguments"},
    {"devices.driver == 'a'", "devices is unknown"},
    {"[1].all(n, true) && n == 1", "n is unknown"},
    {"has(device.name)", "device.name is unknown"},
    {"has(a['model'])", "has() needs a field"},
    {"a.model = 'x'", "expected =="},
    {"c.memory > 40Gi", "write it like quantity('40Gi')"},
    {"a.model.matches('\\d')", "double the backslash"},
    {"a.model == 'x", "the string is not closed"},
    {"9223372036854775808 > 0", "too large"},
};

static struct cel_attribute attributes[] = {
    {"gpu.example.com", "model", CEL_STRING, .text = "Big H100"},
    {"resource.kubernetes.io", "pcieRoot", CEL_STRING, .text = "pci0000:10"},
    {"gpu.example.com", "index", CEL_INT, 3},
    {"gpu.example.com", "healthy", CEL_BOOL, 1},
    {"gpu.example.com", "driverVersion", CEL_VERSION, .text = "570.133.20"},
};

static const struct cel_capacity memory = {"gpu.example.com", "memory", (AMOUNT_ONE * 80) << 30};

/* Returns "true", "false", "failed: WHY" or "refused: WHY". The caller frees it. */
static char *answer(const char *expression, uint64_t *cost)
{
    struct cel_device device = {"gpu.example.com",       false, attributes, &memory,
                                ARRAY_COUNT(attributes), 1};
    struct error err;
    struct cel_program *program = cel_compile(expression, &err);
    if (!program)
        return xasprintf("refused: %s", err.text);
    enum cel_answer result = cel_evaluate(program, &device, cost, &err);
    cel_free(program);
    return result == CEL_FAILED ? xasprintf("failed: %s", err.text)
                                : xstrdup(result == CEL_TRUE ? "true" : "false");
}

static void check_answer(const char *expression, const char *start, const char *part)
{
    SCOPED_TEXT char *got = answer(expression, NULL);
    SCOPED_TEXT char *row = xasprintf("%.300s gives %s", expression, got);
    CHECK_ROW(row, text_starts(got, start) && strstr(got, part));
}

static void check_row(const char *sign, const char *expression, const char *start, const char *part)
{
    SCOPED_TEXT char *whole = xasprintf("cel.bind(a, device.attributes['gpu.example.com'], "
                                        "cel.bind(c, device.capacity['gpu.example.com'], %s(%s)))",
                                        sign, expression);
    check_answer(whole, start, part);
}

static void answers_as_kubernetes_does(void)
{
    EACH_ROW(row, truths)
    {
        check_row("", *row, "true", "");
        check_row("!", *row, "false", "");
    }
    EACH_ROW(row, failures)
    check_row("", row->expression, "failed", row->message);
}

static void refuses_what_it_cannot_answer(void)
{
    EACH_ROW(row, refusals)
    check_row("", row->expression, "refused", row->message);
    check_answer("", "refused", "column 1: expected a value");
    check_answer("true &&\n  (true", "refused", "line 2, column 8: expected )");
    check_answer("true true", "refused", "column 6: expected an operator");
}

/* The caller frees it. */
static char *nest(size_t times, const char *before, const char *middle, const char *after)
{
    struct buffer text = {0};
    for (size_t i = 0; i < 2 * times + 1; i++)
        buffer_add(&text, i < times ? before : i == times ? middle : after);
    return buffer_take(&text);
}

static void limits_length_and_nesting(void)
{
    static const struct {
        size_t times;
        const char *before, *after, *start, *part;
    } rows[] = {
        {CEL_LENGTH_MAX - 4, " ", "", "true", ""},
        {CEL_LENGTH_MAX - 3, " ", "", "refused", "longer than 10240 bytes"},
        {CEL_DEPTH_MAX - 1, "(", ")", "true", ""},
        {CEL_DEPTH_MAX, "(", ")", "refused", "nested more than 250 deep"},
        {5000, "[", "]", "refused", "nested"},
        {1000, "", "==true", "refused", "nested"},
        {1000, "true?true:", "", "refused", "nested"},
        {1400, "false||", "", "true", ""},
        {10000, "!", "", "true", ""},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_TEXT char *text = nest(row->times, row->before, "true", row->after);
        check_answer(text, row->start, row->part);
    }
}

static void limits_cost(void)
{
    static const struct {
        size_t times;
        const char *first, *before, *middle;
    } rows[] = {
        {12, "1", "[0,1,2,3,4,5,6,7,8,9].all(n,", "true"},
        {60, "'ab'", "cel.bind(x,x+x,", "size(x)>0"},
        {60, "[1]", "cel.bind(x,x+x,", "size(x)>0"},
        {60, "[1]", "cel.bind(x,[x,x],", "x==x"},
        {9, "'aaaa'", "cel.bind(x,x.replace('a',x),", "size(x)>0"},
        {6, "'a'", "cel.bind(x,x+x,", "(x+'!').matches('^(a|aa)*$')"},
    };
    EACH_ROW(row, rows)
    {
        SCOPED_TEXT char *inner = nest(row->times, row->before, row->middle, ")");
        SCOPED_TEXT char *whole = xasprintf("cel.bind(x, %s, %s) || true", row->first, inner);
        check_answer(whole, "failed", "costs more than the limit");
    }
    uint64_t cost = 0;
    SCOPED_TEXT char *loops = nest(5, "[0,1,2,3,4,5,6,7,8,9].all(n,", "true", ")");
    SCOPED_TEXT char *got = answer(loops, &cost);
    CHECK_TEXT(got, "true");
    CHECK(cost > 100000 && cost <= CEL_COST_MAX);
}

CU_TestInfo cel_tests[] = {
    TEST(answers_as_kubernetes_does),
    TEST(refuses_what_it_cannot_answer),
    TEST(limits_length_and_nesting),
    TEST(limits_cost),
    CU_TEST_INFO_NULL,
};
