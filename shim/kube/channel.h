/* shim/kube/channel.h: sends requests over one HTTP/2 connection, using a libcurl multi handle in
 * the event loop. */
#pragma once

#include <curl/curl.h>

#include "base/list.h"
#include "shim/kube/credentials.h"
#include "shim/seam.h"

struct channel;
struct request;

/* For a watch and for a list that need only the objects' metadata. */
#define ACCEPT_METADATA                                                                            \
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
#define ACCEPT_METADATA_LIST                                                                       \
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

struct response {
    int status;          /* 0 if no complete answer came. */
    const char *message; /* Why the request failed, if it did. Never NULL. */
    int64_t retry_after_ms;
};

struct request {
    const char *method, *content_type, *accept;
    const char *header; /* One more, as a whole line. May be NULL. */
    char *path;
    struct buffer body;
    int64_t timeout_ms;
    /* If given, this keeps the ETag of the last success, and an unchanged answer has status 304. */
    char **etag;
    /* Is called as a successful answer grows, and may consume it. Returning false ends the request.
     * May be NULL. */
    bool (*receive)(struct request *request);
    /* Is called once, and never from inside channel_send. It may free the request or send it
     * again. */
    void (*finish)(struct request *request, const struct response *response);
    struct buffer answer;

    /* The remaining fields are private to the channel. */
    struct list_link link;
    CURL *handle;
    struct curl_slist *headers;
    char problem[CURL_ERROR_SIZE];
};

struct channel *channel_new(struct loop *loop, const struct kubeconfig *config,
                            struct credentials *credentials);
/* Requests that are under way are dropped without a call to `finish`. */
void channel_free(struct channel *channel);
/* When a request on `channel` times out, `other` gives up its connection too, since whatever
 * silenced one has most likely silenced both. `other` must outlive `channel`. */
void channel_share_fate(struct channel *channel, struct channel *other);
void channel_send(struct channel *channel, struct request *request);
/* Drops the request, if it is under way, without a call to `finish`. */
void channel_cancel(struct channel *channel, struct request *request);
/* Whether some request has not been started yet. */
bool channel_has_unsent(const struct channel *channel);
/* Whether the request is under way and the server has begun to answer with success. */
bool request_is_answered(const struct request *request);
void request_clear(struct request *request);

/* Appends the path of a collection or, given a name, of one object. */
void path_add_object(struct buffer *path, enum kind kind, const char *api_version,
                     const char *namespace, const char *name);
void path_add_escaped(struct buffer *path, const char *text);
