"""Every surrogate method, and every kind of dynamics that a model file may hold."""

from functools import partial

from ozonekit.methods import Method
from ozonekit.surrogates.methods import auto, baselines, dmd, sindy, structural
from ozonekit.surrogates.methods.equations import Equations
from ozonekit.surrogates.methods.fit import Fit
from ozonekit.surrogates.methods.response import Response

# Each `fit` takes the snapshots, the rank and the seed, and then the method's own options.
METHODS: dict[str, Method[Fit]] = {
    "auto": Method(auto.fit, "the structural model, back-tested against the baselines"),
    "structural": Method(structural.fit, "seasons, red noise, the QBO, spin-up and a trend"),
    "dmd": Method(dmd.fit_exact, "exact DMD"),
    "optdmd": Method(partial(dmd.fit_optimized, False), "optimized DMD"),
    "c-optdmd": Method(partial(dmd.fit_optimized, True), "optimized DMD that cannot grow"),
    "bopdmd": Method(partial(dmd.fit_bagged, False), "bagged optimized DMD"),
    "c-bopdmd": Method(partial(dmd.fit_bagged, True), "bagged optimized DMD that cannot grow"),
    "sindy": Method(partial(sindy.fit, "standard"), "sparse equations on POD modes"),
    "ensemble-sindy": Method(partial(sindy.fit, "ensemble"), "SINDy on bootstrap samples"),
    "weak-sindy": Method(partial(sindy.fit, "weak"), "SINDy without derivatives of the data"),
    "trapping-sindy": Method(partial(sindy.fit, "trapping"), "SINDy that cannot blow up"),
    **baselines.BASELINES,
}

# The methods that can use drivers. SINDy has them in its equations, and the others fit what the
# drivers' response leaves.
BY_RESPONSE = ("auto", "structural")
DRIVEN: tuple[str, ...] = (*BY_RESPONSE, *(m for m in METHODS if m.endswith("sindy")))

# These names are part of the model file's format.
DYNAMICS: dict[str, type] = {
    "constant": baselines.Constant,
    "recorded": baselines.Recorded,
    "cycles": baselines.QuietSeasons,
    "months": baselines.MonthlyCycle,
    "exponentials": dmd.Exponentials,
    "structural": structural.Structural,
    "equations": Equations,
    "response": Response,
}
