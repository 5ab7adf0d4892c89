"""Spread one sweep over a Dask cluster. Without an address, it starts one on this machine."""

import sys

from dask.distributed import Client

import npusim

VARY = {"array.rows": range(16, 257, 16), "array.cols": range(4, 33, 4), "memory.sram.kib": "128:4096:x2"}
OBJECTIVES = ["fps", "area_mm2"]


def spread(client: Client, model: npusim.Model, chip: npusim.Profile, shards: int) -> npusim.SweepResult:
    """The model and the profile travel with each task, so workers need the package and no files."""
    parts = [
        client.submit(
            npusim.sweep, model, chip, VARY, objectives=OBJECTIVES, shard=(number, shards), front_only=True, jobs=1
        )
        for number in range(1, shards + 1)
    ]
    return npusim.pareto(client.gather(parts))


if __name__ == "__main__":
    with Client(*sys.argv[1:2]) as client:
        print(spread(client, npusim.Model("resnet50"), npusim.Profile("kdp720"), shards=8))
