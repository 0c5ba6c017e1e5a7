from collections import defaultdict
from datetime import date

from studies import build, events_study, random_population, table

from lifecourse.assets.engine.database import connect
from lifecourse.assets.split.histories import history_batches


def test_everyone_gets_their_own_tokens_in_order_on_several_threads(tmp_path):
    study = events_study(
        tmp_path, *random_population(12_000), {"cutoffs": [date(2020, 1, 1)], "records_start": date(2010, 1, 1)}
    )
    build(study, select=["sequences"])
    sequences, follow_up = table(study, "sequences"), table(study, "follow_up")
    expected = defaultdict(list)
    for person_id, age_days, token in sequences.select("person_id", "age_days", "token").iter_rows():
        expected[person_id].append((age_days, {"female": 0, "male": 0, "death": 2}.get(token, 1), token))
    exits = dict(follow_up.select("person_id", "exit_age_days").iter_rows())

    db = connect(tmp_path / "spill", threads=4, memory_gb=1)
    for name in ("sequences", "follow_up"):
        db.execute(f"CREATE VIEW {name} AS FROM '{tmp_path}/out/c/{name}/*/data.parquet'")
    seen = []
    for ids, histories in history_batches(db, batch_people=5000):
        for i, person_id in enumerate(ids.to_pylist()):
            own = slice(*histories.offsets[i : i + 2])
            got = [
                (age, histories.names[t]) for age, t in zip(histories.age_days[own], histories.token[own], strict=True)
            ]
            assert got == [(age, token) for age, _, token in sorted(expected[person_id])]
            assert histories.end_age_days[i, 0] == exits[person_id]
            seen.append(person_id)
    assert seen == sorted(expected)
