/* Both dialects: what they refuse, what they warn of, and where their rules lead. */
#include "base/doc/yaml.h"
#include "conf/common/policy.h"
#include "tests/unit/unit.h"

#define PARTITION(rest) "partitions: [{name: default, " rest "}]"
#define QUEUES(list) PARTITION("queues: [{name: root, submitacl: '*', queues: [" list "]}]")
#define RULES(list)                                                                                \
    PARTITION("placementrules: [" list                                                             \
              "], queues: [{name: root, submitacl: '*', queues: [{name: default}, {name: etl}, "   \
              "{name: labs, parent: true, queues: [{name: speech}]}]}]")

static struct policy *load(const char *text, struct faults *faults)
{
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    faults->file = "f";
    if (text_starts(text, "partitions"))
        conf_add(&sources, faults->file, DIALECT_YUNIKORN, yaml_read_one(text, 1, faults),
                 ORIGIN_FILE);
    else
        conf_add_native(&sources, text, 1, faults);
    return faults->errors ? NULL : policy_load(&sources, &(struct policy_defaults){0}, faults);
}

static void check_first_fault(const char *text, bool loads, const char *expected)
{
    SCOPED(faults_clear) struct faults faults = {0};
    struct policy *policy = load(text, &faults);
    const char *first =
        loads && faults.kept.count ? faults.kept.items[0].text : faults_first_error(&faults);
    CHECK_ROW(text, (policy != NULL) == loads);
    if (expected)
        CHECK_HAS(first, expected);
    else
        CHECK_TEXT(first, NULL);
    policy_free(policy);
}

struct message_row {
    const char *text, *message;
};

static void mistakes_are_refused(void)
{
    static const struct message_row rows[] = {
        {QUEUES("{name: a, resouces: {}}"),
         "f:1: partitions[default].queues[root].queues[a].resouces: unknown key; did you mean "
         "resources?"},
        {QUEUES("{name: a, resources: {max: {vcore: 8}, guaranteed: {vcore: 12}}}"),
         "guaranteed.vcore: cpu 12 is above the max of root.a, which is 8"},
        {QUEUES("{name: a, resources: {max: {vcore: 2}}, queues: [{name: b, queues: [{name: c, "
                "resources: {max: {vcore: 3}}}]}]}"),
         "above the max of root.a"},
        {QUEUES("{name: a, resources: {guaranteed: {vcore: 3}}, queues: [{name: b, resources: "
                "{guaranteed: {vcore: 2}}}, {name: c, resources: {guaranteed: {vcore: 2}}}]}"),
         "sum of the children's"},
        {QUEUES("{name: a, resources: {max: {memory: 1GB}}}"), "\"1GB\" is not a quantity"},
        {QUEUES("{name: a, resources: {max: {memory: 8Ei}}}"), "too large"},
        {QUEUES("{name: a}, {name: A}"), "same name"},
        {QUEUES("{name: a.b}"), "not a queue name"},
        {QUEUES("{name: a, submitacl: x, submitACL: y}"), "in another case"},
        {QUEUES("{name: a, submitacl: 'x  y'}"), "more than one space"},
        {QUEUES("{name: a, maxapplications: 2, queues: [{name: b}]}"), "has no maxapplications"},
        {QUEUES("{name: a, maxapplications: 010}"), "octal"},
        {QUEUES("{name: a, limits: [{users: ['*', u], maxapplications: 1}]}"), "put the star last"},
        {QUEUES("{name: a, limits: [{groups: ['*'], maxapplications: 1}]}"),
         "name a group before it"},
        {QUEUES("{name: a, limits: [{users: ['*'], maxapplications: 1}], queues: [{name: b, "
                "limits: [{users: [u], maxapplications: 2}]}]}"),
         "root.a allows the same people 1"},
        {PARTITION("queues: [{name: root, resources: {max: {}}}]"), "root has the whole cluster"},
        {RULES("{name: fixed, value: root.elt}"), "did you mean root.etl?"},
        {RULES("{name: fixed, value: root.labs}"), "is a parent"},
        {RULES("{name: user, parent: {name: fixed, value: etl}}"), "parent: true"},
        {RULES("{name: provide}"), "did you mean provided?"},
        {RULES("{name: user, filter: {users: ['*']}}"), "not a regular expression"},
        {"strict_queue = false;", "f:1: strict_queue: unknown key; did you mean strict_queues?"},
        {"\nqueues = ({ name = \"a\"; max = { memory = 8589934592; }; });",
         "f:2: 8589934592: this number is too large"},
        {"queues = ({ name = \"a\"; max = { memory = 8Gi; }; });", "must be quoted"},
        {"queues = ({ name = \"a\"; max = { nvidia.com/gpu = 1; }; });", "inside a string"},
        {"queues = ({ name = \"a\"; max = \"vcore=1\"; });", "write cpu"},
        {"queues = ({ name = \"a\"; max = \"cpu=1,cpu=2\"; });", "twice"},
        {"queues = ({ name = \"a\"; weight = 0; });", "above 0"},
        {"queues = ({ name = \"batch\"; }); placement = ({ rule = \"fixed\"; value = \"bacth\"; "
         "});",
         "did you mean root.batch?"},
        {"placement = ({ rule = \"user\"; only = { users = \"u1\"; }; });", "for the exact name"},
        {"@include \"other.conf\"", "not supported"},
        {"fair_sharing = true;\n\"queues = ();", "f:2: syntax error; this quote is never closed"},
        {"fair_sharing = true;\n/* queues = ();", "f:2: syntax error; this comment never ends"},
        {"queues = ({ name = \"a\", \"max\" = 1; });", "f:1: syntax error; text cannot stand here"},
    };
    EACH_ROW(row, rows)
    check_first_fault(row->text, false, row->message);
}

