"""Tables and files with planted faults, and a run of the product on one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from scipy.special import expit

import oddsmith
from oddsmith import Option

ROWS, NEW_ROWS = 600, 2000


def table(seed, rows, log_odds=lambda a, b: a - b, noise=0):
    rng = np.random.default_rng([seed, 1])
    a, b, *others = rng.normal(size=(2 + noise, rows))
    columns = {"a": a, "b": b, **{f"noise{index}": values for index, values in enumerate(others)}}
    return pl.DataFrame({**columns, "y": (rng.random(rows) < expit(log_odds(a, b))).astype(int)})


def plus(log_odds=lambda a, b: a - b, noise=0, **columns):
    """Makes tables with further columns, each from a random generator and the table so far."""

    def make(seed, rows):
        data, rng = table(seed, rows, log_odds, noise), np.random.default_rng([seed, 2])
        for name, column in columns.items():
            data = data.with_columns(pl.Series(name, column(rng, data)))
        return data

    return make


@dataclass
class Case:
    """`remedy` is the phrase's key. Each of `options` has the value to give it, or `...` for the remedy's own.

    Attributes:
        undoes: The options that switch off a right decision, for the user who knows better, and may predict worse.
        write: Turns a table into a file in the folder, and gives its path.
        batch: Makes the rows that are monitored in place of the fit.
    """

    remedy: str
    make: Callable
    options: dict
    given: dict = field(default_factory=dict)
    rows: int = ROWS
    undoes: tuple = ("safeguards",)
    call: Callable = oddsmith.fit
    write: Callable | None = None
    batch: Callable | None = None

    def run(self, folder, changes):
        """The findings under these options, and the log loss on new rows."""
        by_call = {}
        for name, value in (self.given | changes).items():
            option = Option(name)
            call = "validate" if name == "sampled_alike" else option.call
            by_call.setdefault(call, {})[option.keyword] = value
        keywords = by_call.get(None, {})
        if "Binning" in by_call:
            keywords["binning"] = by_call["Binning"]
        if "Penalty" in by_call:
            keywords["penalty"] = oddsmith.Penalty(keywords["penalty"], **by_call["Penalty"])
        watching = {name: keywords.pop(name) for name in ("by", "every") if name in keywords}
        data, new = self.make(0, self.rows), self.make(1, NEW_ROWS)
        if self.write:
            data, new = self.write(data, folder / "rows"), self.write(new, folder / "new")
        fit = self.call(data, **({} if "formula" in keywords else {"target": "y"}) | keywords)
        for call in ("calibrate", "set_threshold", "validate"):
            if call in by_call:
                getattr(fit, call)(**by_call[call])
        findings = fit.monitor(self.batch(), **watching).findings if self.batch else fit.findings
        layout = {name: keywords[name] for name in ("header_row",) if name in keywords}
        return findings, fit.evaluate(new, unseen="average", **layout).estimates["log_loss"]


def text_file(change=lambda text: text, encoding="utf-8", **options):
    def write(data, stem):
        (path := stem.with_suffix(".csv")).write_text(change(data.write_csv(**options)), encoding)
        return path

    return write


def cells(form, scale=1):
    """A column of whole numbers, written in this form."""
    return plus(c=lambda rng, data: [form.format(scale * value) for value in rng.integers(1, 6, len(data))])


def whole_numbers(make):
    """So that no other column shows which decimal mark is in use."""
    return lambda seed, rows: make(seed, rows).with_columns((pl.col("a", "b") * 10).cast(int))


def pick(*levels, p=None):
    return lambda rng, data: rng.choice(levels, len(data), p=p)


def blanked(share, column="a", code=np.nan):
    """`share` may depend on the table."""

    def values(rng, data):
        chance = share(data) if callable(share) else share
        return np.where(rng.random(len(data)) < np.asarray(chance), code, data[column])

    return values


def with_rare_levels(rng, data):
    """Two small levels of one outcome each."""
    y, levels = data["y"].to_numpy(), rng.choice(["p", "q"], len(data))
    levels[np.flatnonzero(y == 1)[:4]], levels[np.flatnonzero(y == 0)[:4]] = "r", "s"
    return levels


def graded(spread=lambda a, b: 1, noise=0):
    """The odds are proportional where the spread is constant."""

    def grades(rng, data):
        a, b = data["a"].to_numpy(), data["b"].to_numpy()
        latent = a - b + spread(a, b) * rng.logistic(size=len(data))
        return np.array(["low", "medium", "high"])[np.digitize(latent, [-1, 1])]

    return plus(noise=noise, y=grades)


def in_fours(_, data):
    return np.arange(len(data)) // 4


def with_one_extreme(seed, rows):
    """The log-odds follow log(a), and one value lies far beyond the rest."""
    data = table(seed, rows)
    first = pl.int_range(rows) == 0
    return data.with_columns(
        a=pl.when(first).then(25).otherwise(pl.col("a").exp()), y=pl.when(first).then(0).otherwise("y")
    )


def with_a_class_in_one_cluster(seed, rows):
    data = table(seed, rows).with_columns(c=pl.int_range(rows) % 40)
    return data.with_columns(y=pl.when(pl.col("c") == 0).then(2).otherwise("y"))


def overdispersed(seed, rows):
    rng, data = np.random.default_rng(seed), table(seed, rows)
    return data.with_columns(y=rng.binomial(20, expit(data["a"].to_numpy() + rng.normal(size=rows))), n=20)


def copied(seed, rows):
    return pl.concat([table(seed, rows // 2)] * 2)


def undersampled(seed, rows):
    population = table(seed, 12 * rows, lambda a, b: a - b - 3.5)
    return pl.concat([population.filter(y=1), population.filter(y=0).head(population["y"].sum())])


def sentences(rng, data):
    words = rng.choice([f"word{index}" for index in range(40)], (len(data), 8))
    return [
        " ".join(row) + (" late" if y and rng.random() < 0.5 else "")
        for row, y in zip(words, data["y"], strict=True)
    ]


def with_totals(text):
    sums = pl.read_csv(text.encode()).drop("c").sum().row(0)
    return text + ",".join(["Total", *map(str, sums)]) + "\n"


def workbook(data, stem):
    from xlsxwriter import Workbook

    with Workbook(path := stem.with_suffix(".xlsx")) as book:
        for name in ("first", "second"):
            data.write_excel(book, name)
    return path


def stata_file(labels):
    def write(data, stem):
        data.to_pandas().to_stata(
            path := stem.with_suffix(".dta"), write_index=False, value_labels={"c": labels}
        )
        return path

    return write


def indexed_parquet(data, stem):
    data.to_pandas().set_index("c").to_parquet(path := stem.with_suffix(".parquet"))
    return path


def days(rng, data):
    return np.datetime64("2024-01-01") + rng.integers(0, 90, len(data))


def visits(rng, data):
    return np.arange(len(data)) // 6


def near_a(rng, data):
    return data["a"] + 0.1 * rng.normal(size=len(data))
