"""`lifecourse site`."""

from functools import partial
from pathlib import Path

from lifecourse.assets.sites.address import address_option
from lifecourse.assets.sites.flower import need_flower


def run_site(path: Path, coordinator: str, cohort: str | None, cutoff: str | None, output: Path | None) -> None:
    need_flower()
    from lifecourse.assets.sites.keys import KEYS_FOLDER, read_site_keys
    from lifecourse.assets.store.federations import DEFAULT_FOLDER
    from lifecourse.assets.study import load_study

    address, study = address_option("--coordinator", coordinator), load_study(path)
    keys = read_site_keys(study.file.parent / KEYS_FOLDER)
    from lifecourse.assets.sites.records import examples_key
    from lifecourse.assets.sites.site import take_part

    output = (output or study.file.parent / DEFAULT_FOLDER).resolve()
    take_part(study, examples_key(study, cohort, cutoff), address, keys, output, partial(print, flush=True))
