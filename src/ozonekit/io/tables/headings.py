"""The usual names of a table's columns, found however they are spelled."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

SITE = (
    *("site", "site id", "site code", "station id", "station code", "id", "station"),
    *("location id", "site name", "station name", "location"),
)
LAT = ("lat", "latitude", "site latitude", "station lat", "station latitude")
LON = ("lon", "longitude", "long", "lng", "site longitude", "station lon", "station longitude")
OBSERVED = ("observed", "obs", "observation")

_BRACKETED = re.compile(r"\s*[(\[](.*)[)\]]$")
_QUALIFIER = re.compile(
    r"(qc|qa|data)?(status|units?|flags?|valid(ity)?|quality|qc|qa|remarks?|comments?|notes?)"
)


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """A column's name without its case, spacing, punctuation or bracketed unit."""
    return re.sub(r"[\W_]", "", _BRACKETED.sub("", unicodedata.normalize("NFKC", name))).lower()


def find_column(names: Iterable[str], *wanted: str) -> str | None:
    """The first of `wanted` among a table's column names, as the table spells it."""
    spelled = list(map(str, names))
    keys = list(map(key_of, spelled))
    for want in wanted:
        if (key := key_of(want)) in keys:
            return want if want in spelled else spelled[keys.index(key)]
    return None


def unnumbered(name: str) -> str:
    """A repeated heading as the file has it: the second 'unit' is read as 'unit.1'."""
    return re.sub(r"\.\d+$", "", name)


def is_qualifier(name: str) -> bool:
    """Whether a heading, such as 'unit' or 'status', says something about another column."""
    return bool(_QUALIFIER.fullmatch(key_of(unnumbered(name))))


def bracketed(name: str) -> str:
    """The unit in a name such as 'O3 (ppb)'."""
    match = _BRACKETED.search(unicodedata.normalize("NFKC", name))
    return match[1].strip() if match else ""
