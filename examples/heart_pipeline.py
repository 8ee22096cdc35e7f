"""The heart disease data in a scikit-learn pipeline. Only the import of the estimator is oddsmith's."""

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from oddsmith import LogisticRegression, read
from oddsmith.data import HEART_DISEASE_ZH

CODES = ["胸痛类型", "静息心电图结果", "峰值ST段的斜率", "地中海贫血"]

patients = read(HEART_DISEASE_ZH).to_pandas()
X, y = patients.drop(columns="是否患有心脏病"), patients["是否患有心脏病"].to_numpy()
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
codes = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
search = GridSearchCV(
    make_pipeline(ColumnTransformer([("codes", codes, CODES)], remainder=numbers), LogisticRegression()),
    {"logisticregression__C": [0.01, 0.1, 1, 10]},
    scoring="roc_auc",
    cv=StratifiedKFold(5, shuffle=True, random_state=0),
).fit(X_train, y_train)

auc = search.score(X_test, y_test)
print(f"{search.best_params_}: AUC {auc:.3f} on {len(y_test)} held-out patients")
