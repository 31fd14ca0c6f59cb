"""A password goes over TLS only to a server that proves its name."""

import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sirius_tasks.catalog.notifications import queues
from sirius_tasks.operations import probes


def connect_to_notify(url):
    with queues.connect(url):
        pass


def connect_celery(url):
    script = "from sirius_tasks.celery import app; app.connection().ensure_connection(max_retries=0)"
    subprocess.run([sys.executable, "-c", script], env={**os.environ, "SIRIUS_TASKS_BROKER_URL": url}, timeout=120)


CLIENTS = {"probe": probes.probe_server, "notifications": connect_to_notify, "celery": connect_celery}


def write_certificate(file, host):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(private + certificate.public_bytes(pem))


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("scheme", ["rediss", "amqps"])
@pytest.mark.parametrize(
    ("host", "trusted", "speaks"), [("localhost", True, True), ("localhost", False, False), ("other.test", True, False)]
)
def test_a_client_speaks_only_to_a_verified_server(tmp_path, monkeypatch, client, scheme, host, trusted, speaks):
    write_certificate(tmp_path / "server.pem", host)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    listener, heard = socket.create_server(("127.0.0.1", 0)), []
    url = f"{scheme}://user:password@localhost:{listener.getsockname()[1]}/0"

    def hear_one_client():
        with listener:
            connection, _ = listener.accept()
        with suppress(OSError), context.wrap_socket(connection, server_side=True) as secured:
            heard.append(secured.recv(100))

    server = threading.Thread(target=hear_one_client, daemon=True)
    server.start()
    with suppress(Exception):
        CLIENTS[client](url)
    server.join(60)
    assert not server.is_alive()
    assert any(heard) == speaks
