#include "tests/sim/network.h"

#include "base/text.h"
#include "base/timers.h"

enum { WINDOW = 64, LAG_MS = 2000 };

enum fate { ARRIVES, REFUSED, LOST, ANSWER_LOST, ANSWER_GARBLED };

/* An event, or a write and then its reply. */
struct packet {
    int64_t at_ms;
    struct list_link link;
    struct object_copy *object; /* An event's. */
    struct tree *body;          /* A write's. */
    bool removes, expires;
    struct write write;
    enum fate fate;
    int status;
    const char *message;
};

static void let_go(struct object_copy *copy)
{
    if (!copy || --copy->holders)
        return;
    tree_free(copy->tree);
    free(copy->key);
    free(copy);
}

static void packet_free(struct packet *packet)
{
    list_remove(&packet->link);
    let_go(packet->object);
    tree_free(packet->body);
    atom_drop(packet->write.namespace);
    atom_drop(packet->write.name);
    atom_drop(packet->write.subresource);
    free(packet);
}

static void packets_clear(struct list *packets)
{
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a packet leaves its list as it is freed.
    LIST_EACH (packet, packets, struct packet, link)
        packet_free(packet);
}

int64_t network_roll(struct network *network, int64_t bound)
{
    network->dice++;
    return (int64_t)(hash_bytes(&network->dice, sizeof network->dice) % (uint64_t)bound);
}

bool network_strikes(struct network *network, int64_t one_in)
{
    return network->now_ms < network->storm_end_ms && !network_roll(network, one_in);
}

static int64_t arrival_ms(struct network *network)
{
    int64_t longest_ms = network_strikes(network, 30) ? 10 * LAG_MS : LAG_MS / 2;
    return network->now_ms + (network_strikes(network, 2) ? network_roll(network, longest_ms) : 0);
}

static struct packet *send(struct network *network, struct list *line)
{
    struct packet *packet = xcalloc(1, sizeof *packet);
    packet->at_ms = arrival_ms(network);
    list_append(line, &packet->link);
    return packet;
}

static void send_write(struct cluster *cluster, const struct write *write)
{
    struct network *network = CONTAINER_OF(cluster, struct network, cluster);
    struct packet *packet = send(network, &network->writes);
    packet->body = tree_add_copy(NULL, NULL, write->body);
    packet->write = (struct write){write->verb,
                                   write->kind,
                                   atom_new(write->namespace),
                                   atom_new(write->name),
                                   atom_new(write->subresource),
                                   packet->body,
                                   write->ticket};
    packet->fate =
        network_strikes(network, 6) ? (enum fate)(REFUSED + network_roll(network, 4)) : ARRIVES;
}

static size_t room(const struct cluster *cluster)
{
    const struct network *network = CONTAINER_OF(cluster, struct network, cluster);
    return WINDOW -
           MIN(WINDOW, network->writes.count + network->served.count + network->replies.count);
}

static void send_reply(struct network *network, struct packet *packet, int status,
                       const char *message)
{
    bool is_lost = packet->fate == LOST || packet->fate == ANSWER_LOST;
    packet->status = is_lost ? 0 : packet->fate == ARRIVES ? status : 500;
    packet->message = packet->fate == ARRIVES ? message : "the network failed";
    packet->at_ms = arrival_ms(network);
    list_remove(&packet->link);
    list_append(&network->replies, &packet->link);
}

static void hear_reply(void *network, void *packet, int status, const char *message)
{
    if (packet)
        send_reply(network, packet, status, message);
}

static void forget(struct network *network, enum kind kind, struct object_copy *copy)
{
    map_remove(&network->truth_by_key[kind], copy->key);
    list_remove(&copy->link);
    let_go(copy);
}

static void hear_change(struct network *network, enum kind kind, const struct tree *object,
                        bool removes)
{
    char *key = object_key(
        kinds[kind].flags & NAMESPACED ? tree_text_at(object, "metadata.namespace") : NULL,
        tree_text_at(object, "metadata.name"));
    struct object_copy *copy = map_get(&network->truth_by_key[kind], key);
    network->versions[kind] = ++network->version;
    network->placed_version += kind == KIND_NODE || tree_at(object, "spec.nodeName");
    if (copy)
        forget(network, kind, copy);
    copy = xmalloc(sizeof *copy);
    *copy = (struct object_copy){key, tree_add_copy(NULL, NULL, object), network->now_ms};
    if (!removes) {
        copy->holders++;
        map_put(&network->truth_by_key[kind], key, copy);
        list_append(&network->truth[kind], &copy->link);
    }
    do {
        struct packet *packet = send(network, &network->news[kind]);
        packet->object = copy;
        copy->holders++;
        packet->removes = removes;
        packet->expires = network_strikes(network, 40);
    } while (network_strikes(network, 10));
}

static void hear_put(void *network, enum kind kind, const struct tree *object)
{
    hear_change(network, kind, object, false);
}

static void hear_remove(void *network, enum kind kind, const struct tree *object)
{
    hear_change(network, kind, object, true);
}

