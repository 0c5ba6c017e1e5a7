"""The report: one page that works offline.

`load.py` gathers `Results` from the store, `sections/` turns them into `parts.py`'s figures and tables, and `page.py`
writes the page.
"""
