"""Losses and cluster shares over time, read from the device only once a window of steps."""

import csv
import math
from pathlib import Path

import torch

from c2a.errors import UserError
from c2a.methods.base import Losses
from c2a.models.processes import all_reduce_sum, world_size

Rows = dict[str, list[dict[str, float]]]
WRITTEN = ("losses", "clusters", "counts")  # the sample's scores depend on more than the job's inputs


class History:
    def __init__(self) -> None:
        self.rows: Rows = {kind: [] for kind in (*WRITTEN, "sample")}
        self.window: list[Losses] = []

    def add(self, losses: Losses) -> None:
        terms = {name: term.detach() for name, term in (losses.segmenter | losses.discriminator).items()}
        self.window.append(Losses(terms, shares=losses.shares, counts=losses.counts))

    def close_window(self, step: int) -> None:
        if not self.window:
            return
        terms = means([losses.segmenter for losses in self.window])
        terms = {name: all_reduce_sum(term) / world_size() for name, term in terms.items()}
        shares = means([losses.shares for losses in self.window])
        if counts := self.window[-1].counts:
            self.rows["counts"].append({"step": step} | {name: int(each) for name, each in counts.items()})
        self.window = []
        for name, term in terms.items():
            if not math.isfinite(term):
                raise diverged(f"the loss '{name}' turned NaN by step {step}")
        self.rows["losses"].append({"step": step} | {name: float(term) for name, term in terms.items()})
        if shares:
            named = {
                f"{domain} {k}": share
                for domain, each in shares.items()
                for k, share in enumerate(each.tolist())
            }
            self.rows["clusters"].append({"step": step} | named)

    def write(self, folder: Path) -> None:
        for name, rows in self.rows.items():
            if rows and name in WRITTEN:
                with (folder / f"{name}.csv").open("w", newline="") as file:
                    writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
                    writer.writeheader()
                    writer.writerows({key: f"{value:.7g}" for key, value in row.items()} for row in rows)


def means(steps: list[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    names = dict.fromkeys(name for step in steps for name in step)
    return {name: torch.stack([step[name] for step in steps if name in step]).mean(0) for name in names}


def diverged(what: str) -> UserError:
    return UserError(
        f"{what}, so training stopped and no model was saved. Lower optimiser.lr and optimiser.head_lr."
    )
