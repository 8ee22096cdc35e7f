"""The kinds of outcome model, one file each. Nothing outside this package tests which one it has."""

from oddsmith.errors import unknown_name
from oddsmith.families.binomial import Binomial
from oddsmith.families.family import Family
from oddsmith.families.multinomial import Multinomial
from oddsmith.families.one_vs_rest import OneVsRest

__all__ = ["FAMILIES", "Binomial", "Family", "Multinomial", "OneVsRest", "family_for", "family_type"]

FAMILIES: dict[str, type[Family]] = {kind.name: kind for kind in (Binomial, Multinomial, OneVsRest)}


def family_type(name: str) -> type[Family]:
    if name not in FAMILIES:
        raise unknown_name("family", name, FAMILIES)
    return FAMILIES[name]


def family_for(classes: list[str], multiclass: str | None) -> Family:
    """The family that was asked for. With two classes, each of them is the binomial."""
    kind = family_type(multiclass) if multiclass else Binomial
    return kind(classes) if len(classes) > 2 else Binomial(classes)
