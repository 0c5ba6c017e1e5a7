"""The queries that build the tables, and the two ways to put text into SQL."""

from importlib.resources import files


def query(name: str) -> str:
    """The text of a query, named by its path without the ending: `split/labels`."""
    return (files(__name__) / f"{name}.sql").read_text(encoding="utf-8")


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
