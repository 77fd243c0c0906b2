/* shim/kube/channel.h: requests on one HTTP/2 connection: a libcurl multi handle in the loop. */
#pragma once

#include <curl/curl.h>

#include "base/list.h"
#include "shim/kube/credentials.h"
#include "shim/seam.h"

struct channel;
struct request;

struct response {
    int status;          /* 0 if no whole answer came. */
    const char *message; /* Why, if it is no success. Never NULL. */
    int64_t retry_after_ms;
};

struct request {
    const char *method, *content_type, *accept;
    char *path;
    struct buffer body;
    int64_t timeout_ms;
    /* Sees a successful answer grow and may consume it; false ends the request. May be NULL. */
    bool (*receive)(struct request *request);
    /* Called once, never from inside channel_send. It may free the request, or send it again. */
    void (*finish)(struct request *request, const struct response *response);
    struct buffer answer;

    /* The channel's own. */
    struct list_link link;
    CURL *handle;
    struct curl_slist *headers;
    char problem[CURL_ERROR_SIZE];
};

struct channel *channel_new(struct loop *loop, const struct kubeconfig *config,
                            struct credentials *credentials);
/* Requests that are under way are dropped without a call. */
void channel_free(struct channel *channel);
/* When a request of this one's times out, `other` gives up its connection as well: what silenced
 * one has most likely silenced both. It must outlive this one. */
void channel_share_fate(struct channel *channel, struct channel *other);
void channel_send(struct channel *channel, struct request *request);
/* It is dropped without a call, if it is under way. */
void channel_cancel(struct channel *channel, struct request *request);
/* Some request has yet to get its first turn. */
bool channel_has_unsent(const struct channel *channel);
/* Whether it is under way, and the server has begun to answer with success. */
bool request_is_answered(const struct request *request);
void request_clear(struct request *request);

/* Appends the path of a collection or, given a name, of one object. */
void path_add_object(struct buffer *path, enum kind kind, const char *api_version,
                     const char *namespace, const char *name);
void path_add_escaped(struct buffer *path, const char *text);
