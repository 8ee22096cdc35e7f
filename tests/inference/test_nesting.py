import polars as pl
import pytest

import oddsmith
from oddsmith import OddsmithError


def test_a_line_is_nested_in_its_categories(birthwt):
    line, levels = (oddsmith.fit(birthwt, formula=f"low ~ lwt + {race}") for race in ("race", "C(race)"))
    table = line.compare(levels)
    assert table["df"].item() == 1
    assert table["statistic"].item() == pytest.approx(
        line.statistics()["deviance"] - levels.statistics()["deviance"]
    )


def test_models_that_cannot_be_compared(low_weight, birthwt):
    others = {
        "not nested": oddsmith.fit(birthwt, formula="low ~ log(lwt)"),
        "different rows": oddsmith.fit(birthwt[1:], formula="low ~ age"),
        "different outcomes": oddsmith.fit(birthwt, formula="low ~ age", event=0),
        'different values of "age"': oddsmith.fit(
            birthwt.with_columns(pl.col("age").reverse()), formula="low ~ age"
        ),
        "nothing to test": "lwt + smoke + age + race",
        "fit the larger model": ". + ht",
        "takes a Fit": 3,
    }
    for message, other in others.items():
        with pytest.raises(OddsmithError, match=message):
            low_weight.compare(other)


@pytest.mark.parametrize(
    ("change", "other"),
    [
        (". - ht", "spline(lwt, 3) + log(age) * smoke"),
        ("low ~ . - lwt", "ht + log(age) * smoke"),
        (". + lwt", "lwt + ht + log(age) * smoke"),
        (". - smoke:log(age)", "spline(lwt, 3) + ht + log(age) + smoke"),
        (". + lwt:smoke", "spline(lwt, 3) + ht + log(age) * smoke + lwt:smoke"),
    ],
)
def test_a_dot_stands_for_the_terms_of_the_fit(birthwt, change, other):
    fit = oddsmith.fit(birthwt, formula="low ~ spline(lwt, 3) + ht + log(age) * smoke")
    gap = (
        fit.statistics()["deviance"]
        - oddsmith.fit(birthwt, formula=f"low ~ {other}").statistics()["deviance"]
    )
    assert fit.compare(change)["statistic"].item() == pytest.approx(abs(gap))
