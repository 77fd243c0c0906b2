#include "shim/store/template.h"

struct template_source {
    struct object object;
    struct template_source_facts {
        struct tree *tree;
    } facts;
};

static void read_source(const struct reading *reading, void *facts)
{
    ((struct template_source_facts *)facts)->tree = tree_add_copy(NULL, NULL, reading->object);
}

static void clear_source(void *facts)
{
    tree_free(((struct template_source_facts *)facts)->tree);
}

const struct handler template_source_handler = {HANDLER_OF(struct template_source), read_source,
                                                clear_source};
