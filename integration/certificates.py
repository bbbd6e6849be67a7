"""Makes the files that a protected server needs."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

USER = "ada"
PASSWORD = "pässword: with spaces"
TOKEN = "t0ken-of+the/tests=="


@dataclass(frozen=True)
class Secrets:
    certificate: Path
    key: Path
    password: Path
    token: Path

    def tls_flags(self) -> list[str | Path]:
        return ["--tls-cert", self.certificate, "--tls-key", self.key]

    def flags(self) -> list[str | Path]:
        return [*self.tls_flags(), "--user", USER, "--password-file", self.password, "--token-file", self.token]


def make_secrets(folder: Path) -> Secrets:
    """Returns a self-signed certificate for the loopback address, a password and a token."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    secrets = Secrets(*(folder / name for name in ("cert.pem", "key.pem", "password", "token")))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=warpflight"
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    files = ["-keyout", str(secrets.key), "-out", str(secrets.certificate)]
    subprocess.run(["openssl", *request.split(), *names, *files], check=True, capture_output=True)
    secrets.password.write_text(PASSWORD + "\n", encoding="utf-8")
    secrets.token.write_text(TOKEN + "\n")
    return secrets
