"""Setting a federation up, and what is refused before any connection. No socket is opened here."""

import re
import shutil
import socket
import stat
import sys
from importlib.metadata import PackageNotFoundError

import pytest
import urllib3  # noqa: F401  # it binds a socket when it is first imported
from commands import fail, succeed
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from manual import ROOT
from studies import write_study

from lifecourse.sites import keys
from lifecourse.sites.address import Address, parse_address
from lifecourse.sites.settings import CoordinatorSettings, Terms, load_coordinator

AWAY = "coordinator.example.org:9443"
EVENTS = {"source": "events", "path": "extract"}


@pytest.fixture(autouse=True)
def no_sockets(monkeypatch):
    def forbidden(*arguments, **options):
        pytest.fail("the network was used")

    for name in ("getaddrinfo", "gethostbyname", "create_connection", "create_server"):
        monkeypatch.setattr(socket, name, forbidden)
    for name in ("connect", "bind"):
        monkeypatch.setattr(socket.socket, name, forbidden)


@pytest.fixture
def parties(tmp_path):
    """A coordinator away from loopback and two sites, with the files exchanged."""
    succeed("keys", "coordinator", tmp_path / "hub", "--host", AWAY, "--host", "192.0.2.1")
    for name in ("north", "south"):
        succeed("keys", "site", write_study(tmp_path / name, {"c": EVENTS}), "--name", name)
        shutil.copy(tmp_path / name / "keys" / f"{name}.pub", tmp_path / "hub" / "keys")
        shutil.copy(tmp_path / "hub" / "keys" / "coordinator.crt", tmp_path / name / "keys")
    return tmp_path


def test_keys_are_private_and_the_certificate_names_its_hosts(parties):
    certificate = x509.load_pem_x509_certificate((parties / "hub/keys/coordinator.crt").read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert [str(name.value) for name in names] == ["coordinator.example.org", "192.0.2.1"]
    assert load_coordinator(parties / "hub").listen == Address("0.0.0.0", 9443)
    if sys.platform != "win32":
        assert [stat.S_IMODE(path.stat().st_mode) for path in parties.rglob("*.key")] == [0o600] * 3


def test_a_coordinator_for_localhost_listens_there_only(tmp_path):
    succeed("keys", "coordinator", tmp_path, "--host", "localhost")
    assert load_coordinator(tmp_path).listen == Address("127.0.0.1", 9092)


def test_the_written_file_shows_every_setting_with_its_default(parties):
    path = parties / "hub" / "coordinator.toml"
    before, lines = load_coordinator(path), re.sub(r"(?m)^# (\w+ = )", r"\1", path.read_text())
    assert {*re.findall(r"(?m)^(\w+) = ", lines)} == {*CoordinatorSettings.model_fields, *Terms.model_fields} - {
        "behrt"
    }
    path.write_text(lines.partition("# The preset chooses")[0])
    assert load_coordinator(path).model_dump() == before.model_dump()


def test_keys_are_never_replaced(parties):
    before = {path: path.read_bytes() for path in parties.rglob("*.key")}
    assert "exists already" in fail("keys", "site", parties / "north", "--name", "other")
    assert "exists already" in fail("keys", "coordinator", parties / "hub", "--host", "localhost")
    assert {path: path.read_bytes() for path in parties.rglob("*.key")} == before


@pytest.mark.parametrize("name", ["../north", "St Olav", "=1+1", "Coordinator", ""])
def test_a_bad_name_writes_nothing(tmp_path, name):
    assert "cannot name a site" in fail("keys", "site", tmp_path, "--name", name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("missing", "cause"),
    [
        ("north/keys/coordinator.crt", "speak only over TLS"),
        ("north/keys/north.key", "Every site must prove who it is"),
        ("hub/keys/coordinator.crt", "speak only over TLS"),
        ("hub/keys/coordinator.key", "missing, or not the key of"),
        ("hub/keys/south.pub", "Only a site with a key may join"),
        ("hub/coordinator.toml", "`lifecourse keys coordinator` writes one"),
    ],
)
def test_nothing_runs_without_tls_and_site_keys(parties, missing, cause):
    (parties / missing).unlink()
    site, coordinator = ("site", parties / "north", "--coordinator", AWAY), ("coordinator", parties / "hub")
    assert cause in fail(*(site if missing.startswith("north") else coordinator))


def test_plain_http_is_refused(parties):
    assert "only over TLS" in fail("site", parties / "north", "--coordinator", f"http://{AWAY}")


def test_an_expired_certificate_is_named(parties, monkeypatch):
    for name in ("coordinator.crt", "coordinator.key"):
        (parties / "hub" / "keys" / name).unlink()
    monkeypatch.setattr(keys, "CERTIFICATE_DAYS", -0.5)
    succeed("keys", "coordinator", parties / "hub", "--host", AWAY)
    assert "expired on" in fail("coordinator", parties / "hub")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda folder: (folder / "north/keys/north.pub").read_bytes(), "the same key or name as north"),
        (lambda folder: (folder / "south/keys/south.key").read_bytes(), "not an ECDSA public key"),
        (lambda folder: b"", "not an ECDSA public key"),
        (
            lambda _: (
                ed25519.Ed25519PrivateKey.generate().public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
            ),
            "not an ECDSA public key",
        ),
    ],
)
def test_a_wrong_public_key_is_named(parties, content, cause):
    (parties / "hub/keys/south.pub").write_bytes(content(parties))
    assert f"south.pub: {cause}" in fail("coordinator", parties / "hub")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_are_read_as_editors_save_them(parties, encoding):
    before = keys.read_public_keys(parties / "hub" / "keys")
    for path in (parties / "hub/keys/north.pub", *(parties / "north" / "keys").iterdir()):
        path.write_bytes(("\r\n  " + path.read_text().replace("\n", " \r\n\r\n")).encode(encoding))
    assert keys.read_public_keys(parties / "hub" / "keys") == before
    assert keys.read_site_keys(parties / "north" / "keys").private.public_key() == before["north"]


