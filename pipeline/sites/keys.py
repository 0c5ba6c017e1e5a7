"""Making and reading the keys. The coordinator proves itself by a TLS certificate, and each site by its own key."""

import hashlib
import os
import re
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from lifecourse.assets.errors import InputError
from lifecourse.sites.address import is_ip_address

KEYS_FOLDER = "keys"
CERTIFICATE_NAME = "coordinator.crt"
COORDINATOR_KEY_NAME = "coordinator.key"
CERTIFICATE_DAYS = 730

_SITE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}")
_NAME_RULE = "A site's name has only the letters a to z, digits, _ and -"
_MAX_FILE_BYTES = 1_000_000


@dataclass(frozen=True)
class SiteKeys:
    private: ec.EllipticCurvePrivateKey
    tls: ssl.SSLContext  # trusts the coordinator's certificate and nothing else
    key_file: Path
    certificate_file: Path


def fingerprint(key: Any) -> str:
    """Of a public key: short enough to compare by telephone."""
    digits = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()
    return " ".join(digits[start : start + 4] for start in range(0, 32, 4))


def make_site_key(folder: Path, name: str) -> tuple[Path, str]:
    """Returns the file to hand to the coordinator, and its fingerprint."""
    if not _SITE_NAME.fullmatch(name) or name.lower() == "coordinator":
        raise InputError(f'"{name}" cannot name a site. {_NAME_RULE}, and is not "coordinator".')
    _refuse_to_replace(*_site_key_files(folder))
    key = _new_private_key(folder / f"{name}.key").public_key()
    (folder / f"{name}.pub").write_bytes(key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    return folder / f"{name}.pub", fingerprint(key)


def make_certificate(folder: Path, hosts: Sequence[str]) -> tuple[Path, str]:
    """Returns the file to hand to the sites, and its fingerprint. It is self-signed and can sign no other."""
    _refuse_to_replace(folder / COORDINATOR_KEY_NAME, folder / CERTIFICATE_NAME)
    names = [x509.IPAddress(ip_address(host)) if is_ip_address(host) else x509.DNSName(host) for host in hosts]
    key = _new_private_key(folder / COORDINATOR_KEY_NAME)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Lifecourse coordinator")])
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=CERTIFICATE_DAYS))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    (folder / CERTIFICATE_NAME).write_bytes(certificate.public_bytes(Encoding.PEM))
    return folder / CERTIFICATE_NAME, fingerprint(key.public_key())


def read_site_keys(folder: Path) -> SiteKeys:
    paths = _site_key_files(folder)
    if len(paths) != 1:
        cause = f"there are {len(paths)} private keys; keep this site's own" if paths else "this site has no key"
        remedy = "" if paths else " Make one with `lifecourse keys site`."
        raise InputError(f"{folder}: {cause}. Every site must prove who it is.{remedy}")
    readers = (serialization.load_pem_private_key, serialization.load_ssh_private_key)
    key = _read(paths[0], *(lambda data, read=read: read(data, None) for read in readers))
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise InputError(
            f"{paths[0]}: not an ECDSA private key without a passphrase. `lifecourse keys site` makes one."
        )
    path = folder / CERTIFICATE_NAME
    tls = _tls(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the certificate itself will do in place of its issuer's
    certificates = _read_certificates(path, "Get it from whoever runs the coordinator.")
    tls.load_verify_locations(cadata=b"".join(certificate.public_bytes(Encoding.DER) for certificate in certificates))
    return SiteKeys(key, tls, paths[0], path)


def read_public_keys(folder: Path) -> dict[str, ec.EllipticCurvePublicKey]:
    """The sites that may join, named by their files."""
    keys: dict[str, ec.EllipticCurvePublicKey] = {}
    for path in _files(folder, ".pub"):
        if not _SITE_NAME.fullmatch(path.stem):
            raise InputError(f"{path}: the file names its site. {_NAME_RULE}; rename it.")
        key = _read(path, serialization.load_pem_public_key, serialization.load_ssh_public_key)
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise InputError(f"{path}: not an ECDSA public key. Ask the site for the .pub of `lifecourse keys site`.")
        if twin := next((name for name, other in keys.items() if other == key or name == path.stem), None):
            raise InputError(f"{path}: the same key or name as {twin}. Each site needs its own.")
        keys[path.stem] = key
    return keys


def coordinator_tls(folder: Path) -> ssl.SSLContext:
    path, key_path = folder / CERTIFICATE_NAME, folder / COORDINATOR_KEY_NAME
    remedy = "`lifecourse keys coordinator` makes a certificate and its key."
    expiry = _read_certificates(path, remedy)[0].not_valid_after_utc
    if expiry < datetime.now(UTC):
        raise InputError(f"{path}: expired on {expiry:%Y-%m-%d}. Move it and its key away; {remedy}")
    tls = _tls(ssl.PROTOCOL_TLS_SERVER)
    try:
        tls.load_cert_chain(path, key_path, password="")
    except OSError:
        raise InputError(
            f"{key_path}: missing, or not the key of {path.name}. Both must be PEM, with no passphrase. {remedy}"
        ) from None
    return tls


def _tls(protocol: Any) -> ssl.SSLContext:
    tls = ssl.SSLContext(protocol)
    tls.minimum_version = ssl.TLSVersion.TLSv1_3
    return tls


def _read_certificates(path: Path, remedy: str) -> list[x509.Certificate]:
    if not path.is_file():
        raise InputError(f"{path}: there is no certificate, and coordinator and sites speak only over TLS. {remedy}")
    found = _read(path, x509.load_pem_x509_certificates, lambda data: [x509.load_der_x509_certificate(data)])
    if not found:
        raise InputError(f"{path}: not a certificate. {remedy}")
    return list(found)


def _read(path: Path, *readers: Callable[[bytes], Any]) -> Any:
    """None if no reader takes it. Keys come by e-mail, and are saved by any editor."""
    if path.stat().st_size > _MAX_FILE_BYTES:
        return None
    spellings = [data := path.read_bytes()]
    with suppress(UnicodeError):
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        spellings.append("".join(f"{line.strip()}\n" for line in text.splitlines() if line.strip()).encode())
    for spelling in spellings:
        for read in readers:
            with suppress(ValueError, TypeError, UnsupportedAlgorithm):
                return read(spelling)
    return None


def _files(folder: Path, suffix: str) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() == suffix and path.is_file())


def _site_key_files(folder: Path) -> list[Path]:
    return [path for path in _files(folder, ".key") if path.name != COORDINATOR_KEY_NAME]


def _refuse_to_replace(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise InputError(f"{path}: this exists already, and others may rely on it. Move it away to make a new one.")


def _new_private_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP384R1())
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return key
