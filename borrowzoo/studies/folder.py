"""A study's results on disk, one line a replicate, so that it can resume."""

import json
import math
import os
from pathlib import Path
from typing import Any

from .replicate import Plan, Row

type Results = dict[tuple[int, int], list[Row]]


class Folder:
    """`study.json` says what was asked, and `replicates.jsonl` grows as replicates finish."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._manifest, self._lines = self.path / "study.json", self.path / "replicates.jsonl"

    def stored_seed(self) -> int | None:
        return self._read_manifest().get("seed")

    def open(self, plan: Plan, scenarios: list[dict[str, Any]]) -> Results:
        """The replicates that are already here, after checking that they were asked for alike."""
        asked = {
            "seed": plan.seed,
            "models": list(plan.models),
            "metrics": list(plan.metrics),
            "scenarios": scenarios,
            "sampling": {name: repr(value) for name, value in plan.sampling.items()},
        }
        if not self._lines.exists() or not self._lines.stat().st_size:
            self.path.mkdir(parents=True, exist_ok=True)
            draft = self._manifest.with_suffix(".part")
            draft.write_text(json.dumps(asked, indent=2))
            draft.replace(self._manifest)
            return {}
        stored = self._read_manifest()
        if changed := [name for name in asked if stored.get(name) != asked[name]]:
            raise self.refusal(f"its {' and '.join(changed)} differ")
        with self._lines.open("r+b") as file:
            whole = file.read().rpartition(b"\n")[0]
            file.truncate(len(whole) + bool(whole))  # a kill may have cut the last line short
        try:
            lines = [json.loads(line) for line in whole.splitlines()]
            return {(line["scenario"], line["replicate"]): line["rows"] for line in lines}
        except (ValueError, KeyError) as error:
            raise ValueError(f"{self._lines} is damaged: {error}") from error

    def add(self, scenario: int, replicate: int, rows: list[Row]) -> None:
        with self._lines.open("a") as file:
            line = {"scenario": scenario, "replicate": replicate, "rows": rows}
            file.write(json.dumps(line) + "\n")

    def refusal(self, reason: str) -> ValueError:
        return ValueError(f"{self.path} holds a different study: {reason}. Choose another folder.")

    def _read_manifest(self) -> dict[str, Any]:
        return json.loads(self._manifest.read_text()) if self._manifest.exists() else {}


def agree(stored: list[Row], replayed: list[Row]) -> bool:
    """Whether two runs of a replicate gave the same results, up to another machine's rounding."""

    def same(old: Any, new: Any) -> bool:
        return repr(old) == repr(new) or (
            isinstance(old, float) and math.isclose(old, new, rel_tol=1e-6)
        )

    return len(stored) == len(replayed) and all(
        old.keys() == new.keys()
        and all(same(old[key], new[key]) for key in old if "error" not in key)
        for old, new in zip(stored, replayed)
    )
