#include "shim/store/store.h"

#include "base/os/log.h"
#include "base/text.h"

void facts_need_no_clearing(void *facts UNUSED)
{
}

void *store_find(const struct store *store, enum kind kind, const char *namespace, const char *name)
{
    if (!name || !store->objects[kind].count)
        return NULL;
    if (text_is_empty(namespace))
        return map_get(&store->objects[kind], name);
    SCOPED_TEXT char *key = object_key(namespace, name);
    return map_get(&store->objects[kind], key);
}

static int compare_object_keys(const void *a, const void *b)
{
    return strcmp((*(struct object *const *)a)->key, (*(struct object *const *)b)->key);
}

objects_t store_in_order(const struct store *store, enum kind kind)
{
    objects_t objects = {0};
    MAP_EACH (object, &store->objects[kind], struct object)
        VEC_PUSH(&objects, object);
    VEC_SORT(&objects, compare_object_keys);
    return objects;
}

void store_touch(struct store *store, struct object *object)
{
    worklist_append(&store->dirty[object->kind], &object->dirty);
}

bool store_is_last_dirty(const struct store *store, const struct object *object)
{
    return !object->dirty.position || !worklist_next(&store->dirty[object->kind], &object->dirty);
}

static void drop(struct store *store, struct object *object)
{
    map_remove(&store->objects[object->kind], object->key);
    object->gone = true;
    store_touch(store, object);
}

static const char *namespace_of(enum kind kind, const struct tree *tree)
{
    return kinds[kind].flags & NAMESPACED
               ? text_or(tree_text_at(tree, "metadata.namespace"), "default")
               : NULL;
}

static struct object *object_new(struct store *store, enum kind kind, const char *namespace,
                                 const char *key, const char *uid)
{
    /* The key and the uid never change, so they share the object's allocation. */
    size_t size = store->handlers[kind]->size, key_size = strlen(key) + 1,
           uid_size = uid && !kind_is_job(kind) ? strlen(uid) + 1 : 0;
    struct object *object = xcalloc(1, size + key_size + uid_size);
    char *texts = (char *)object + size;
    *object = (struct object){
        .kind = kind,
        .key = memcpy(texts, key, key_size),
        .namespace = atom_new(namespace),
        .uid = uid_size ? memcpy(texts + key_size, uid, uid_size) : atom_new(uid),
        .serial = ++store->last_serial,
    };
    object->name = object->key + (namespace ? strlen(namespace) + 1 : 0);
    map_put(&store->objects[kind], object->key, object);
    return object;
}

char *object_version(const struct object *object)
{
    if (object->version_form == VERSION_NUMBER)
        return xasprintf("%lld", (long long)object->version.number);
    return object->version_form == VERSION_TEXT ? xstrdup(object->version.text) : NULL;
}

/* Returns false if the object had this version already. */
static bool assign_version(struct object *object, const char *text)
{
    int64_t number = 0;
    /* A sign or a leading zero would be lost. */
    bool is_number = text && *text >= '1' && text_to_int(text, &number);
    if (is_number && object->version_form == VERSION_NUMBER && object->version.number == number)
        return false;
    if (object->version_form == VERSION_TEXT) {
        if (text_equal(object->version.text, text))
            return false;
        free(object->version.text);
    }
    object->version_form = is_number ? VERSION_NUMBER : text ? VERSION_TEXT : VERSION_NONE;
    if (is_number)
        object->version.number = number;
    else
        object->version.text = xstrdup(text);
    return true;
}

static void read_facts(struct store *store, enum kind kind, const struct tree *tree,
                       struct faults *faults, const void *earlier, void *facts)
{
    struct reading reading = {faults,
                              &store->sharing,
                              tree,
                              field_map(faults, tree, "metadata"),
                              field_map(faults, tree, "spec"),
                              field_map(faults, tree, "status"),
                              kind,
                              earlier};
    store->handlers[kind]->read(&reading, facts);
}

void store_read_facts(struct store *store, enum kind kind, const struct tree *tree,
                      struct faults *faults, void *facts)
{
    read_facts(store, kind, tree, faults, NULL, facts);
}

