"""Certificates, and the servers on loopback that a kubeconfig can lead to: an API server, an OIDC issuer, a proxy."""

import base64
import contextlib
import json
import select
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

AUTHORITY = "basicConstraints=critical,CA:TRUE\n"
NAMES = "subjectAltName=DNS:localhost,IP:127.0.0.1,IP:0.0.0.0\n"
ODD_AUTHORITIES = {
    "expired": (AUTHORITY, -1),
    "no-authority": ("basicConstraints=CA:FALSE\n" + NAMES, 2),
    "may-not-sign": (AUTHORITY + "keyUsage=critical,digitalSignature\n", 2),
    "for-clients": (AUTHORITY + "extendedKeyUsage=clientAuth\n", 2),
    "path-length": ("basicConstraints=critical,CA:TRUE,pathlen:0\n", 2),
    "other": (AUTHORITY, 2),
}


def make_certificates(folder):
    def issue(name, issuer, extensions, days=2, key="ec -pkeyopt ec_paramgen_curve:P-256"):
        def openssl(line):
            subprocess.run(["openssl", *line.split()], cwd=folder, check=True, capture_output=True)

        (folder / "extensions").write_text(extensions)
        signer = f"-CA {issuer}.crt -CAkey {issuer}.key" if issuer else f"-signkey {name}.key"
        openssl(f"req -new -nodes -newkey {key} -keyout {name}.key -subj /CN={name} -out request")
        openssl(f"x509 -req -in request {signer} -days {days} -out {name}.crt {extensions and '-extfile extensions'}")

    issue("ca", None, AUTHORITY + "keyUsage=critical,digitalSignature,keyCertSign\n")
    issue("server", "ca", NAMES)
    issue("elsewhere", "ca", "subjectAltName=DNS:kubernetes\n")
    issue("outdated", "ca", NAMES, days=-1)
    issue("p521", "ca", NAMES, key="ec -pkeyopt ec_paramgen_curve:P-521")
    issue("client", "ca", "extendedKeyUsage=clientAuth\n")
    issue("version1", "ca", "")
    issue("own", None, AUTHORITY + NAMES)
    for name, (extensions, days) in ODD_AUTHORITIES.items():
        issue(name, None, extensions, days)
        issue(f"by-{name}", name, NAMES)
    issue("middle", "path-length", AUTHORITY)
    issue("by-middle", "middle", NAMES)
    with (folder / "by-middle.crt").open("a") as chain:
        chain.write((folder / "middle.crt").read_text())
    (folder / "bundle.crt").write_text((folder / "expired.crt").read_text() + (folder / "ca.crt").read_text())


def id_token(seconds):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds}).encode()).rstrip(b"=")
    return f"e30.{claims.decode()}.hunter2"


class Server(ThreadingHTTPServer):
    def __init__(self, handler, certificates=None, name=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.port, self.seen, self.tls = self.server_address[1], set(), None
        # What becomes of the next requests: a status, or a function that returns one.
        self.script = []
        # Each refresh token works once.
        self.refresh_token, self.spent_tokens_seen = "r", 0
        if name:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(certificates / f"{name}.crt", certificates / f"{name}.key")
            self.tls.load_verify_locations(certificates / "ca.crt")
            self.tls.verify_mode = ssl.CERT_OPTIONAL
        threading.Thread(target=self.serve_forever, args=[60], daemon=True).start()

    def finish_request(self, request, address):
        with contextlib.suppress(OSError):
            if self.tls:
                request = self.tls.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body):
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)


class Api(Handler):
    """Has no objects, refuses the token `bad` and any that has expired, and notes who asks."""

    def do_GET(self):
        login = self.headers.get("Authorization", "").removeprefix("Bearer ")
        certificate = self.server.tls and self.connection.getpeercert()
        if login.startswith("e30."):
            is_live = json.loads(base64.urlsafe_b64decode(login.split(".")[1] + "=="))["exp"] > time.time()
            login = "oidc" if is_live else "expired"
        who = [
            login,
            certificate and certificate["subject"][0][0][1],
            *self.headers.get_all("Impersonate-User", []),
            *self.headers.get_all("Impersonate-Group", []),
            self.path.startswith("/k8s/") and "/k8s",
        ]
        self.server.seen.add(" ".join(filter(None, who)))
        status = 401 if login in ("bad", "expired") else 200
        if self.server.script and "/version" not in self.path:
            step = self.server.script.pop(0)
            status = step() if callable(step) else step
        self.reply(status, {"gitVersion": "v1.34.0", "metadata": {}, "items": [], "resources": [], "groups": []})


class Issuer(Handler):
    def do_GET(self):
        self.reply(200, {"token_endpoint": f"https://127.0.0.1:{self.server.port}/token"})

    def do_POST(self):
        form, issuer = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()), self.server
        if form["refresh_token"] != [issuer.refresh_token]:
            issuer.spent_tokens_seen += 1
            return self.reply(400, {"error": "invalid_grant"})
        issuer.refresh_token += "r"
        tokens = {"id_token": id_token(3600), "refresh_token": issuer.refresh_token}
        return self.reply(200, {"access_token": "a", "token_type": "Bearer", **tokens})


class Proxy(Handler):
    """Leads only to this machine, whichever host is asked for."""

    def do_CONNECT(self):
        self.server.seen.add("proxy" + " with a login" * ("Proxy-Authorization" in self.headers))
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rsplit(":")[-1]))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while ready := select.select(list(other), [], [], 60)[0]:
                if not (chunk := ready[0].recv(1 << 16)):
                    return
                other[ready[0]].sendall(chunk)
