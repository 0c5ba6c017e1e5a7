"""A written report, read without a browser."""

import json
from html.parser import HTMLParser

import polars as pl


class Page(HTMLParser):
    """`text` is what is written between the tags, and `figures` the JSON of each figure."""

    def __init__(self, folder):
        super().__init__()
        self.source = (folder / "index.html").read_text(encoding="utf-8")
        self.tags, self.figures, self._texts = [], [], []
        self.feed(self.source)
        self.text = " ".join(self._texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if not self.cdata_elem:
            self._texts.append(data)
        elif data.startswith('{"name":'):
            self.figures.append(json.loads(data))

    def rows(self, title):
        """Of the first figure with this title."""
        columns = next(figure for figure in self.figures if figure["title"] == title)["rows"]
        return pl.DataFrame({name: _values(column) for name, column in columns.items()}, strict=False)


def _values(column):
    if isinstance(column, list):
        return column
    return [None if place is None else column["texts"][place] for place in column["places"]]
