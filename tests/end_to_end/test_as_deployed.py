"""--connect-to, client certificates and Unix sockets."""

import asyncio
import socket
import ssl
import threading
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import quote

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from fanbench.cli.connection_flags import ConnectionFlags
from fanbench.core.errors import InputError, ServiceError
from fanbench.generator.addresses import Addresses
from fanbench.generator.client import Client
from fanbench.generator.fetcher import send_all
from fanbench.generator.target import Target
from fanbench.machine.ports import free_port
from fanbench.runner.deploy.external import ExternalTargets, check_reachable
from fanbench.runner.digests import changed_terms, digests_of
from support.cli import fanbench, running, summary_of
from support.mock_server import mock_server

BRIEF = ["--rate", 50, "--duration", "0.2s", "--set", "audit.lag=30s"]
# It stays on this machine even if it is looked up by mistake.
NAME = "shop.localhost"


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("pems"), trustme.CA()
    client = authority.issue_cert("client.localhost")
    authority.cert_pem.write_to_path(folder / "ca")
    authority.issue_cert(NAME).private_key_and_cert_chain_pem.write_to_path(folder / "server")
    trustme.CA().issue_cert("client.localhost").private_key_and_cert_chain_pem.write_to_path(folder / "stranger")
    client.private_key_and_cert_chain_pem.write_to_path(folder / "both")
    client.cert_chain_pems[0].write_to_path(folder / "cert")
    client.private_key_pem.write_to_path(folder / "key")
    key = serialization.load_pem_private_key(client.private_key_pem.bytes(), None)
    encryption = serialization.BestAvailableEncryption(b"password")
    encrypted = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
    (folder / "encrypted").write_bytes(encrypted)
    return folder


@pytest.fixture
def demanding(pems, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(pems / "ca"))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pems / "ca")
    context.load_cert_chain(pems / "server")
    context.verify_mode = ssl.CERT_REQUIRED
    return context


def address_of(mock):
    return mock.url.partition("//")[2]


def test_the_name_is_sent_and_checked_at_another_address_with_a_client_certificate(pems, demanding, tmp_path):
    names = set()
    demanding.sni_callback = lambda _, name, __: names.add(name)
    with mock_server(tls=demanding) as mock:
        flags = [*BRIEF, "--connect-to", address_of(mock), "--cert", pems / "cert", "--key", pems / "key"]
        [trial] = summary_of("load", f"https://{NAME}/a", *flags, "--out", tmp_path / "run")["trials"]
        assert names == {NAME}
        other = fanbench("load", "https://other.localhost/a", *flags, "--out", tmp_path / "other")
    assert trial["requests"]["ok"] == 10
    assert {each.header("host")[0] for each in mock.requests} == {NAME}
    assert other.returncode == 2
    assert "mismatch" in other.stderr
    secret = (pems / "key").read_bytes().splitlines()[1]
    assert not any(secret in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_the_unmeasured_clients_use_the_address_and_never_look_the_name_up(pems, demanding, monkeypatch):
    looked_up, look_up = set(), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: looked_up.add(host) or look_up(host, *a, **k))
    with mock_server(tls=demanding) as mock:
        target = ConnectionFlags(connect_to=[address_of(mock)], cert=str(pems / "both")).target(f"https://{NAME}")
        client = Client(target, 5)
        assert client.get("/") == (200, b"ok")
        client.close()
        assert send_all(target, [b"GET / HTTP/1.1\r\n\r\n"], 1, 5) == [(200, b"ok")]
    assert looked_up == {"127.0.0.1"}


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize(("cert", "advice"), [(None, "give one with --cert"), ("stranger", "trusts the cert.* --cert")])
def test_a_server_that_demands_a_certificate_is_found_before_the_load(pems, demanding, version, cert, advice):
    """The mock only closes the connection. The plain socket sends an alert first."""
    demanding.maximum_version = version

    def check(address):
        flags = ConnectionFlags(connect_to=[address], cert=cert and str(pems / cert))
        with pytest.raises(ServiceError, match=advice):
            check_reachable(flags.target(f"https://{NAME}"))

    def refuse():
        with suppress(OSError):
            demanding.wrap_socket(listener.accept()[0], server_side=True).close()

    with mock_server(tls=demanding) as mock:
        check(address_of(mock))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)
        (thread := threading.Thread(target=refuse)).start()
        check(f"127.0.0.1:{listener.getsockname()[1]}")
        thread.join()


@pytest.mark.parametrize(
    ("cert", "key", "message"),
    [
        ("cert", "encrypted", "is encrypted"),
        ("cert", "stranger", "does not belong"),
        ("cert", None, "private key too"),
        ("key", "cert", "must hold a certificate"),
        ("cert", "absent", "--key: .*absent is not a file"),
        (None, "key", "there is none"),
    ],
)
def test_a_bad_certificate_or_key_is_explained(pems, cert, key, message):
    with pytest.raises(InputError, match=message):
        ConnectionFlags(cert=cert and str(pems / cert), key=key and str(pems / key)).target(f"https://{NAME}")