static void what_does_nothing_gets_a_warning(void)
{
    static const struct message_row rows[] = {
        {QUEUES("{name: a, resources: {max: {cpu: 4}}}"), "monoq ignores cpu here"},
        {QUEUES("{name: a, resources: {max: {vcore: 0}}}"), "reads as no limit"},
        {QUEUES("{name: a, resources: {max: {mem: 1Gi}}}"), "no pod can request \"mem\""},
        {QUEUES("{name: a, properties: {application.sort.polcy: fair}}"),
         "did you mean application.sort.policy?"},
        {QUEUES("{name: a, properties: {application.sort.policy: Fair}}"), "so monoq uses fifo"},
        {QUEUES("{name: a, submitacl: 'u,*'}"), "\"*\" is dropped"},
        {QUEUES("{name: a, childtemplate: {maxapplications: 1}}"), "ignored on a leaf"},
        {PARTITION("queues: [{name: a}]"), "nobody may submit to root.a"},
        {RULES("{name: tag, value: namespace}"), "no placement rule leads to root.labs.speech"},
        {RULES("{name: provided, filter: {users: [u, 'v+']}}"), "\"v+\" is dropped"},
        {"partitions: []", "rejects every application"},
        {QUEUES("{Name: a, submitACL: 'system:serviceaccount:n:s', Resources: {Max: {memory: "
                "1.5Gi, vcore: '0.5', pods: 10 k}}}"),
         NULL},
        {"# 8589934592 @include\nqueues = ({ name = \"8589934592\"; max = { cpu = 1.5; memory = "
         "8589934592L; }; });",
         NULL},
    };
    EACH_ROW(row, rows)
    check_first_fault(row->text, true, row->message);
}

static void every_error_is_reported_at_once(void)
{
    SCOPED(faults_clear) struct faults faults = {0};
    CHECK(!load(
        QUEUES(
            "{name: a, parent: maybe},\n{name: 'b c'},\n{name: d, resources: {max: {vcore: x}}}"),
        &faults));
    CHECK(faults.errors == 3);
    for (size_t i = 0; i < faults.errors; i++)
        CHECK(faults.kept.items[i].text[2] == '1' + (char)i);
}

