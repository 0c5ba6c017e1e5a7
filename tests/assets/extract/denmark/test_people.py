import random
from datetime import date, timedelta

from danish_delivery import extract, rows
from studies import dropped, manifest, table

DATES = ("records_start_date", "entry_date", "exit_date", "death_date")


def test_residence_agrees_with_a_walk_through_each_persons_moves(tmp_path):
    draw, start, end = random.Random(0), date(1977, 1, 1), date(2022, 12, 31)
    days = [date(1973, 1, 1) + timedelta(500 * n) for n in range(39)]
    moves = {f"00710{n:04}": {(draw.choice(days), draw.choice("IU")) for _ in range(n % 7)} for n in range(400)}
    expected = {}
    for person, own in moves.items():
        since, left, stays, has_moved = start, None, [], False
        for day, way in sorted(move for move in own if not {(move[0], "I"), (move[0], "U")} <= own):
            if way == "U":
                left = left or day
            elif not has_moved:
                since = max(since, day)
            elif left and day <= end:
                if left < since:
                    since = max(since, day)
                else:
                    stays.append({"leave_date": left, "return_date": day})
                left = None
            has_moved = True
        if since <= min(left or end, end):
            expected[person] = (since, min(left or end, end), stays or None)

    files = {
        "bef.csv": "pnr,koen,foed_dag " + " ".join(f"{person},1,1940-01-01" for person in moves),
        "vnds.csv": "pnr,haend_dato,indud_kode " + " ".join(f"{p},{d},{w}" for p in moves for d, w in moves[p]),
        "lpr_adm.csv": "pnr,recnum,d_inddto 007100000,1,2001-01-01 007100007,2,2002-02-02",
    }
    study = extract(tmp_path, files, {"max_unusable_share": 1})  # only two have a diagnosis
    people = table(study, "people").select("person_id", DATES[0], "exit_date", "absences")
    assert {person: tuple(rest) for person, *rest in people.iter_rows()} == expected


def test_snapshots_give_late_entry_and_the_latest_word_on_a_person(tmp_path):
    files = {
        "bef.csv": None,
        "BEF198512.csv": "pnr,koen,foed_dag 007100001,1,1940-01-02 007100002,2,1950-01-01",
        "BEF200803.csv": "PNR,KOEN,FOED_DAG 007100001,1,1940-01-01 007100002,9,1950-01-01 007100003,2,2000-01-01",
        "dod.csv": "pnr,doddato 007100004,1980-01-01",
        "lpr_adm.csv": "pnr,recnum,d_inddto 007100001,1,1979-01-01 007100004,2,1979-01-01",
    }
    study = extract(tmp_path, files)
    assert rows(study, "people", "sex", "birth_date", *DATES[:2]) == [
        "1 male 1940-01-01 1977-01-01 1985-12-31",
        "2 female 1950-01-01 1977-01-01 1985-12-31",
        "3 female 2000-01-01 2000-01-01 2000-01-01",
    ]
    assert dropped(study, "raw_diagnoses") == {"person died or left before the registers start": 1}


def test_cpr_statuses_end_follow_up_and_the_early_dead_are_no_fault(tmp_path):
    early = " ".join(f"0072000{n:02},K,1900-01-01,90,1972-01-01" for n in range(40))
    files = {
        "bef.csv": None,
        "t_person.csv": f"""v_pnr,c_kon,d_foddato,c_status,d_status_hen_start {early}
            007100001,M,1940-01-01,90,2010-01-01 007100002,K,1950-01-01,80,2011-01-01
            007100003,K,1950-01-01,70,2012-01-01 007100004,M,1950-01-01,01,2013-01-01""",
    }
    study = extract(tmp_path, files)
    assert rows(study, "people", "sex", *DATES[2:]) == [
        "1 male 2010-01-01 2010-01-01",
        "2 female 2011-01-01 None",
        "3 female 2012-01-01 None",
        "4 male 2022-12-31 None",
    ]
    assert dropped(study, "raw_people") == {"died or left before the registers start": 40}


def test_deaths_from_dodsaars_alone_are_followed_to_2001(tmp_path):
    study = extract(tmp_path, {"dodsaars.csv": "pnr,d_dodsdto 007100001,2001-06-06"}, records_start=date(1995, 1, 1))
    assert rows(study, "people", DATES[0], "death_date", "death_end_date") == [
        "1 1995-01-01 2001-06-06 2001-12-31",
        "2 1995-01-01 None 2001-12-31",
    ]


def test_a_register_with_no_rows_is_told_and_extends_no_follow_up(tmp_path):
    files = {
        "dod.csv": "pnr,doddato",
        "dodsaars.csv": "pnr,d_dodsdto 007100001,2001-06-06",
        "vnds_ud.csv": "pnr,haend_dato",
        "vnds_ind2005.csv": "pnr,haend_dato",
        "vnds_ind2006.csv": "pnr,haend_dato 007100002,2006-01-01",
    }
    study = extract(tmp_path, files)
    assert rows(study, "people", "death_end_date") == ["1 2001-12-31", "2 2001-12-31"]
    told = [note.split()[0] for note in manifest(study, "dk/people")["notes"] if "has no rows" in note]
    assert sorted(told) == ["dod.csv", "vnds_ud.csv"]


def test_a_withdrawn_person_reaches_no_table(tmp_path):
    (tmp_path / "withdrawn.txt").write_text("7100002\n")
    files = {"dodsaars.csv": "pnr,d_dodsdto,c_dod1 007100002,2001-06-06,I219"}
    study = extract(tmp_path, files, withdrawals="withdrawn.txt")
    for name in ("raw_people", "raw_diagnoses", "people", "diagnoses"):
        assert set(table(study, name)["person_id"]) == {"007100001"}
    assert dropped(study, "raw_diagnoses") == {"withdrawn": 2}
