#!/usr/bin/env bash
# Runs the tour outside the checkout, from a wheel and from a git URL, each in a new environment.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$checkout/notebooks/tour.py" "$checkout/.python-version" "$scratch"
cd "$scratch"
"$UV" build --quiet --wheel --out-dir . "$checkout"

tour() {
    "$UV" venv --quiet "$1"
    "$UV" pip install --quiet --python "$1" "$2"
    (cd "$1" && bin/python ../tour.py)
}
tour from-wheel "$scratch"/borrowzoo-*.whl &
wheel=$!
tour from-git "git+file://$checkout"
wait $wheel
