"""Heart disease, from a file with Chinese headers in which some numbers are codes for categories."""

import oddsmith
from oddsmith.data import HEART_DISEASE_ZH

# Chest pain, resting ECG, slope of the ST segment, and the thallium scan.
CODES = ["胸痛类型", "静息心电图结果", "峰值ST段的斜率", "地中海贫血"]

fit = oddsmith.fit(HEART_DISEASE_ZH, target="是否患有心脏病", categorical=CODES)
validation = fit.validate()
print(fit.summary(language="zh"))

# Age and blood pressure by tens, and cholesterol by its interquartile range.
odds_ratios = fit.odds_ratios(per={"年龄": 10, "静息血压": 10, "胆固醇": "iqr"})
tests = fit.term_tests()
print(odds_ratios.select("term", "level", "step", "odds_ratio", "odds_ratio_low", "odds_ratio_high"))
print(tests.select("term", "df", "p_value").sort("p_value"))
fit.report("心脏病.docx", language="zh", tables={"odds_ratios": odds_ratios, "term_tests": tests})
