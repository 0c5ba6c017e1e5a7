"""The one reader of users' tables: extracts, lists, and releases that were edited. It knows no source and no step."""
