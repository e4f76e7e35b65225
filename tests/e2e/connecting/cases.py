"""Kubeconfigs, with what kubectl and `sweep` must both make of each."""

from trial import Case, oidc, plugin

NO_AUTHORITY = {"certificate-authority": None}
INSECURE = {"insecure-skip-tls-verify": True}
# This address leads to the test's own server on loopback, and yet is not exempt from proxies.
AFAR = {"server": "https://0.0.0.0:$API"}
PROXY = "http://127.0.0.1:$PROXY"
TLS, LOGIN, KUBECONFIG = "error: TLS with", "cannot get credentials", "kubectl cannot use"


def trusting(name):
    return {"certificate-authority": f"certificates/{name}.crt"}


def certificate(name):
    return {"client-certificate": f"certificates/{name}.crt", "client-key-data": f"@{name}.key"}


def replacing(old, new):
    return lambda text: text.replace(old, new)


def proxied(name, proxy, cluster=AFAR, **env):
    return Case(name, "t", cluster, env=env, proxy=proxy)


def cases(certificates):
    issued = {
        "clientCertificateData": (certificates / "version1.crt").read_text(),
        "clientKeyData": (certificates / "version1.key").read_text(),
    }
    return [
        # The file
        Case("a token", "t"),
        Case("wrapped base64", "t", {**NO_AUTHORITY, "certificate-authority-data": "@ca.crt"}),
        Case(
            "empty settings", "t", {"certificate-authority-data": "", "proxy-url": ""}, {"token": "t", "tokenFile": ""}
        ),
        Case("unused context", "t", edit=replacing("contexts: [", "contexts: [{name: x, context: {user: x}}, ")),
        Case("UTF-16", "t", edit=lambda text: text.encode("utf-16")),
        Case("a key twice", "t", edit=lambda text: "current-context: x\n" + text, needs_kubectl=True),
        Case("two documents", "t", edit=lambda text: text + "---\ncurrent-context: x\n", needs_kubectl=True),
        Case("a name twice", None, edit=replacing("users: [", "users: [{name: lab}, "), says="`lab` twice"),
        Case("a path in the server", "t /k8s", {"server": "https://127.0.0.1:$API/k8s/c-1/"}),
        Case("a path and a plugin", "p /k8s", {"server": "https://127.0.0.1:$API/k8s/c-1"}, plugin()),
        Case("no token in the clear", "", {"server": "http://127.0.0.1:$API"}, server=None),
        Case("no scheme", "", {**NO_AUTHORITY, "server": "127.0.0.1:$API"}, server=None),
        # Users
        Case("a token file", "from-file", user={"tokenFile": "token"}),
        Case("a token file beats a token", "from-file", user={"token": "t", "tokenFile": "token"}),
        Case("an empty token file", "t", user={"token": "t", "tokenFile": "/dev/null"}),
        Case("a password", "Basic YTpi", user={"username": "a", "password": "b"}),
        Case("impersonation", "t bob staff", user={"token": "t", "as": "bob", "as-groups": ["staff"]}),
        Case("a refused token", None, user={"token": "bad"}, says="does not accept your credentials"),
        Case("a token and a password", None, user={"token": "t", "username": "a", "password": "b"}, says=KUBECONFIG),
        Case("a token of two lines", None, user={"token": "hunter2\nx"}, says=LOGIN),
        Case("a client certificate", "client", user=certificate("client")),
        Case("X.509 version 1", "version1", user=certificate("version1"), needs_kubectl=True),
        Case("the wrong key", None, user={**certificate("client"), "client-key-data": "@ca.key"}, says="not match"),
        # Servers
        Case("its own authority", "t", trusting("own"), server="own", needs_kubectl=True),
        Case("pinned", "t", trusting("server"), needs_kubectl=True),
        Case("pinned, and a sibling", None, trusting("p521"), says=TLS),
        Case("pinned, and its child", None, trusting("no-authority"), server="by-no-authority", says=TLS),
        Case("a stranger", None, server="by-other", says=TLS),
        Case("expired", None, server="outdated", says="expired"),
        Case("another name", None, server="elsewhere", says=TLS),
        Case("tls-server-name", "t", {"tls-server-name": "kubernetes"}, server="elsewhere"),
        Case("P-521", "t", server="p521", needs_kubectl=True),
        Case("no TLS there", None, server=None, says=TLS),
        Case("an expired authority", None, trusting("expired"), server="by-expired", says=TLS),
        Case("one in a bundle", "t", trusting("bundle")),
        Case("its child", None, trusting("bundle"), server="by-expired", says=TLS),
        Case("one that may not sign", None, trusting("may-not-sign"), server="by-may-not-sign", says=TLS),
        Case("one for clients", None, trusting("for-clients"), server="by-for-clients", says=TLS),
        Case("a short path", "t", trusting("path-length"), server="by-path-length", needs_kubectl=True),
        Case("too long a path", None, trusting("path-length"), server="by-middle", says=TLS),
        Case("the system's authorities", "t", NO_AUTHORITY, env={"SSL_CERT_FILE": "$HOME/certificates/ca.crt"}),
        Case("not among them", None, NO_AUTHORITY, env={"SSL_CERT_FILE": "$HOME/certificates/other.crt"}, says=TLS),
        Case("unverified", "t", {**NO_AUTHORITY, **INSECURE}, server="by-other"),
        Case("tRuE", None, {**NO_AUTHORITY, **INSECURE}, edit=replacing("true", "tRuE"), says=KUBECONFIG),
        Case("yes", "t", {**NO_AUTHORITY, **INSECURE}, edit=replacing("true", "yes"), needs_kubectl=True),
        Case("unverified, with an authority", None, INSECURE, says=KUBECONFIG),
        Case("an authority twice", None, {"certificate-authority-data": "@ca.crt"}, says=KUBECONFIG),
        # Plugins and OIDC
        Case("a plugin's certificate", "version1", user=plugin(issued), needs_kubectl=True),
        Case("a token beats a plugin", "t", user={"token": "t", **plugin()}),
        Case("no such plugin", None, user=plugin(command="missing-plugin"), says="missing-plugin not found"),
        Case("a plugin's nonsense", None, user=plugin(command="echo", args=['{\n"token": "hunter2"}']), says=LOGIN),
        Case("a plugin's words", None, user=plugin(command="echo", args=["hunter2"]), says="no ExecCredential"),
        Case("OIDC", "oidc", user=oidc(3600)),
        Case("OIDC, expired", "oidc", user=oidc(-60), needs_kubectl=True),
        Case("OIDC, revoked", None, user=oidc(-60, **{"refresh-token": "old"}), says="invalid_grant"),
        Case(
            "OIDC, by a stranger", None, user=oidc(-60, **{"idp-certificate-authority-data": "@other.crt"}), says=LOGIN
        ),
        # Proxies
        proxied("HTTPS_PROXY", "proxy", HTTPS_PROXY=PROXY, NO_PROXY="a,"),
        proxied("no scheme, a login", "proxy with a login", https_proxy="me:hunter2@127.0.0.1:$PROXY"),
        proxied("HTTP_PROXY alone", None, HTTP_PROXY=PROXY, ALL_PROXY=PROXY),
        proxied("loopback", None, {}, HTTPS_PROXY=PROXY, NO_PROXY=","),
        proxied("NO_PROXY, a network", None, HTTPS_PROXY=PROXY, no_proxy="a, 0.0.0.0/8"),
        proxied("NO_PROXY, the port", None, HTTPS_PROXY=PROXY, NO_PROXY="0.0.0.0:$API"),
        proxied("NO_PROXY, another port", "proxy", HTTPS_PROXY=PROXY, NO_PROXY="0.0.0.0:1"),
        proxied("proxy-url", "proxy", {"proxy-url": PROXY}, NO_PROXY="*"),
        Case("a bad proxy-url", None, {"proxy-url": "ftp://me:hunter2@127.0.0.1:$PROXY"}, says=KUBECONFIG),
    ]
