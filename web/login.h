/* web/login.h: how a caller who comes through the API server's proxy proves who they are. The proxy
 * strips credentials, and monoq should not get them anyway.
 *
 * The caller draws a secret, and creates a CertificateSigningRequest that is named after its
 * digest. The API server writes the caller's identity into that object, and nobody can change it.
 * The caller sends the secret in a header. monoq deletes the object, which yields that identity.
 * No certificate is ever issued. The secret works only on that replica, and only for a minute. */
#pragma once

#include "base/doc/tree.h"

#define LOGIN_HEADER "Monoq-Login"
#define LOGIN_SIGNER "monoq.dev/login"
/* A proxied path begins with this and a namespace. The chart's policy passes it only for someone
 * who may list pods there. It proves nothing to monoq, which ignores it. */
#define LOGIN_SCOPE "/for/"
#define LOGINS_PATH "/apis/certificates.k8s.io/v1/certificatesigningrequests"

/* The status for a login that has expired, or that another replica has taken. A 401 would make the
 * client doubt its credentials for the API server. */
enum { LOGIN_UNKNOWN = 410 };

/* Returns 256 random bits as hex digits. The caller frees it. */
char *secret_new(void);

/* Returns what follows the target's scope, or all of it if it has none. */
const char *login_skip_scope(const char *target);

/* Returns the object to create. The chart's policy admits it only from someone who may list pods in
 * `namespace`. */
struct tree *login_new(const char *secret, const char *namespace);
/* Returns the path at which a DELETE takes the secret's login. The caller frees it. */
char *login_path(const char *secret);
/* Takes the answer to that DELETE. Returns the user, in the form that a TokenReview gives, or NULL
 * if there was no recent login. The caller frees it. */
struct tree *login_user(const struct tree *deleted, int64_t now_ms);
