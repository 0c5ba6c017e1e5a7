"""The engine that runs steps, whatever their stage.

Start with `step.py` (what a step declares), `build.py` (what its body gets) and `publish.py` (write, check, publish).
`freshness.py` decides what is stale, and `store.py` where things are kept.
"""
