from manual import ROOT

from lifecourse.assets.engine.dictionary import as_markdown


def test_the_page_is_that_of_todays_suites():
    is_current = (ROOT / "docs" / "dictionary.md").read_text(encoding="utf-8") == as_markdown()
    assert is_current, "Run: python -m lifecourse.assets.engine.dictionary docs/dictionary.md"
