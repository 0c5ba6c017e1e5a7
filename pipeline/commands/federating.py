"""`lifecourse keys`, `lifecourse coordinator` and `lifecourse site`."""

from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.assets.sites.address import Address, parse_address

FLOWER_SERIES = "1.42"


def write_coordinator_keys(folder: Path, hosts: Sequence[str]) -> None:
    _need_flower()
    from lifecourse.assets.sites.keys import KEYS_FOLDER, make_certificate
    from lifecourse.assets.sites.settings import COORDINATOR_FILE

    addresses = [_address("--host", host) for host in hosts]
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
    _need_flower()
    from lifecourse.assets.sites.keys import CERTIFICATE_NAME, KEYS_FOLDER, make_site_key

    path, fingerprint = make_site_key((folder.parent if folder.is_file() else folder) / KEYS_FOLDER, name.strip())
    print(f"Wrote {path}, with the fingerprint {fingerprint}. Give it to the coordinator; the .key file stays here.")
    print(f"Put its {CERTIFICATE_NAME} into {path.parent}, then: lifecourse site {folder} --coordinator HOST:PORT")


def run_coordinator(path: Path) -> None:
    _need_flower()
    from lifecourse.assets.sites.settings import load_coordinator

    settings = load_coordinator(path)
    from lifecourse.assets.sites.coordinator import coordinate

    coordinate(settings, _say)


def run_site(path: Path, coordinator: str, cohort: str | None, cutoff: str | None, output: Path | None) -> None:
    _need_flower()
    from lifecourse.assets.sites.keys import KEYS_FOLDER, read_site_keys
    from lifecourse.assets.study import load_study

    address, study = _address("--coordinator", coordinator), load_study(path)
    keys = read_site_keys(study.file.parent / KEYS_FOLDER)
    from lifecourse.assets.sites.records import examples_key
    from lifecourse.assets.sites.site import take_part

    output = (output or study.file.parent / "federation").resolve()
    take_part(study, examples_key(study, cohort, cutoff), address, keys, output, _say)


def _say(text: str) -> None:
    print(text, flush=True)


def _address(option: str, text: str) -> Address:
    try:
        return parse_address(text)
    except ValueError as error:
        raise InputError(f'{option} "{text}": {error}.') from None


def _need_flower() -> None:
    try:
        found = version("flwr")
    except PackageNotFoundError:
        found = None
    if not found or not found.startswith(f"{FLOWER_SERIES}."):
        cause = f"{found} is installed" if found else "it is not installed"
        raise InputError(
            f"Real sites need Flower {FLOWER_SERIES}, and {cause}. Install Lifecourse with its extra `sites`."
        )