def test_each_of_several_targets_gets_its_own_address():
    flags = ConnectionFlags(connect_to=["A.localhost:443:[::1]:8443", "[::1]:81:unix:/tmp/b.sock"])
    targets = flags.targets(["https://a.localhost/v1", "http://[::1]:81", "http://localhost"])
    assert [each.endpoint for each in targets] == [("::1", 8443), ("/tmp/b.sock", 0), ("localhost", 80)]
    assert targets[0].direct_url == "https://[::1]:8443/v1"


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["127.0.0.1:1"], "different targets to one address"),
        (["c.localhost:80:127.0.0.1:1"], "a target at c.localhost:80, and there is none"),
        (["a.localhost:80:127.0.0.1:1", "a.localhost:80:127.0.0.1:2"], "a second address"),
        *(([text], "takes HOST:PORT") for text in ("127.0.0.1", "::1:80", "127.0.0.1:0", "unix:", "")),
    ],
)
def test_an_ambiguous_address_is_refused(texts, message):
    with pytest.raises(InputError, match=message):
        ConnectionFlags(connect_to=texts).targets(["http://a.localhost", "http://b.localhost"])


def test_resuming_notices_another_address():
    def config(address):
        external = ExternalTargets(ConnectionFlags(connect_to=[address]).targets([f"http://{NAME}"]))
        store = SimpleNamespace(urls=[])
        return SimpleNamespace(external=external, workload=SimpleNamespace(store=store))

    assert changed_terms(config("127.0.0.1:2"), digests_of(config("127.0.0.1:1"))) == ["--connect-to"]


def test_run_sets_up_and_resets_at_the_address_and_refuses_one_for_two_targets(tmp_path):
    (workload := tmp_path / "w.toml").write_text(
        'system = "http"\nrepeats = 1\n[[setup]]\npath = "/login"\n[[requests]]\npath = "/items"\n'
    )
    with mock_server() as mock:
        flags = [workload, *BRIEF, "--warmup", 0, "--target", f"http://{NAME}", "--connect-to", address_of(mock)]
        summary_of("run", *flags, "--reset", "echo $FANBENCH_TARGET > reset", "--out", "run", cwd=tmp_path)
        for command, flag in (("run", "--target"), ("gate", "--base-target")):
            assert "to one address" in fanbench(command, *flags, flag, mock.url, cwd=tmp_path).stderr
    assert (tmp_path / "reset").read_text().strip() == mock.url
    assert {(each.target, *each.header("host")) for each in mock.requests} == {("/login", NAME), ("/items", NAME)}


def test_every_way_to_name_a_unix_socket_agrees():
    urls = ["unix:/tmp/a b.sock", "unix:///tmp/a b.sock", "http+unix://%2Ftmp%2Fa%20b.sock"]
    flags = [ConnectionFlags(unix_socket="/tmp/a b.sock"), ConnectionFlags(connect_to=["unix:/tmp/a b.sock"])]
    targets = {*map(Target.parse, urls), *(each.target("http://localhost") for each in flags)}
    assert targets == {Target("localhost", 80, connect_to=("/tmp/a b.sock", 0))}


@pytest.mark.parametrize(("url", "path"), [("unix:a.sock", "/"), ("http+unix://{}/items?page=2", "/items?page=2")])
def test_a_unix_socket_is_loaded(tmp_path, monkeypatch, url, path):
    url = url.format(quote(str(tmp_path / "a.sock"), safe=""))
    monkeypatch.chdir(tmp_path)
    assert f"cannot connect to unix:{tmp_path}/a.sock: No such file" in fanbench("load", url, *BRIEF).stderr
    with mock_server(unix_socket="a.sock") as mock:
        [trial] = summary_of("load", url, *BRIEF, "--out", tmp_path / "run")["trials"]
    assert trial["requests"]["ok"] == 10
    assert {each.target for each in mock.requests} == {path}


def test_a_full_listen_queue_of_a_unix_socket_is_waited_for(tmp_path):
    async def connect_twice():
        addresses = Addresses(Target.parse(f"unix:{tmp_path}/a"))
        with await addresses.connect():
            second = asyncio.ensure_future(addresses.connect())
            await asyncio.sleep(0.02)
            assert not second.done()
            listener.accept()[0].close()
            (await asyncio.wait_for(second, 5)).close()

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "a"))
        listener.listen(0)
        asyncio.run(connect_twice())


@pytest.mark.slow
def test_a_load_worker_presents_the_certificate_and_reports_phases(pems, demanding, tmp_path):
    master = f"127.0.0.1:{free_port()}"
    with mock_server(tls=demanding) as mock, running("worker", "--master", master):
        flags = [*BRIEF, "--connect-to", address_of(mock), "--cert", pems / "both", "--workers", 1, "--listen", master]
        [trial] = summary_of("load", f"https://{NAME}", *flags, "--out", tmp_path / "run")["trials"]
    assert trial["requests"]["ok"] == 10
    assert trial["phases"]["tls"]["requests"] >= 1
