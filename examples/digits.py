"""Handwritten digits: one softmax model against ten one-vs-rest models."""

import polars as pl

import oddsmith
from oddsmith.data import digits

images = digits()
ridge = oddsmith.Penalty("ridge", strength=0.002)

softmax = oddsmith.fit(images, target="digit", multiclass="softmax", penalty=ridge)
one_vs_rest = oddsmith.fit(images, target="digit", multiclass="ovr", penalty=ridge)

softmax_result, one_vs_rest_result = softmax.validate(repeats=1), one_vs_rest.validate(repeats=1)
print(softmax_result, one_vs_rest_result, sep="\n")
comparison = softmax_result.compare(one_vs_rest_result)
mistakes = softmax_result.confusion.filter(pl.col("actual") != pl.col("predicted"))
print(comparison, mistakes.top_k(3, by="count"), sep="\n")
