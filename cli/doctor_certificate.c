/* Checks monoq's certificate as the API server does when it calls the webhooks. */
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/doc/encoding.h"
#include "base/text.h"
#include "cli/doctor.h"

enum { NOTICE_DAYS = 30 };

typedef STACK_OF(X509) certificates_t;

static void drop_certificates(certificates_t **certificates)
{
    sk_X509_pop_free(*certificates, X509_free);
}

static certificates_t *read_certificates(const char *base64)
{
    SCOPED_BUFFER struct buffer pem = {0};
    base64_decode(text_or(base64, ""), &pem);
    BIO *input = must(BIO_new_mem_buf(buffer_text(&pem), -1));
    certificates_t *all = must(sk_X509_new_null());
    for (X509 *one; (one = PEM_read_bio_X509(input, NULL, NULL, NULL));)
        sk_X509_push(all, one);
    BIO_free(input);
    return all;
}

/* Returns why the API server would refuse the chain, or NULL. */
static const char *find_distrust(certificates_t *chain, const struct tree *webhook)
{
    const struct tree *config = tree_get(webhook, "clientConfig");
    SCOPED(drop_certificates)
    certificates_t *roots = read_certificates(tree_text_at(config, "caBundle"));
    X509_STORE_CTX *check = must(X509_STORE_CTX_new());
    X509_STORE_CTX_init(check, NULL, sk_X509_value(chain, 0), chain);
    X509_STORE_CTX_set0_trusted_stack(check, roots);
    X509_STORE_CTX_set_flags(check, X509_V_FLAG_PARTIAL_CHAIN);
    if (tree_get(config, "service")) {
        SCOPED_TEXT char *host = xasprintf("%s.%s.svc", tree_text_at(config, "service.name"),
                                           tree_text_at(config, "service.namespace"));
        X509_VERIFY_PARAM_set1_host(X509_STORE_CTX_get0_param(check), host, 0);
    }
    int error = X509_verify_cert(check) == 1 ? X509_V_OK : X509_STORE_CTX_get_error(check);
    X509_STORE_CTX_free(check);
    return error == X509_V_OK ? NULL : X509_verify_cert_error_string(error);
}

/* The chart makes a certificate only where there is none. */
static char *renew(const struct doctor *doctor, const char *secret)
{
    const struct findings *findings = &doctor->diagnosis.findings;
    const char *namespace = doctor->diagnosis.namespace;
    if (!text_equal(secret, "monoq-tls"))
        return findings_command(findings, "kubectl -n %s edit secret/%s", namespace, secret);
    if (!doctor_helm_release(doctor))
        return findings_command(
            findings, "deploy/make-certificate && kubectl -n %s rollout restart deployment/monoq",
            namespace);
    SCOPED_TEXT char *restart =
        findings_command(findings, "kubectl -n %s rollout restart deployment/monoq", namespace);
    SCOPED_TEXT char *removal = findings_command(
        findings, "kubectl -n %s delete --ignore-not-found secret/monoq-tls", namespace);
    SCOPED_TEXT char *upgrade = doctor_reinstall(doctor, NULL);
    return xasprintf("%s && %s && %s", removal, upgrade, restart);
}

void doctor_check_certificate(struct doctor *doctor, const struct tree *webhooks)
{
    struct findings *findings = &doctor->diagnosis.findings;
    const struct tree *volume =
        tree_find(tree_at(doctor->own_deployment, "spec.template.spec.volumes"), "name", "tls");
    struct subject subject = {"Secret", doctor->diagnosis.namespace,
                              tree_text_at(volume, "secret.secretName")};
    bool is_missing = false;
    SCOPED_TREE struct tree *secret =
        subject.name ? doctor_get(doctor, subject, "v1", "secrets", &is_missing) : NULL;
    if (!secret && !is_missing)
        return;
    SCOPED(drop_certificates)
    certificates_t *chain =
        read_certificates(tree_text(tree_get(tree_get(secret, "data"), "tls.crt")));
    int days = 0, seconds = 0;
    bool has_one =
        sk_X509_num(chain) > 0 &&
        ASN1_TIME_diff(&days, &seconds, NULL, X509_get0_notAfter(sk_X509_value(chain, 0)));
    if (!has_one || days < 0 || seconds < 0) {
        findings_add(findings, SEVERITY_ERROR, "certificate", subject, renew(doctor, subject.name),
                     "%s, so nobody can call monoq or its webhooks",
                     is_missing ? "it is missing"
                     : has_one  ? "its certificate has expired"
                                : "its tls.crt holds no certificate");
        return;
    }
    if (days < NOTICE_DAYS)
        findings_add(findings, SEVERITY_WARNING, "certificate", subject,
                     renew(doctor, subject.name), "its certificate expires within %d day%s",
                     days + 1, plural((size_t)days + 1));
    TREE_EACH (webhook, webhooks) {
        const char *distrust = find_distrust(chain, webhook);
        if (!distrust)
            continue;
        findings_add(findings, SEVERITY_ERROR, "certificate", subject, renew(doctor, subject.name),
                     "the API server would refuse its certificate for the webhook %s: %s",
                     tree_text_at(webhook, "name"), distrust);
        return;
    }
}
