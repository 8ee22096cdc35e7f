"""Makes the estimators known to skl2onnx, which goes by a model's exact class, once that library is imported."""

import copy
from typing import Any

from sklearn.linear_model import LogisticRegression
from wrapt import register_post_import_hook


def register_with_skl2onnx(*classes: type) -> None:
    register_post_import_hook(lambda skl2onnx: _register(skl2onnx, classes), "skl2onnx")


def _register(skl2onnx: Any, classes: tuple[type, ...]) -> None:
    alias, registry = skl2onnx.get_model_alias(LogisticRegression), skl2onnx.common._registration
    converter, shapes = registry.get_converter(alias), registry.get_shape_calculator(alias)
    parser = skl2onnx._parse.sklearn_parsers_map[LogisticRegression]

    def convert(scope: Any, operator: Any, container: Any) -> None:
        # It reads `multi_class` and `solver` as scikit-learn once did, so it is told outright which link applies.
        model, plain = operator.raw_operator, copy.copy(operator.raw_operator).densify()
        plain.multi_class = "multinomial" if model._is_softmax else "ovr"
        container.add_options(id(plain), container.get_options(model))
        operator.raw_operator = plain
        converter(scope, operator, container)

    for kind in classes:
        skl2onnx.update_registered_converter(
            kind,
            f"Oddsmith{kind.__name__}",
            shapes,
            convert,
            parser=parser,
            options=converter.get_allowed_options(),
        )
