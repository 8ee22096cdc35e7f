import math

import numpy as np
import pytest
from rich.cells import cell_len

from oddsmith.report.formats import cell_text, shorten


@pytest.mark.parametrize(
    ("value", "format", "text"),
    [
        (0.04999, "p", "0.050"),
        (0.00031, "p", "3.1e-04"),
        (0.0, "p", "<1e-300"),
        (math.log10(9.99e-8), "log10_p", "1.0e-07"),
        (-1234.5, "log10_p", "3.2e-1235"),
        (-math.inf, "log10_p", "<1e-300"),
        (1.000128, "ratio", "1.0001"),
        (0.0, "ratio", "<1e-300"),
        (math.inf, "ratio", "∞"),
        (0.00004, "percent", "0.0040%"),
        (0.99996, "percent", "99.9960%"),
        (9999.7, "number", "10,000"),
        (-0.0001, "decimal", "0.000"),
        (1234567, "count", "1,234,567"),
        (math.nan, "number", "–"),
        ("reference", "ratio", "reference"),
    ],
)
def test_numbers(value, format, text):
    assert cell_text(value, format) == text


def test_a_number_keeps_three_digits_and_a_p_value_is_never_zero():
    rng = np.random.default_rng(0)
    for value in 10 ** rng.uniform(-299, 0, 300):
        assert float(cell_text(value, "p")) == pytest.approx(value, rel=0.5)
    for value in rng.normal(size=300) * 10 ** rng.uniform(-12, 12, 300):
        assert float(cell_text(value, "number").replace(",", "")) == pytest.approx(value, rel=0.006, abs=0)


def test_a_long_name_keeps_both_its_ends():
    assert shorten("monthly_income_before_tax_2024", 15) == "monthly_i…_2024"
    assert cell_len(shorten("很长的中文水平名称" * 3, 15)) <= 15
