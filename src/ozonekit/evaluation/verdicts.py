"""How a method stands against its strongest baseline, in the words that every verdict uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, get_args

import pandas as pd

AS_GOOD = 0.98  # of the baseline's RMSE
Standing = Literal["good", "doubtful", "poor"]
Tone = Literal["poor", "doubtful", "neutral", "good"]  # worst first
TOO_FEW_COVERED = 0.8  # by a 90 % interval
_WORDS = {"good": "better than", "doubtful": "no better than", "poor": "worse than"}


@dataclass(frozen=True)
class Verdict:
    """How good a result is, against which baseline, and where not to trust it.

    Attributes
    ----------
    tone : {"good", "doubtful", "poor", "neutral"}
        The judgement in a word. It is neutral where there is no baseline to beat.
    headline : str
        The judgement in a sentence.
    evidence : sequence of str
        The scores behind it.
    cautions : sequence of str
        Where not to trust the result.
    """

    tone: Tone
    headline: str
    evidence: Sequence[str]
    cautions: Sequence[str]


def worst(*tones: Tone) -> Tone:
    return min(tones, key=get_args(Tone).index)


def error_ratio(own: float, rival: float) -> float:
    """An error as a share of a baseline's. Where neither errs, they are as good."""
    return float(own / rival) if rival else float("inf" if own else 1)


@dataclass(frozen=True)
class Contest:
    """An RMSE as a share of the best baseline's. Only under `AS_GOOD` does it count as better."""

    rival: str
    ratio: float

    @classmethod
    def of(cls, own: float, rivals: Mapping[str, float] | pd.Series) -> Self | None:
        """None if no rival has an RMSE."""
        if not len(rivals := pd.Series(rivals, dtype=float).dropna()):
            return None
        ratio = error_ratio(float("inf") if pd.isna(own) else own, rivals.min())
        return cls(str(rivals.idxmin()), ratio)

    @property
    def tone(self) -> Standing:
        if self.ratio < AS_GOOD:
            return "good"
        return "doubtful" if self.ratio <= 1 / AS_GOOD else "poor"

    @property
    def difference(self) -> str:
        """Such as '12 % below', to go before the rival's RMSE."""
        if self.ratio >= 2:
            return f"{self.ratio:.3g} times" if self.ratio < 999 else "far above"
        if abs(self.ratio - 1) <= 0.005:
            return "the same as"
        share = min(round(100 * abs(self.ratio - 1)), 99)
        return f"{share}\N{NO-BREAK SPACE}% {'below' if self.ratio < 1 else 'above'}"

    def rival_name(self, called: Mapping[str, str] | None = None) -> str:
        """`called` gives the baselines' names in prose."""
        return (called or {}).get(self.rival, self.rival)

    def against(self, called: Mapping[str, str]) -> str:
        """Such as '12 % below that of the best baseline, persistence', to follow an RMSE."""
        return f"{self.difference} that of the best baseline, {self.rival_name(called)}"

    def standing(self, called: Mapping[str, str] | None = None) -> str:
        """Such as 'worse than persistence'."""
        return f"{_WORDS[self.tone]} {self.rival_name(called)}"

    def in_words(self, called: Mapping[str, str] | None = None) -> str:
        """Such as 'worse than persistence, with 2.7 times its RMSE'."""
        ratio = f"{self.ratio:.3g}"
        rmse = "the same RMSE" if ratio == "1" else f"{ratio} times its RMSE"
        return f"{self.standing(called)}, with {rmse}"


def judged(
    contests: Mapping[str, Contest], called: Mapping[str, str] | None = None
) -> tuple[Standing, str]:
    """The tone of all `contests` together, and words to follow a verb such as 'It forecasts'.

    The keys say what each is for, such as 'the field', and the first matters most.
    """
    tones = [contest.tone for contest in contests.values()]
    if set(tones) == {"good"}:
        return "good", "better than every simple baseline"
    wheres: dict[str, list[str]] = {}
    for where, contest in sorted(contests.items(), key=lambda item: item[1].tone != "good"):
        wheres.setdefault(contest.standing(called), []).append(where)
    clauses = [f"{standing} for {' and '.join(some)}" for standing, some in wheres.items()]
    won = sum(standing.startswith(_WORDS["good"]) for standing in wheres)
    sides = (", and ".join(side) for side in (clauses[:won], clauses[won:]) if side)
    tone: Standing = "poor" if "poor" in tones and tones[0] != "good" else "doubtful"
    return tone, ", but ".join(sides) if len(wheres) > 1 else next(iter(wheres))
