"""Breast cancer: 30 measurements that separate the tumours completely, and what to do about that."""

import oddsmith
from oddsmith.data import breast_cancer

tumours = breast_cancer()

try:
    oddsmith.fit(tumours, target="diagnosis", event="malignant", method="ml")
except oddsmith.OddsmithError as error:
    print(error)

fit = oddsmith.fit(tumours, target="diagnosis", event="malignant", penalty="ridge")
fit.set_threshold(recall=0.98)
validation = fit.validate(repeats=1)
print(fit.summary())
print(validation.confusion)
