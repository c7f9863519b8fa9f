"""The default: `structural`, with a verdict on it from rolling back-tests."""

from functools import partial

import numpy as np

from ozonekit.errors import OzonekitError
from ozonekit.evaluation import verdicts
from ozonekit.progress import track
from ozonekit.surrogates.methods import structural
from ozonekit.surrogates.methods.baselines import BASELINES, CALLED, baselines_for
from ozonekit.surrogates.methods.fit import CONSTANT_FIELD, Fit
from ozonekit.surrogates.methods.rolling_windows import folds_of
from ozonekit.surrogates.preparation.snapshots import Snapshots

LEAST_TIMES = 6


def fit(snapshots: Snapshots, rank: int | None, seed: int) -> Fit:
    """The back-tests choose nothing, so their errors are fair for the verdict and the intervals."""
    if len(snapshots) < LEAST_TIMES:
        raise OzonekitError(
            f"Too few times: 'auto' needs at least {LEAST_TIMES} for a back-test, and the field "
            f"has {len(snapshots)} with values. Give a longer record, or use the method 'mean'."
        )
    method = partial(structural.fit, rank=rank, seed=seed)
    names = baselines_for(snapshots.timeline)
    rivals = [partial(BASELINES[name].fit, rank=None, seed=seed) for name in names]
    own_errors, losses = [], np.zeros(1 + len(names))
    for fold in track(folds_of(snapshots), "Back-testing"):
        errors = list(fold.errors(method, *rivals))
        own_errors.append(errors[0])
        losses += [fold.loss(error) for error in errors]
    cautions, verdict = _verdict(losses[0], dict(zip(names, losses[1:], strict=True)))
    return Fit(method(snapshots).parts, cautions, (verdict,), tuple(own_errors))


def _verdict(loss: float, losses: dict[str, float]) -> tuple[tuple[str, ...], str]:
    if not losses["mean"]:
        return (CONSTANT_FIELD,), "Nothing varies."
    rivals = {name: np.sqrt(rival) for name, rival in losses.items()}
    best = verdicts.Contest.of(np.sqrt(loss), rivals)
    assert best
    verdict = f"In back-tests it forecasts the field {best.in_words(CALLED)}."
    if np.sqrt(loss) > verdicts.AS_GOOD * rivals["mean"]:
        return (f"Forecasts have no skill: they do not beat the time mean. {verdict}",), verdict
    return (() if best.tone == "good" else (verdict,)), verdict
