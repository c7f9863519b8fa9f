"""The error and the warnings that ozonekit gives."""


class OzonekitError(Exception):
    """A refusal. The message says what is wrong, where, what was expected, and the remedy."""


class OzonekitWarning(UserWarning):
    """The result is what was asked for, but needs care."""


class SetAsideWarning(OzonekitWarning):
    """Bad values were left out."""


class SetAside(str):
    """A caution on bad values, as against one on the fit."""
