"""Releases: applying disclosure control to the results, writing them as CSV, and reading them back.

`allowed/` lists what may be released, `rules.py` rounds and suppresses it, and `export.py` writes the folder.
"""
