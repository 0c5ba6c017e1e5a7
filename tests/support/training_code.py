"""Records the code behind each version of training. `make acknowledge-training` runs this."""

import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from every_step import every_step

from lifecourse.assets.engine.versions import parsed_code

RECORD = Path(__file__).with_suffix(".json")


def training_code(code, steps):
    """For each version of training, what it can reach: a hash and a name, but no path, for each definition or file."""
    reached = defaultdict(set)
    for step in steps:
        if step.training_version:
            reached[step.training_version] |= code.reach([*code.roots_of(step), *code.named("Build")])
    return {
        version: {code.graph[node].hash: node.rpartition(":")[2].rpartition("/")[2] for node in sorted(nodes)}
        for version, nodes in sorted(reached.items())
    }


def changes(before, after):
    """The names of what has changed, by version."""
    changed = {}
    for version, now in after.items():
        then = before.get(version, {})
        if names := sorted({(then | now)[key] for key in then.keys() ^ now.keys()}):
            changed[version] = names
    return changed


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        record = training_code(parsed_code(), every_step(Path(folder)))
    in_order = {version: dict(sorted(found.items(), key=lambda item: item[::-1])) for version, found in record.items()}
    RECORD.write_text(json.dumps(in_order, indent=0) + "\n", encoding="utf-8", newline="\n")
