#include "shim/apps/shared_record.h"

#include "base/interned.h"
#include "base/shared.h"

const struct record no_record;
const struct queue_request no_request;

struct shared_record {
    struct shared shared;
    struct record record;
};

static struct map records;

static const struct record *record_share(const struct record *draft)
{
    atom_t names[] = {draft->queue,         draft->requested,   draft->object_uid, draft->who.user,
                      draft->cluster_queue, draft->local_queue, draft->peer};
    SCOPED_BUFFER struct buffer key = {0};
    buffer_append(&key, names, sizeof names);
    VEC_EACH (group, &draft->who.groups)
        BUFFER_VALUE(&key, *group);
    struct shared_record *copy = shared_ensure(&records, key.data, key.size, sizeof *copy);
    if (copy->shared.references == 1) {
        copy->record = (struct record){atom_hold(draft->queue),
                                       .requested = atom_hold(draft->requested),
                                       .object_uid = atom_hold(draft->object_uid),
                                       .cluster_queue = atom_hold(draft->cluster_queue),
                                       .local_queue = atom_hold(draft->local_queue),
                                       .peer = atom_hold(draft->peer)};
        identity_copy(&copy->record.who, &draft->who);
    }
    return &copy->record;
}

static void record_unshare(const struct record *record)
{
    struct shared_record *copy = CONTAINER_OF(record, struct shared_record, record);
    if (!shared_drop(&copy->shared))
        return;
    record_clear(&copy->record);
    free(copy);
    if (!records.count)
        map_clear(&records);
}

void application_set_record(struct application *application, const struct record *draft)
{
    const struct record *old = application->record;
    if (record_equal(old, draft))
        return;
    application->record = record_equal(draft, &no_record) ? &no_record : record_share(draft);
    if (old != &no_record)
        record_unshare(old);
}

static void clear_request(void *request)
{
    atom_drop(((struct queue_request *)request)->name);
}

static struct interner requests = {sizeof(struct queue_request), clear_request};

static const struct queue_request *request_share(const struct queue_request *draft)
{
    struct queue_request copy;
    memset(&copy, 0, sizeof copy);
    copy.name = atom_hold(draft->name);
    copy.spelling = draft->spelling;
    copy.is_local_queue = draft->is_local_queue;
    copy.is_bare = draft->is_bare;
    copy.is_default = draft->is_default;
    copy.api = draft->api;
    return intern_value(&requests, &copy);
}

void application_set_request(struct application *application, const struct queue_request *draft)
{
    const struct queue_request *old = application->request;
    application->request = draft == &no_request ? draft : request_share(draft);
    if (old != &no_request)
        interned_drop(&requests, old);
}
