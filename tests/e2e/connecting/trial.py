"""A home, a kubeconfig and servers of their own, for one program to try."""

import base64
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from servers import Api, Issuer, Proxy, Server, id_token

# Unless it is broken, it runs the first file that is left in `steps`, and prints its first argument as credentials.
PLUGIN = """#!/bin/sh
cd "$HOME" && echo >>logins && echo $PPID >parent
[ ! -e broken ] || { echo >>failures; exit 1; }
for step in steps/*; do [ ! -f "$step" ] || { mv "$step" step; . ./step; break; }; done
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": %s}' "$1"
"""


@dataclass
class Case:
    """In the texts, `$NAME` stands for a port, and `@name` for a certificate's or a key's file in wrapped base64."""

    name: str
    # Who the server takes the caller for, or `None` if no request may succeed.
    who: str | None
    cluster: dict = field(default_factory=dict)
    user: dict = field(default_factory=lambda: {"token": "t"})
    server: str | None = "server"
    env: dict = field(default_factory=dict)
    edit: object = None
    # What `sweep` says as it refuses.
    says: str = ""
    needs_kubectl: bool = False
    proxy: str | None = None


def plugin(status=None, **settings):
    usual = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "interactiveMode": "IfAvailable"}
    return {"exec": {**usual, "args": [json.dumps(status or {"token": "p"})], **settings}}


def oidc(seconds, **settings):
    usual = {
        "idp-issuer-url": "https://127.0.0.1:$ISSUER",
        "client-id": "c",
        "idp-certificate-authority-data": "@ca.crt",
    }
    config = {**usual, "id-token": id_token(seconds), "refresh-token": "r", **settings}
    return {"auth-provider": {"name": "oidc", "config": config}}


class Trial:
    def __init__(self, case, certificates):
        self.case, self.certificates = case, certificates
        self.home = Path(tempfile.mkdtemp(dir=certificates.parent))
        self.api = Server(Api, certificates, case.server)
        self.issuer, self.proxy = Server(Issuer, certificates, "server"), Server(Proxy)
        (self.home / "certificates").symlink_to(certificates)
        (self.home / "steps").mkdir()
        (self.home / "token").write_text("from-file\n")
        (self.home / "plugin").write_text(PLUGIN)
        (self.home / "plugin").chmod(0o700)
        self.write_kubeconfig(case.user)

    def fill(self, value):
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items() if item is not None}
        if not isinstance(value, str):
            return value
        if value.startswith("@"):
            return base64.encodebytes((self.certificates / value[1:]).read_bytes()).decode()
        for name, text in [("API", self.api.port), ("ISSUER", self.issuer.port), ("PROXY", self.proxy.port)]:
            value = value.replace(f"${name}", str(text))
        return value.replace("$HOME", str(self.home))

    def write_kubeconfig(self, user):
        cluster = {"server": "https://127.0.0.1:$API", "certificate-authority": "certificates/ca.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": self.fill({**cluster, **self.case.cluster})}],
            "users": [{"name": "lab", "user": self.fill(user)}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in config.items())
        text = self.case.edit(text) if self.case.edit else text
        (self.home / "kubeconfig").write_bytes(text.encode() if isinstance(text, str) else text)

    def start(self, *words, stdin=subprocess.DEVNULL, **env):
        own = {"HOME": "$HOME", "KUBECONFIG": "$HOME/kubeconfig", "SWEEP_STATE_DIR": "$HOME/state", "USER": "ada"}
        env = self.fill({"PATH": os.environ["PATH"], "GOGC": "800", **own, **self.case.env, **env})
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(words, env=env, cwd=self.home / "steps", text=True, **pipes)

    def run(self, *words, **env):
        """Returns whether it succeeded, and what it printed."""
        process = self.start(*words, **env)
        said = process.communicate(timeout=180)[0]
        return process.returncode == 0, said

    def logins(self):
        return len((self.home / "logins").read_text())
