"""The estimator on real data sets, beside scikit-learn's best exact solver for each."""
