#include "conf/common/queue_directory.h"

const struct queue_api_info queue_apis[QUEUE_APIS] = {
    [QUEUES_OF_VOLCANO] = {"Volcano", "scheduling.volcano.sh/", "volcano", "default", "#volcano"},
    [QUEUES_OF_KAI] = {"KAI", "scheduling.run.ai/", "kai-scheduler", "default-queue", "#kai"},
};

void queue_directory_clear(struct queue_directory *directory)
{
    for (enum queue_api api = 0; api < QUEUE_APIS; api++) {
        SCOPED_VEC VEC(const char *) keys = {0};
        MAP_EACH (listing, &directory->by_name[api], struct listing)
            VEC_PUSH(&keys, listing->key);
        VEC_EACH (key, &keys)
            directory_remove(&directory->by_name[api], *key);
        map_clear(&directory->by_name[api]);
    }
    map_clear(&directory->held);
}
