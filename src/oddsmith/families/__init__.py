"""The kinds of outcome model, one file each. Nothing outside this package tests which one it has."""

from oddsmith.errors import unknown_name
from oddsmith.families.binomial import Binomial
from oddsmith.families.family import Family, SeveralClasses
from oddsmith.families.matched import Matched
from oddsmith.families.multilevel import Multilevel
from oddsmith.families.multinomial import Multinomial
from oddsmith.families.one_vs_rest import OneVsRest
from oddsmith.families.ordinal import Ordinal

__all__ = ["FAMILIES", "Binomial", "Family", "Multinomial", "OneVsRest", "family_for", "family_type"]

FAMILIES: dict[str, type[Family]] = {
    kind.name: kind for kind in (Binomial, Multinomial, OneVsRest, Ordinal, Matched, Multilevel)
}


def family_type(name: str) -> type[Family]:
    if name not in FAMILIES:
        raise unknown_name("family", name, FAMILIES)
    return FAMILIES[name]


def family_for(classes: list[str], name: str | None) -> Family:
    """The family that was asked for, or else the binomial, which is also what several classes come to at two."""
    kind = family_type(name) if name else Binomial
    return Binomial(classes) if issubclass(kind, SeveralClasses) and len(classes) == 2 else kind(classes)
