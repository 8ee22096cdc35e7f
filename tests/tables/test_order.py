import pytest

from oddsmith.tables.order import natural_order


@pytest.mark.parametrize(
    "levels",
    [
        "<5 | 5-9 | 10-14 | 15-19 | 20+",
        "低 | 中 | 高",
        "Low | Medium | High",
        "very_low | low | high",
        "mild | moderate | severe",
        "轻度 | 中度 | 重度",
        "S | M | L | XL",
        "I | II | IV | IX",
        "1 | 2 | 10 | Unknown",
        "-2 | -1 | 0.5 | 3",
        "< 1 year | 1 year | 2 years | 10+ years",
        "under 18 | 18 to 64 | 65 and over | not stated",
        "18岁以下 | 18-25岁 | 100岁以上",
        "$900-$999 | $1,000-$4,999 | 5-10k | >10k",
        "5000以下 | 5000-9999 | 1-2万 | 2万以上",
        "(-inf, 5] | (5, 10] | (10, inf]",
        "<=50K | >50K",
        "3 months | 12 months",
        "high | low | unknown kind",
        "low | medium | high | unknown",
        "Low risk | Medium risk | High risk | N/A | Other",
        "very_low_income | low_income | high_income",
        "Stage IV | Stage V | Stage IX",
        "低收入 | 中等收入 | 高收入 | 未知",
        "High Street | Low Road",
        "other | small",
        "F | M",
        "Lyon | Paris | Rome",
    ],
)
def test_order(levels):
    expected = levels.split(" | ")
    assert natural_order(expected[::-1]) == natural_order(set(expected)) == expected
