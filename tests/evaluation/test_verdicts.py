import numpy as np
import pytest

from ozonekit.evaluation.verdicts import Contest, judged


@pytest.mark.parametrize(
    ("own", "words"),
    [
        (1.0, "better than near, with 0.5 times its RMSE"),
        (2.001, "no better than near, with the same RMSE"),
        (2.02, "no better than near, with 1.01 times its RMSE"),
        (5.4, "worse than near, with 2.7 times its RMSE"),
        (np.nan, "worse than near, with inf times its RMSE"),
    ],
)
def test_a_method_is_set_against_its_strongest_rival(own, words):
    assert Contest.of(own, {"far": 9.0, "near": 2.0, "absent": np.nan}).in_words() == words


@pytest.mark.parametrize(
    ("field", "column", "tone", "words"),
    [
        (0.5, 0.9, "good", "better than every simple baseline"),
        (
            0.5,
            2.7,
            "doubtful",
            "better than the mean for field, but worse than the mean for column",
        ),
        (2.7, 0.5, "poor", "better than the mean for column, but worse than the mean for field"),
        (1.0, 2.7, "poor", "no better than the mean for field, and worse than the mean for column"),
        (2.0, 2.7, "poor", "worse than the mean"),
    ],
)
def test_a_loss_anywhere_is_in_the_judgement(field, column, tone, words):
    contests = {"field": Contest("mean", field), "column": Contest("mean", column)}
    assert judged(contests, {"mean": "the mean"}) == (tone, words)
