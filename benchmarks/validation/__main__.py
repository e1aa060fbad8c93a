"""`make validate`: prints every cell, then each target's worst one. It fails if one is missed."""

import argparse
import sys
from importlib import import_module

from . import MODELS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="*", metavar="model", help=f"of {', '.join(MODELS)}")
chosen = parser.parse_args().models or MODELS
if unknown := set(chosen) - set(MODELS):
    parser.error(f"there is no study of {', '.join(sorted(unknown))}")

targets = [t for name in chosen for t in import_module(f".{name}", __package__).validate()]
print("\n| Target | Bound | Worst cell | Its value (Monte Carlo SE) | |\n|---|---|---|---|---|")
print(*targets, sep="\n")
sys.exit(not all(target.is_met for target in targets))
