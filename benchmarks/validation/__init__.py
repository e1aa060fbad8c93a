"""Every model at its default settings, on real tables where the truth is known by construction.

Each module named in `MODELS` has `validate()`, which prints its cells and yields its targets.
"""

MODELS = ["mem", "basket", "mixture", "pooling", "confounding", "forest"]