static void ignore_list(void *network UNUSED, enum kind kind UNUSED)
{
}

void network_init(struct network *network, struct sim *sim, uint64_t seed)
{
    *network = (struct network){{send_write, room, LAG_MS, LAG_MS / 2},
                                sim,
                                .seed = seed,
                                .dice = seed << 32,
                                .unlistable = KIND_COUNT};
    sim_connect(sim, &(struct cluster_listener){network, ignore_list, ignore_list, hear_put,
                                                hear_remove, hear_reply});
}

void network_clear(struct network *network)
{
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        LIST_EACH (copy, &network->truth[kind], struct object_copy, link)
            forget(network, kind, copy);
        map_clear(&network->truth_by_key[kind]);
        packets_clear(&network->news[kind]);
    }
    packets_clear(&network->writes);
    packets_clear(&network->replies);
}

static void list_afresh(struct network *network, enum kind kind)
{
    const struct cluster_listener *scheduler = &network->scheduler;
    packets_clear(&network->news[kind]);
    if (kind == network->unlistable) {
        scheduler->list_failed(scheduler->context, kind);
        return;
    }
    scheduler->list_begin(scheduler->context, kind);
    LIST_EACH (copy, &network->truth[kind], struct object_copy, link)
        scheduler->put(scheduler->context, kind, copy->tree);
    scheduler->list_end(scheduler->context, kind);
}

static void serve(struct network *network, struct packet *packet)
{
    if (packet->fate == REFUSED || packet->fate == LOST) {
        send_reply(network, packet, 0, NULL);
        return;
    }
    struct write write = packet->write;
    write.ticket = packet;
    list_remove(&packet->link);
    list_append(&network->served, &packet->link);
    network->inspect(network, &write);
    sim_cluster(network->sim)->write(sim_cluster(network->sim), &write);
    sim_deliver(network->sim);
}

void network_connect(struct network *network, const struct cluster_listener *scheduler)
{
    network->scheduler = *scheduler;
    sim_deliver(network->sim);
    LIST_EACH (packet, &network->writes, struct packet, link) {
        if (network_roll(network, 2))
            serve(network, packet);
    }
    packets_clear(&network->writes);
    packets_clear(&network->replies);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        packets_clear(&network->news[kind]);
        struct packet *list = send(network, &network->news[kind]);
        list->expires = true;
        list->at_ms = network_roll(network, 4) ? network->now_ms : list->at_ms;
    }
}

static bool carry_news(struct network *network, enum kind kind)
{
    const struct cluster_listener *scheduler = &network->scheduler;
    bool carried = false;
    LIST_EACH (packet, &network->news[kind], struct packet, link) {
        if (packet->at_ms > network->now_ms)
            break;
        carried = true;
        if (packet->expires) {
            list_afresh(network, kind);
            break;
        }
        (packet->removes ? scheduler->remove : scheduler->put)(scheduler->context, kind,
                                                               packet->object->tree);
        packet_free(packet);
    }
    return carried;
}

bool network_carry(struct network *network)
{
    bool carried = sim_deliver(network->sim);
    LIST_EACH (packet, &network->writes, struct packet, link) {
        if (packet->at_ms <= network->now_ms)
            serve(network, packet);
    }
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        carried |= carry_news(network, kind);
    LIST_EACH (packet, &network->replies, struct packet, link) {
        if (packet->at_ms > network->now_ms)
            continue;
        network->scheduler.reply(network->scheduler.context, packet->write.ticket, packet->status,
                                 packet->message);
        packet_free(packet);
        carried = true;
    }
    return carried;
}

void network_write_as_other(struct network *network, enum verb verb, enum kind kind,
                            const struct tree *object, const char *subresource,
                            const struct tree *body)
{
    struct cluster *server = sim_cluster(network->sim);
    server->write(server,
                  &(struct write){verb, kind, tree_text_at(object, "metadata.namespace"),
                                  tree_text_at(object, "metadata.name"), subresource, body});
    sim_deliver(network->sim);
}

bool network_has_changed(const struct network *network, enum kind kind, uint64_t *seen)
{
    bool has_changed = *seen != network->versions[kind];
    *seen = network->versions[kind];
    return has_changed;
}

int64_t network_next_ms(const struct network *network)
{
    int64_t next_ms = NEVER;
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        const struct packet *first = LIST_FIRST(&network->news[kind], struct packet, link);
        next_ms = first ? MIN(next_ms, first->at_ms) : next_ms;
    }
    LIST_EACH (packet, &network->writes, struct packet, link)
        next_ms = MIN(next_ms, packet->at_ms);
    LIST_EACH (packet, &network->replies, struct packet, link)
        next_ms = MIN(next_ms, packet->at_ms);
    return next_ms;
}

bool network_is_quiet(const struct network *network)
{
    return network_next_ms(network) == NEVER;
}

const struct object_copy *network_find(const struct network *network, enum kind kind,
                                       const char *namespace, const char *name)
{
    SCOPED_TEXT char *key = object_key(namespace, text_or(name, ""));
    return map_get(&network->truth_by_key[kind], key);
}
