"""`lifecourse site`."""

from functools import partial
from pathlib import Path

from lifecourse.sites.address import address_option
from lifecourse.sites.flower import need_flower


def run_site(path: Path, coordinator: str, cohort: str | None, cutoff: str | None, output: Path | None) -> None:
    need_flower()
    from lifecourse.assets.engine.federations import DEFAULT_FOLDER
    from lifecourse.assets.study import load_study
    from lifecourse.sites.keys import KEYS_FOLDER, read_site_keys

    address, study = address_option("--coordinator", coordinator), load_study(path)
    keys = read_site_keys(study.file.parent / KEYS_FOLDER)
    from lifecourse.sites.records import examples_key
    from lifecourse.sites.site import take_part

    output = (output or study.file.parent / DEFAULT_FOLDER).resolve()
    take_part(study, examples_key(study, cohort, cutoff), address, keys, output, partial(print, flush=True))
