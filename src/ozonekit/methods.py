"""What a method is, for both jobs. Each job lists its own in `methods/registry.py`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ozonekit.checks import check_choice
from ozonekit.errors import OzonekitError
from ozonekit.extras import require_extra

Result = TypeVar("Result")


@dataclass(frozen=True)
class Method(Generic[Result]):
    """The method's options are the keyword-only arguments of `fit`."""

    fit: Callable[..., Result]
    description: str
    extra: str | None = None  # that fitting needs; predicting never needs one


def checked_options(
    methods: Mapping[str, Method], name: str, options: Mapping[str, Any]
) -> dict[str, Any]:
    """The options that are not None, if the method exists, can be fitted here and takes them."""
    check_choice("method", name, methods)
    method = methods[name]
    if method.extra:
        require_extra(method.extra, f"Fitting the method {name!r}")
    given = {key: value for key, value in options.items() if value is not None}
    parameters = inspect.signature(method.fit).parameters.values() if given else ()
    known = [one.name for one in parameters if one.kind is one.KEYWORD_ONLY]
    if unknown := [key for key in given if key not in known]:
        raise OzonekitError(
            f"The method {name!r} has no option {unknown[0]!r}. "
            f"It takes: {', '.join(known) or 'none'}."
        )
    return given
