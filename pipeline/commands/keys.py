"""`lifecourse keys`."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from lifecourse.sites.address import Address, address_option
from lifecourse.sites.flower import need_flower


def write_coordinator_keys(folder: Path, hosts: Sequence[str]) -> None:
    need_flower()
    from lifecourse.sites.keys import KEYS_FOLDER, make_certificate
    from lifecourse.sites.settings import COORDINATOR_FILE

    addresses = [address_option("--host", host) for host in hosts]
    path, fingerprint = make_certificate(folder / KEYS_FOLDER, list(dict.fromkeys(a.host for a in addresses)))
    print(f"Wrote {path}, with the fingerprint {fingerprint}. Give it to every site.")
    if not (folder / COORDINATOR_FILE).exists():
        first = addresses[0]
        if all(address.is_loopback for address in addresses):
            listen = Address("127.0.0.1" if first.host == "localhost" else first.host, first.port)
        else:
            listen = Address("::" if ":" in first.host else "0.0.0.0", first.port)
        template = (files(__package__) / COORDINATOR_FILE).read_text(encoding="utf-8")
        (folder / COORDINATOR_FILE).write_text(template.replace("{listen}", str(listen)), encoding="utf-8")
        print(f"Wrote {folder / COORDINATOR_FILE}. Check its `groups`.")
    print(f"Put each site's .pub file into {path.parent}, then: lifecourse coordinator {folder}")


def write_site_keys(folder: Path, name: str) -> None:
    need_flower()
    from lifecourse.sites.keys import CERTIFICATE_NAME, KEYS_FOLDER, make_site_key

    path, fingerprint = make_site_key((folder.parent if folder.is_file() else folder) / KEYS_FOLDER, name.strip())
    print(f"Wrote {path}, with the fingerprint {fingerprint}. Give it to the coordinator; the .key file stays here.")
    print(f"Put its {CERTIFICATE_NAME} into {path.parent}, then: lifecourse site {folder} --coordinator HOST:PORT")
