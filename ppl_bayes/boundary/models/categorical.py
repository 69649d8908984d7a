"""The models of labels."""

from collections.abc import Hashable, Mapping, Sequence
from typing import cast

import numpy as np

from ...families.categories import Categorical
from ...families.multinomial import Shares
from ...families.table import Hypotheses
from ...laws.built.mixture import parts_of
from ...laws.foreign.external import as_prior, suggesting
from ...laws.formulas.dirichlet import Dirichlet
from ...laws.joint import Joint
from ...laws.univariate import Univariate
from ...numerics import Array, quiet
from ...numerics.rules import COUNT, SHARE, Rule
from ...numerics.text import show
from ..distributions.distribution import held
from ..distributions.making import as_held_prior
from ..inputs.arguments import checked
from ..inputs.categories import by_category
from ..inputs.containers import as_numbers
from ..inputs.kinds import Foreign, Prior, Table, is_frame, is_series
from ..inputs.labels import Labels
from .model import Model, fit_taking

_DIRICHLET = "Pass pb.Dirichlet with a weight for each category."


class CategoricalModel(Model):
    """A model whose ``fit`` takes labels, or a table of their ``counts``."""

    fit = fit_taking(
        Model.fit,
        """
        counts
            In place of the data: a mapping from each label to its count, or a list in their order.
        """,
        """
        >>> pb.MultinomialModel(pb.Dirichlet({"a": 1, "b": 1})).fit(counts={"a": 3}).posterior("a")
        Beta(alpha=4, beta=1)
        """,
    )

    family: Categorical

    @property
    def categories(self) -> tuple[Hashable, ...]:
        """The outcomes' labels, in order."""
        return self.family.categories

    def _summaries(
        self, given: dict[str, tuple[object, Rule]]
    ) -> tuple[dict[str, Array], Labels | None]:
        categories = self.categories
        values, names, labels = by_category(given["counts"][0], categories)
        counts = checked("counts", as_numbers("counts", values), COUNT)[0]
        if names is not None:
            if unknown := [name for name in names if name not in categories]:
                raise ValueError(
                    f"Each label of counts must be {self.family.known}, but one is "
                    f"{show(unknown[0])}. Check its spelling."
                )
            counts = counts @ np.array(
                [[name == own for own in categories] for name in names], float
            )
        if counts.shape[-1:] != (len(categories),):
            raise ValueError(
                f"counts must have one entry for each of the {len(categories)} categories, but its "
                f"shape is {counts.shape}. Pass a mapping from label to count."
            )
        return {"counts": counts}, labels


class MultinomialModel(CategoricalModel):
    """Each observation is a category, and each category's probability is a parameter.

    The prior is a Dirichlet, which names the categories. ``fit`` takes the observations, or
    ``counts``. A function may also take the whole vector, as ``theta``.

    >>> import ppl_bayes as pb
    >>> model = MultinomialModel(pb.Dirichlet({"a": 1, "b": 1, "c": 2}))
    >>> model.fit(["a", "c", "a"]).posterior("a")
    Beta(alpha=3, beta=4)
    """

    def __init__(self, prior: Prior) -> None:
        with suggesting(_DIRICHLET):
            law = as_prior("prior", prior)
        if not all(isinstance(part, Dirichlet) for part in parts_of(law)):
            raise TypeError(
                f"prior must be a Dirichlet or a Mixture of them, but it is {law!r}. {_DIRICHLET}"
            )
        super().__init__(Shares(cast("Joint", law).coordinates), prior)


class TableModel(CategoricalModel):
    """``table[theta][x]`` is the probability of the outcome x when the truth is ``theta``.

    The prior is a Finite. The table is a mapping of mappings or of lists, or a data frame with a
    row for each theta. An outcome that a row leaves out has probability 0 there.

    >>> import ppl_bayes as pb
    >>> table = {"ill": {"+": 0.95, "-": 0.05}, "well": {"+": 0.08, "-": 0.92}}
    >>> TableModel(pb.Finite({"ill": 0.01, "well": 0.99}), table).fit(["+"]).posterior()
    Finite({'ill': 0.1071, 'well': 0.8929})
    """

    @quiet
    def __init__(
        self, prior: Foreign, table: Table | Mapping[Hashable, object] | Sequence[object]
    ) -> None:
        with suggesting("Pass pb.Finite with a weight for each hypothesis."):
            given = as_held_prior("prior", prior)
        atoms, _, line = given.law.parts() if isinstance(given.law, Univariate) else (None, 0, None)
        if line or not atoms:
            raise TypeError(
                f"prior must be a Finite or a Mixture of them, but it is {given!r}. List the "
                "hypotheses."
            )
        if is_frame(table):
            table = table.to_dict(orient="index")
        rows = {
            theta: _as_mapping(f"table[{theta!r}]", row)
            for theta, row in _as_mapping("table", table).items()
        }
        thetas = atoms.ordered.tolist()
        if absent := [theta for theta in thetas if theta not in rows]:
            raise ValueError(
                f"table must have a row for each value of the prior, but it has none for "
                f"{show(absent[0])}. Add one."
            )
        categories = tuple(dict.fromkeys(x for row in rows.values() for x in row))
        matrix, _ = checked(
            "table", [[rows[theta].get(x, 0.0) for x in categories] for theta in thetas], SHARE
        )
        for theta, total in zip(thetas, matrix.sum(axis=1), strict=True):
            if abs(total - 1) > 1e-6:
                raise ValueError(
                    f"Each row of table must sum to 1, but table[{show(theta)}] sums to "
                    f"{total:.7g}. A row holds the outcomes' probabilities given one theta."
                )
        family = Hypotheses(
            categories, atoms.take(atoms.batch_shape, 0), matrix / matrix.sum(axis=1, keepdims=True)
        )
        vars(self).update(family=family, prior=held(atoms, given.labels))


def _as_mapping(name: str, value: object) -> Mapping[Hashable, object]:
    if isinstance(value, Mapping):
        return value
    if is_series(value):
        return value.to_dict()
    if isinstance(value, list | tuple | np.ndarray):
        return dict(enumerate(value))
    raise TypeError(
        f"{name} must be a mapping or a list, but {name}={value!r}. Write table[theta][x] = P(x "
        "given theta)."
    )
