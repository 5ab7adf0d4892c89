"""Sweep a coarse grid of designs, plot its front, and let Optuna refine it. Writes front.png, or the file given."""

import sys

import matplotlib.pyplot as plt
import optuna

import npusim

model, chip = npusim.Model("mobilenet-v2"), npusim.Profile("kdp720")

# Each key with its least value, its greatest, and the step that the refinement may take.
KEYS = {"array.rows": (16, 256, 8), "array.cols": (4, 32, 2), "memory.sram.kib": (128, 2048, 32)}

coarse = {key: f"{least}:{greatest}:x2" for key, (least, greatest, _) in KEYS.items()}
grid = npusim.sweep(model, chip, coarse, objectives=["fps", "area_mm2"]).to_pandas()
front = grid[grid["pareto"]].sort_values("area_mm2")


def objective(trial: optuna.Trial) -> tuple[float, float]:
    values = {key: trial.suggest_int(key, least, greatest, step=step) for key, (least, greatest, step) in KEYS.items()}
    result = npusim.run(model, chip.set(values))
    if not result.fits or result.area_mm2 is None:
        raise optuna.TrialPruned
    return result.fps, result.area_mm2


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(directions=["maximize", "minimize"], sampler=optuna.samplers.NSGAIISampler(seed=0))
for _, design in front.iterrows():
    study.enqueue_trial({key: design[key] for key in KEYS})
study.optimize(objective, n_trials=600)
fps, area_mm2 = zip(*sorted(trial.values for trial in study.best_trials), strict=True)
print(f"The grid's front has {len(front)} designs, and the refined one {len(fps)}.")

figure, axes = plt.subplots(layout="constrained")
axes.scatter(grid["area_mm2"], grid["fps"], s=10, color="lightgrey", label="grid")
axes.step(front["area_mm2"], front["fps"], "o-", where="post", markersize=4, label="its front")
axes.step(area_mm2, fps, ".-", where="post", label="refined")
axes.set(xlabel="area, mm² (first-order)", ylabel="frames a second", title=f"{model.name} on variants of {chip.name}")
axes.legend()
figure.savefig(sys.argv[1] if sys.argv[1:] else "front.png")