static void rules_lead_where_they_should(void)
{
    static const struct {
        const char *text, *requested, *queue, *refusal;
    } rows[] = {
        {"", NULL, "root.shop"},
        {"", "root.A.b", "root.a.b"},
        {"", "root.@recovery@", "root.shop"},
        {RULES(""), "etl", "root.etl"},
        {RULES(""), NULL, "root.default"},
        {RULES(""), "root.elt", NULL, "did you mean root.etl?"},
        {RULES(""), "speech", NULL, "did you mean root.labs.speech?"},
        {RULES(""), "root.labs", NULL, "is a parent"},
        {RULES("{name: provided, create: true}"), "a.b", "root.a_dot_b"},
        {RULES("{name: provided, create: true}, {name: fixed, value: etl}"), "root.etl.x", NULL,
         "root.etl is a leaf"},
        {RULES("{name: provided, create: true}, {name: fixed, value: etl}"), "a b", NULL,
         "not a queue name"},
        {RULES("{name: user, create: true, parent: {name: fixed, value: labs}}"), NULL,
         "root.labs.u_dot_1"},
        {RULES("{name: user, create: true, parent: {name: tag, value: namespace}}"), NULL,
         "root.default"},
        {RULES("{name: tag, value: Namespace, create: true, parent: {name: tag, value: "
               "namespace.parentqueue}}"),
         NULL, "root.labs.shop"},
        {RULES("{name: fixed, value: rootless, create: true}"), NULL, "root.rootless"},
        {RULES("{name: fixed, value: etl, filter: {type: Deny, groups: ['^dev']}}"), NULL,
         "root.default"},
        {RULES("{name: fixed, value: etl, filter: {groups: ['system:staff', x]}}"), NULL,
         "root.etl"},
        {RULES("{name: fixed, value: etl, filter: {groups: ['^(a*)*(a|aa)+\\d']}}"), NULL, NULL,
         "takes too long"},
        {PARTITION("queues: [{name: a, submitacl: ' system:staff'}, {name: b, adminacl: other}]"),
         "a", "root.a"},
        {PARTITION("queues: [{name: a, submitacl: ' system:staff'}, {name: b, adminacl: other}]"),
         "b", NULL, "user u.1 may not submit to queue root.b"},
        {"queues = ({ name = \"a\"; }, { name = \"b\"; submit = { users = [\"x\"]; }; });", "a",
         "root.a"},
        {"queues = ({ name = \"a\"; }, { name = \"b\"; submit = { users = [\"x\"]; }; });", "b",
         NULL, "may not submit"},
        {"queues = ({ name = \"b\"; parent = true; submit = { users = [\"x\"]; }; }); placement = "
         "({ rule = \"provided\"; create = true; });",
         "root.b.new", NULL, "may not submit"},
        {"placement = ({ rule = \"label\"; value = \"team\"; create = true; });", NULL, "root.ml"},
        {"placement = ({ rule = \"service_account\"; create = true; parent = { rule = "
         "\"namespace_label\"; value = \"env\"; create = true; }; });",
         NULL, "root.prod.robot"},
        {"placement = ({ rule = \"fixed\"; value = \"x\"; create = true; only = { labels = "
         "\"team=ml\"; namespace_labels = \"env=prod\"; service_accounts = [\"robot\"]; namespaces "
         "= \"^sh\"; }; });",
         NULL, "root.x"},
        {"placement = ({ rule = \"fixed\"; value = \"x\"; create = true; except = { labels = "
         "\"team=ml\"; }; });",
         NULL, NULL, "filter excludes"},
    };
    SCOPED(identity_clear) struct identity who = {.user = atom_new("u.1")};
    SCOPED(labels_clear) labels_t labels = {0}, namespace_labels = {0};
    SCOPED(atoms_clear) atoms_t names = {0};
    atoms_add(&who.groups, "system:staff");
    atoms_add(&who.groups, "developers");
    atoms_add(&who.groups, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!1");
    atoms_add(&names, "shop");
    atoms_add(&names, "robot");
    labels_add(&labels, "team", "ml");
    labels_add(&namespace_labels, "env", "prod");
    EACH_ROW(row, rows)
    {
        SCOPED(faults_clear) struct faults faults = {0};
        struct policy *policy = load(row->text, &faults);
        CHECK_TEXT(faults_first_error(&faults), NULL);
        if (!policy)
            continue;
        struct core *core = core_new();
        core_set_policy(core, &policy->core);
        struct placement_input input = {&who,          names.items[0],    names.items[1],
                                        &labels,       &namespace_labels, "root.labs",
                                        row->requested};
        struct error err = {""};
        SCOPED_TEXT char *queue = placement_choose(&policy->placement, core, &input, &err);
        CHECK_ROW(row->text, text_equal(queue, row->queue));
        CHECK_HAS(err.text, text_or(row->refusal, ""));
        core_free(core);
        policy_free(policy);
    }
}

CU_TestInfo conf_tests[] = {
    TEST(mistakes_are_refused),
    TEST(what_does_nothing_gets_a_warning),
    TEST(every_error_is_reported_at_once),
    TEST(rules_lead_where_they_should),
    CU_TEST_INFO_NULL,
};