static void update(struct store *store, struct object *object, const struct tree *tree)
{
    const struct handler *handler = store->handlers[object->kind];
    SCOPED(faults_clear) struct faults faults = {0};
    /* The old facts are cleared last, so that what they share with the new ones is not freed and
     * made again. */
    void *facts = (char *)object + handler->facts_offset;
    void *old = memcpy(xmalloc(handler->facts_size), facts, handler->facts_size);
    read_facts(store, object->kind, tree, &faults, old, memset(facts, 0, handler->facts_size));
    handler->clear(old);
    free(old);
    if (text_assign(&object->fault, faults_first_error(&faults)) && object->fault)
        log_limited(LOG_WARNING, "%s %s cannot be read: %s", kinds[object->kind].name, object->key,
                    object->fault);
    store_touch(store, object);
}

void store_put(struct store *store, enum kind kind, const struct tree *tree)
{
    const char *name = tree_text_at(tree, "metadata.name");
    if (!name) {
        log_limited(LOG_WARNING, "ignoring a %s without a name", kinds[kind].name);
        return;
    }
    const char *namespace = namespace_of(kind, tree), *uid = tree_text_at(tree, "metadata.uid");
    SCOPED_TEXT char *key = object_key(namespace, name);
    struct object *object = map_get(&store->objects[kind], key);
    if (object && !text_equal(object->uid, uid)) {
        drop(store, object);
        object = NULL;
    }
    if (!object)
        object = object_new(store, kind, namespace, key, uid);
    object->listed = true;
    if (assign_version(object, tree_text_at(tree, "metadata.resourceVersion")) ||
        store->outdated[kind])
        update(store, object, tree);
}

void store_remove(struct store *store, enum kind kind, const struct tree *tree)
{
    struct object *object =
        store_find(store, kind, namespace_of(kind, tree), tree_text_at(tree, "metadata.name"));
    if (object && text_equal(object->uid, tree_text_at(tree, "metadata.uid")))
        drop(store, object);
}

int objects_compare_serials(const void *a, const void *b)
{
    return COMPARE((*(struct object *const *)a)->serial, (*(struct object *const *)b)->serial);
}

/* Visits objects in order of arrival, since hash order must not affect a decision. A NULL
 * `namespaces` means all. */
static void each_object(struct store *store, enum kind kind, const struct counts *namespaces,
                        void (*visit)(struct store *store, struct object *object))
{
    VEC(struct object *) objects = {0};
    MAP_EACH (object, &store->objects[kind], struct object) {
        if (!namespaces || counts_get(namespaces, object->namespace))
            VEC_PUSH(&objects, object);
    }
    VEC_SORT(&objects, objects_compare_serials);
    VEC_EACH (object, &objects)
        visit(store, *object);
    VEC_CLEAR(&objects);
}

void store_list_begin(struct store *store, enum kind kind)
{
    MAP_EACH (object, &store->objects[kind], struct object)
        object->listed = false;
}

static void drop_unless_listed(struct store *store, struct object *object)
{
    if (!object->listed)
        drop(store, object);
}

void store_list_end(struct store *store, enum kind kind)
{
    each_object(store, kind, NULL, drop_unless_listed);
    store->complete[kind] = true;
    store->outdated[kind] = false;
}

void store_drop_all(struct store *store, enum kind kind)
{
    each_object(store, kind, NULL, drop);
}

void store_touch_all(struct store *store, enum kind kind)
{
    each_object(store, kind, NULL, store_touch);
}

void store_touch_namespaces(struct store *store, enum kind kind, const struct counts *namespaces)
{
    each_object(store, kind, namespaces, store_touch);
}

bool store_is_complete(const struct store *store)
{
    return !memchr(store->complete, false, sizeof store->complete);
}

void due_report_free(struct due_report *due)
{
    due->object->due_report = NULL;
    list_remove(&due->link);
    free(due);
}

void store_settle(struct store *store, struct object *object)
{
    worklist_remove(&store->dirty[object->kind], &object->dirty);
    if (!object->gone)
        return;
    const struct handler *handler = store->handlers[object->kind];
    handler->clear((char *)object + handler->facts_offset);
    if (object->due_report) {
        timer_cancel(store->timers, &object->due_report->timer);
        due_report_free(object->due_report);
    }
    atom_drop(object->namespace);
    if (kind_is_job(object->kind))
        atom_drop(object->uid);
    assign_version(object, NULL);
    free(object->fault);
    free(object);
}

void store_clear(struct store *store)
{
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        map_clear(&store->objects[kind]);
        worklist_clear(&store->dirty[kind]);
    }
    map_clear(&store->namespace_limits);
    requirements_table_clear(&store->sharing.requirements);
    map_clear(&store->sharing.pod_commons);
    map_clear(&store->sharing.queue_labels);
    json_memo_clear(&store->sharing.last_record);
}
