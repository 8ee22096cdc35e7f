"""E-mail spam: a filter that must seldom lose a real message, and counts that need a logarithm."""

import polars as pl

import oddsmith
from oddsmith.data import SPAMBASE

mail = oddsmith.read(SPAMBASE)


def spam_filter(table):
    fit = oddsmith.fit(table, target="type", event="spam", penalty="lasso")
    return fit.set_threshold(costs={"fp": 9, "fn": 1})


fit = spam_filter(mail)
logged = spam_filter(mail.with_columns(pl.exclude("type").log1p()))

plain_result, logged_result = fit.validate(), logged.validate()
comparison = logged_result.compare(plain_result)
print(comparison, plain_result.confusion, logged_result.confusion, sep="\n")
