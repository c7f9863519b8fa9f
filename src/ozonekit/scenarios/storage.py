"""A family as the contents of a model file. See docs/reference/model-file.md."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ozonekit.io.model_file import Arrays, ModelFile
from ozonekit.numerics.morphing.morph import Morph
from ozonekit.scenarios.core import FamilyCore
from ozonekit.scenarios.interpolation.blending import Blender
from ozonekit.scenarios.interpolation.curvature import Curvature
from ozonekit.scenarios.interpolation.morph_grid import MorphGrid
from ozonekit.scenarios.interpolation.validation import Widths
from ozonekit.scenarios.parameters import Parameters
from ozonekit.scenarios.runs import Period, SampledRun
from ozonekit.surrogates import model as surrogate


def store(core: FamilyCore) -> ModelFile:
    arrays = Arrays()
    runs = [surrogate.store(run.model) for run in core.blender.runs]
    metadata = {
        "parameters": arrays.pack(core.parameters, "parameters"),
        "curvature": arrays.pack(core.blender.curvature, "curvature"),
        "morph": arrays.pack(core.blender.morph, "morph"),
        "shared_weather": core.blender.shared_weather,
        "widths": arrays.pack(core.widths, "widths"),
        "scores": core.scores.to_dict("list"),
        "steady": core.steady,
        "notes": core.notes,
        "cautions": core.cautions,
        "runs": [run.metadata for run in runs],
    }
    groups = {
        f"run{number}_{name}": group
        for number, run in enumerate(runs)
        for name, group in run.groups.items()
    }
    return ModelFile("scenarios", metadata, {"arrays": arrays.dataset, **groups})


def restore(stored: ModelFile) -> FamilyCore:
    metadata, models = stored.metadata, []
    for number, own in enumerate(metadata["runs"]):
        groups = {name: stored.groups[f"run{number}_{name}"] for name in ("grid", "arrays")}
        models.append(surrogate.restore(ModelFile("surrogate", own, groups, stored.format))._core)
    arrays = Arrays(stored.groups["arrays"])
    if stored.format < 2:  # no parameter was a size or a pressure
        morph = arrays.unpack(
            Morph, metadata["morph"] | {"has_amount": False, "trust": 1, "column_trust": 1}
        )
        parameters = Parameters.plain(metadata["names"], morph.points)
        curvature = Curvature(np.ones(1))
    else:
        morph = arrays.unpack(Morph, metadata["morph"])
        parameters = arrays.unpack(Parameters, metadata["parameters"])
        curvature = arrays.unpack(Curvature, metadata["curvature"])
    if stored.format < 5:
        morph = replace(morph, least_rounding=0.003, column_power=0.0)
    grid = MorphGrid(models[0].layout.observed)
    period = Period.of(models)
    runs = [SampledRun.of(model, period) for model in models]
    return FamilyCore(
        Blender(runs, grid, parameters, curvature, morph, metadata["shared_weather"]),
        arrays.unpack(Widths, metadata["widths"]),
        pd.DataFrame(metadata["scores"]),
        metadata["steady"],
        tuple(metadata["notes"]),
        tuple(metadata["cautions"]),
    )
