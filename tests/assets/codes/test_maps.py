import csv
import gzip
import re
import zipfile
from collections import defaultdict
from xml.etree import ElementTree

from lifecourse.assets.codes.maps import ccs_groups, ccsr_groups, icd9_map


def rows_of(path):
    with gzip.open(path, "rt", encoding="latin-1") as file:
        return [[cell.strip("' ") for cell in row] for row in csv.reader(file)]


def of_version(groups, version):
    return {row["code"]: row["code_group"] for row in groups.to_pylist() if row["icd_version"] == version}


def test_ccs_equals_the_published_tables(shared_data):
    icd10 = dict(row[:2] for row in rows_of(shared_data / "code-maps/ccs_dx_icd10cm_2019_1.csv.gz")[1:])
    icd9 = dict(row[:2] for row in rows_of(shared_data / "code-maps/dxref_2015.csv.gz")[3:])
    assert (len(icd10), len(icd9)) == (72_446, 15_072)
    assert (of_version(ccs_groups(), 10), of_version(ccs_groups(), 9)) == (icd10, icd9)


def test_each_ccsr_group_is_one_of_the_published_categories(shared_data):
    published = defaultdict(set)
    with zipfile.ZipFile(shared_data / "code-maps/DXCCSR-Reference-File-v2023-1.xlsx") as book:
        texts = ["".join(text.itertext()) for text in ElementTree.fromstring(book.read("xl/sharedStrings.xml"))]
        sheet = book.read(max(book.infolist(), key=lambda part: part.file_size * ("sheet" in part.filename))).decode()
    cells = re.findall(r'<c r="[AC](\d+)"[^>]*t="s"><v>(\d+)</v>', sheet)
    by_row = defaultdict(list)
    for row, text in cells:
        by_row[row].append(texts[int(text)])
    for code, *categories in by_row.values():
        published[code].update(categories)
    ours = of_version(ccsr_groups(), 10)
    assert len(ours) == 74_549
    assert all(group in published[code] for code, group in ours.items())


def test_each_icd9_code_goes_to_the_start_of_one_of_its_published_targets(shared_data):
    header, *rows = rows_of(shared_data / "code-maps/icd9toicd10cmgem.csv.gz")
    targets = defaultdict(list)
    for row in rows:
        if row[header.index("no_map")] == "0":
            targets[row[0]].append(row[1])
    ours = icd9_map().to_pylist()
    assert sorted(row["icd9"] for row in ours) == sorted(targets)
    for row in ours:
        assert len(row["icd10"]) >= 3
        assert any(target.startswith(row["icd10"]) for target in targets[row["icd9"]])


def test_of_several_categories_the_clinically_plain_one_wins():
    ours = {row["icd9"]: row["icd10"][:3] for row in icd9_map().to_pylist()}
    plain = {"1721": "C43", "1718": "C49", "7840": "R51", "78791": "R19", "71590": "M19", "2448": "E03", "4280": "I50"}
    assert {code: ours[code] for code in plain} == plain
