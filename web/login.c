#include "web/login.h"

#include <openssl/sha.h>
#include <sys/random.h>

#include "base/doc/encoding.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "base/times.h"

/* This leaves room for clocks that differ. */
enum { LOGIN_AGE_MAX_MS = 5 * MINUTE_MS };

/* The API server demands a well-formed request. Nothing signs it, so one serves for all. The
 * chart's policy admits no other. */
static const char unsigned_request[] =
    "-----BEGIN CERTIFICATE REQUEST-----\n"
    "MIHQMHgCAQAwFjEUMBIGA1UEAwwLbW9ub3EtbG9naW4wWTATBgcqhkjOPQIBBggq\n"
    "hkjOPQMBBwNCAAQNR2zTfbsjI5tYSzLBhqNVsvAp0BE4HvTEQ3vXZ0/qKiOnh15a\n"
    "XwY0iuzc5G2eHihhksb6VFQ0to4jqHamXb79oAAwCgYIKoZIzj0EAwIDSAAwRQIh\n"
    "AK7QmsG00ktNNkO4wEahjG/Dg1CRIPDRAZM0E2gZeirSAiADieqpbJS45QZ/szg+\n"
    "gEZDsXa0WkfL/rDHizWYkK8gHg==\n"
    "-----END CERTIFICATE REQUEST-----\n";

static void add_hex(struct buffer *text, const unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buffer_printf(text, "%02x", bytes[i]);
}

char *secret_new(void)
{
    unsigned char bytes[32];
    must(getrandom(bytes, sizeof bytes, 0) == sizeof bytes ? bytes : NULL);
    struct buffer text = {0};
    add_hex(&text, bytes, sizeof bytes);
    return buffer_take(&text);
}

static char *name_of(const char *secret)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)secret, strlen(secret), digest);
    struct buffer name = {0};
    buffer_add(&name, "monoq-login-");
    add_hex(&name, digest, sizeof digest);
    return buffer_take(&name);
}

const char *login_skip_scope(const char *target)
{
    if (!text_starts(target, LOGIN_SCOPE))
        return target;
    const char *namespace = target + strlen(LOGIN_SCOPE);
    return namespace + strcspn(namespace, "/?");
}

struct tree *login_new(const char *secret, const char *namespace)
{
    SCOPED_TEXT char *name = name_of(secret);
    SCOPED_TEXT char *request = base64_encode(unsigned_request);
    struct tree *login = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(login, "metadata"), "name", name);
    tree_add_text(tree_ensure(login, "metadata.labels", TREE_MAP), LOGIN_SIGNER, namespace);
    struct tree *spec = tree_add_map(login, "spec");
    tree_add_text(spec, "signerName", LOGIN_SIGNER);
    tree_add_text(spec, "request", request);
    tree_add_text(tree_add_list(spec, "usages"), NULL, "digital signature");
    return login;
}

/* Unlike the DELETE of one object, that of a collection answers with what it has deleted. */
char *login_path(const char *secret)
{
    SCOPED_TEXT char *name = name_of(secret);
    return xasprintf(
        LOGINS_PATH "?fieldSelector=metadata.name%%3D%s,spec.signerName%%3D" LOGIN_SIGNER, name);
}

struct tree *login_user(const struct tree *deleted, int64_t now_ms)
{
    const struct tree *login = tree_first(tree_get(deleted, "items"));
    const struct tree *spec = tree_get(login, "spec");
    int64_t created_ms = 0;
    if (!text_equal(tree_text_at(spec, "signerName"), LOGIN_SIGNER) ||
        !tree_get(spec, "username") ||
        !timestamp_parse(text_or(tree_text_at(login, "metadata.creationTimestamp"), ""),
                         &created_ms) ||
        now_ms - created_ms > LOGIN_AGE_MAX_MS)
        return NULL;
    struct tree *user = tree_add_map(NULL, NULL);
    for (const char *const *key = WORDS("username", "uid", "groups", "extra"); *key; key++)
        tree_add_copy(user, *key, tree_get(spec, *key));
    return user;
}
