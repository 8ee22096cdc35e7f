from typing import Any

from oddsmith.api.core import FitCore, ModelCore, like_input
from oddsmith.locales import Language
from oddsmith.model.explanation import explanation_table
from oddsmith.model.inputs import Unseen, table_for
from oddsmith.model.prediction import accepted
from oddsmith.model.reasons import Toward, reason_table
from oddsmith.tables.types import ReadOptions


class ExplainingModel(ModelCore):
    def explain(self, data: Any, *, unseen: Unseen = "error", read: ReadOptions | None = None) -> Any:
        """Each term's contribution to each row's log-odds, against the training average.

        Returns:
            A long table of `row` (from 0), `term` and `contribution`, with `class` too where there are
            several. With `(Baseline)`, and `(Offset)`, `(Calibration)` and `(Other classes)` where they apply,
            a row's contributions sum to the log-odds of its probability.
        """
        scorer, table = self._predictor.scorer, table_for(self._record, data, read)
        result = explanation_table(scorer, accepted(scorer, table, unseen))
        return like_input(result, table, result["row"].to_numpy())

    def reasons(
        self,
        data: Any,
        count: int = 4,
        *,
        toward: Toward = "decision",
        language: Language = "en",
        unseen: Unseen = "error",
        read: ReadOptions | None = None,
    ) -> Any:
        """The terms that weigh most for each row, in plain words, as `reason_1`, `reason_2` and so on.

        Args:
            data: As for `predict`.
            count: How many reasons to give.
            toward: "decision" for the terms that push toward the row's own decision; "event" for those that
                raise its risk whatever the decision, as an adverse-action notice needs.
            language: "en" or "zh".
            unseen: As for `predict`.
            read: Overrides for reading a file.
        """
        scorer, table = self._predictor.scorer, table_for(self._record, data, read)
        return like_input(
            reason_table(scorer, accepted(scorer, table, unseen), count, toward, language), table
        )


class ExplainingFit(FitCore):
    pass
