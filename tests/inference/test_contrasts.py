import numpy as np
import pytest
import statsmodels.formula.api as smf

import oddsmith
from oddsmith import OddsmithError


def test_contrasts(low_weight, peer):
    table = low_weight.contrast(
        "race[3] - race[2]", "(Intercept) + 25*age + 1.2e2 * lwt", {"race[2]": -1, "race[1]": 1}
    )
    expected = peer.t_test(np.array([[0, -1, 1, 0, 0, 0], [1, 0, 0, 25, 0, 120], [0, -1, 0, 0, 0, 0]]))
    assert table["estimate"].to_numpy() == pytest.approx(expected.effect)
    assert table["p_value"].to_numpy() == pytest.approx(expected.pvalue)
    assert table.select("ci_low", "ci_high").to_numpy() == pytest.approx(expected.conf_int())


def test_a_joint_test_does_not_count_a_contrast_twice(low_weight, peer, birthwt):
    contrasts = ("race[2]", "race[3]", "race[3] - race[2]")
    expected = peer.wald_test(np.eye(6)[1:3], scalar=True).statistic
    assert low_weight.joint_test(*contrasts, test="wald").row(0)[:3] == ("wald", pytest.approx(expected), 2)
    smaller = smf.logit("low ~ age + smoke + lwt", birthwt.to_pandas()).fit(disp=0)
    for table in (low_weight.joint_test(*contrasts), low_weight.compare(". - race")):
        assert table["statistic"].item() == pytest.approx(2 * (peer.llf - smaller.llf))


def test_names_with_signs_in_them(german):
    name = "status_of_existing_checking_account"
    table = german.coefficients().filter(term=name)
    text = f"{name}[{table['level'][1]}]-{name}[{table['level'][0]}]"
    assert german.contrast(text)["estimate"].item() == pytest.approx(
        table["estimate"][1] - table["estimate"][0]
    )


@pytest.mark.parametrize(
    ("contrast", "message"),
    [
        ("agee", 'Did you mean "age"'),
        ("age - age", "zero whatever"),
        ("race", "no coefficient"),
        ("age +", "no coefficient"),
        ({"age": "x"}, "must be a number"),
        ("", "zero whatever"),
    ],
)
def test_bad_contrasts(low_weight, contrast, message):
    with pytest.raises(OddsmithError, match=message):
        low_weight.contrast(contrast)


def test_one_vs_rest_has_no_contrast_across_classes(birthwt):
    fit = oddsmith.fit(birthwt, formula="race ~ age + lwt", multiclass="ovr")
    assert fit.joint_test("age@2", "lwt@2")["df"].item() == 2
    for request in (lambda: fit.contrast("age@2 - age@3"), lambda: fit.joint_test("age")):
        with pytest.raises(OddsmithError) as caught:
            request()
        assert caught.value.remedies == [oddsmith.Option("multiclass", "softmax")]
