import codecs
import gzip

import pytest
from small_files import study_of

from lifecourse.assets.extract.arrival import why_not_whole
from lifecourse.assets.study import load_study

PEOPLE = "person_id,sex,birth_date\n1,F,1950-01-01\n"
EVENTS = "person_id,code,date\n" + "1,I10,2010-04-17\n" * 10_000
SAVED_AS = {
    "utf-8": ("utf-8", ".csv", str.encode),
    "packed": ("utf-8", ".csv.gz", lambda text: gzip.compress(text.encode())),
    "little-endian": ("utf-16", ".csv", lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le")),
    "big-endian": ("utf-16", ".csv", lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be")),
}
ENDINGS = {
    "whole": (EVENTS, True),
    "no last line end": (EVENTS[:-1], True),
    "end-of-file mark": (EVENTS + "\x1a", True),
    "blanks below the last row": (EVENTS + "  ", True),
    "cut in the last cell": (EVENTS[:-2], False),
    "cut between cells": (EVENTS[:-13], False),
    "room reserved for the rest": (EVENTS + "\0" * 500, False),
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_only_a_file_that_was_cut_holds_up_a_refresh(tmp_path, form, ending):
    (encoding, suffix, save), (events, is_whole) = SAVED_AS[form], ENDINGS[ending]
    files = {f"people{suffix}": save(PEOPLE), f"events{suffix}": save(events)}
    reason = why_not_whole(load_study(study_of(tmp_path, files, encoding=encoding)), "c")
    assert reason == (None if is_whole else f"events{suffix} ends in the middle of a row.")
