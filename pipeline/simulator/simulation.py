"""One simulation, written a chunk of people at a time so that memory stays flat."""

from importlib import import_module
from pathlib import Path

from tqdm import tqdm

from lifecourse.simulator.care import true_signs
from lifecourse.simulator.chunks import CHUNK_PEOPLE, Chunk
from lifecourse.simulator.effects import make_hazards, make_null_hazards
from lifecourse.simulator.files import Output
from lifecourse.simulator.hazards import Hazards
from lifecourse.simulator.outcomes import CODES
from lifecourse.simulator.recording import Recording, make_recording

FORMAT_VERSION = 2


def write_simulation(
    source: str,
    folder: Path,
    people: int,
    seed: int,
    layout: str,
    effects: bool,
    effects_seed: int,
    sizes: dict[str, float],
) -> None:
    extract = import_module(f"lifecourse.simulator.{source}")
    hazards = _hazards(source, effects, effects_seed)
    description = {
        "format_version": FORMAT_VERSION,
        "source": source,
        "people": people,
        "seed": seed,
        "layout": layout,
        "effects": bool(hazards.effects),
        "effects_seed": effects_seed,
        **sizes,
    }
    progress = tqdm(total=people, desc=f"Simulating {source}", unit=" people", delay=2, leave=False, disable=None)
    with Output(folder, description) as output, progress:
        for first in range(0, people, CHUNK_PEOPLE):
            chunk = Chunk(source, seed, first, min(CHUNK_PEOPLE, people - first))
            for name, table in extract.write(output, chunk, hazards, layout, **sizes).items():
                output.append(f"truth/{name}.parquet", table)
            progress.update(chunk.size)
        if source != "null":
            output.append("truth/record_effects.parquet", true_signs(extract.RECORD_CODES))
        output.write_text("truth/hazards.json", hazards.to_json())
        output.write_text(
            "study.toml",
            "# Simulated data: nobody here exists.\n"
            f'output = "out"\n\n[cohorts.{source}]\nsource = "{extract.SOURCE}"\npath = "."\n'
            + extract.study_settings(layout),
        )


def _hazards(source: str, effects: bool, effects_seed: int) -> Hazards:
    if source == "null":
        return make_null_hazards(Recording.steady(len(CODES)))
    return make_hazards(effects_seed) if effects else make_null_hazards(make_recording(effects_seed))