def test_keys_of_ssh_keygen_are_read(parties):
    key = ec.generate_private_key(ec.SECP384R1())
    (parties / "north/keys/north.key").write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    )
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    (parties / "hub/keys/north.pub").write_bytes(public + b" me@host\n")
    own = keys.read_site_keys(parties / "north" / "keys").private.public_key()
    assert own == key.public_key() == keys.read_public_keys(parties / "hub" / "keys")["north"]


@pytest.mark.parametrize(
    ("text", "address"),
    [
        (" https://Fed.Example.org:443/ ", "fed.example.org:443"),
        ("fed", "fed:9092"),
        ("::1", "[::1]:9092"),
        ("[::1]:80", "[::1]:80"),
        *((text, None) for text in ("", "9092", "fed:99999", "fed:1/path", "me@fed:1", "fed org", ":9092")),
    ],
)
def test_addresses(text, address):
    if address:
        assert str(parse_address(text)) == address
    else:
        with pytest.raises(ValueError, match="write HOST:PORT"):
            parse_address(text)


@pytest.mark.parametrize(
    ("cohorts", "options", "cause"),
    [
        ({"a": EVENTS, "b": EVENTS}, (), "say with --cohort which of a, b"),
        ({"a": EVENTS}, ("--cohort", "b"), 'there is no cohort "b"'),
        ({"a": {**EVENTS, "source": "ukb"}}, (), 'Write cohorts = ["a"] under [behrt]'),
        ({"a": {**EVENTS, "cutoffs": ["2019-01-01", "2020-01-01"]}}, (), "say with --cutoff"),
        ({"a": EVENTS}, ("--cutoff", "soon"), "is no cut-off"),
    ],
)
def test_a_site_must_have_one_cohort_and_cutoff(parties, cohorts, options, cause):
    assert cause in fail("site", write_study(parties / "north", cohorts), "--coordinator", AWAY, *options)


@pytest.mark.parametrize("found", [None, "1.43.0"])
@pytest.mark.parametrize(
    "command", [("coordinator",), ("site", ".", "--coordinator", AWAY), ("keys", "site", "--name", "a")]
)
def test_without_flower_the_extra_is_named(monkeypatch, tmp_path, command, found):
    def version(name):
        if found is None:
            raise PackageNotFoundError(name)
        return found

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lifecourse.sites.flower.version", version)
    assert "its extra `sites`" in fail(*command)


def test_only_the_sites_own_modules_import_the_extra():
    extra = re.compile(r"^\s*(from|import) (flwr|fastapi|cryptography|httpx|lifecourse\.sites)\b", re.MULTILINE)
    sources = (
        path for name in ("pipeline", "assets", "models", "expectations") for path in (ROOT / name).rglob("*.py")
    )
    users = {path.relative_to(ROOT).as_posix() for path in sources if extra.search(path.read_text(encoding="utf-8"))}
    commands = {f"pipeline/commands/{name}.py" for name in ("keys", "coordinator", "site")}
    assert {name for name in users if not name.startswith("pipeline/sites/")} == commands
