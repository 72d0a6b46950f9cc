"""Fitting the breast head to labelled breasts, for `train` and for `adapt`.

A few hundred labels cannot teach a thousand weights. So a fit starts from the head that the model
has, and moves away from it only as far as the labels insist. Each source has an intercept of its
own, so the head gains nothing by telling a source with many cancers from one with few.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.model_selection import StratifiedGroupKFold

from mammo_retina.domain.boxes import Floats, Indices
from mammo_retina.domain.exam import patients_of
from mammo_retina.evaluation.bootstrap import Bootstrap, Estimate, numbered
from mammo_retina.evaluation.ranking import Scores
from mammo_retina.evaluation.roc import roc_estimates
from mammo_retina.model_files.breast import EMBEDDING, SUMMARIES, BreastHead, Features
from mammo_retina.model_files.linear import Linear
from mammo_retina.training.second_stage.regression import fit_logistic
from mammo_retina.training.sources import Labelled, label_of, sources_of, with_both_labels

FOLDS, REPEATS = 5, 4
# Each step's penalty on the distance from the step before. The last is for each feature.
CALIBRATION_PENALTY, SUMMARY_PENALTY, EMBEDDING_PENALTY = 2.0, 50.0, 0.3
# Keeps a head's ranking, even if these labels contradict it.
MIN_SLOPE = 0.05


@dataclass(frozen=True, eq=False)
class LabelledBreasts:
    """A row for each breast. Equal numbers in `patients` are one woman, and so for `sources`."""

    features: Features
    cancer: NDArray[np.bool_]
    patients: Indices
    sources: Indices

    @classmethod
    def of(
        cls, rows: Sequence[Features], breasts: Sequence[Labelled], confounder: str | None = None
    ) -> "LabelledBreasts":
        """From each breast's features, and its images with their label."""
        return cls(
            {name: np.array([row[name] for row in rows]) for name in rows[0]},
            np.array([label_of(breast) for breast in breasts], bool),
            numbered(patients_of([breast.images[0] for breast in breasts])),
            sources_of(breasts, confounder),
        )

    def __getitem__(self, rows: Indices) -> "LabelledBreasts":
        features = {name: values[rows] for name, values in self.features.items()}
        return LabelledBreasts(features, self.cancer[rows], self.patients[rows], self.sources[rows])

    def auc(self, scores: Floats) -> Estimate:
        scored = Scores(scores, self.patients)
        bootstrap = Bootstrap.of(self.patients)
        return roc_estimates(scored[self.cancer], scored[~self.cancer], bootstrap)[0]


@dataclass(frozen=True)
class SiteFit:
    """`head` is the adapted score if that `wins`, and otherwise the model's own, recalibrated."""

    head: BreastHead
    before: Estimate
    after: Estimate

    @property
    def wins(self) -> bool:
        return _is_a_gain(self.after - self.before)


def fit_site(breasts: LabelledBreasts, own: BreastHead, seed: int = 0) -> SiteFit:
    """`after` is scored on patients left out of each fit."""
    before = breasts.auc(own(breasts.features))
    repeats = [
        breasts.auc(_out_of_fold(breasts, own, np.random.RandomState([seed, repeat])))
        for repeat in range(REPEATS)
    ]
    # Every estimate has the same resamples, so their mean is that of the mean AUC.
    after = replace(
        before,
        value=float(np.mean([each.value for each in repeats])),
        samples=np.mean([each.samples for each in repeats], axis=0),
    )
    head = adapted(breasts, own) if _is_a_gain(after - before) else combined(breasts, [own])
    return SiteFit(head, before, after)


def combined(breasts: LabelledBreasts, heads: Sequence[BreastHead]) -> BreastHead:
    """A calibrated sum of heads, which starts from their mean. One head keeps its ranking."""
    sums = np.column_stack([head(breasts.features) for head in heads])
    mean = Linear((1 / len(heads),) * len(heads))
    fitted = fit_logistic(sums, breasts.cancer, CALIBRATION_PENALTY, mean, breasts.sources)
    slopes = np.maximum(fitted.weights, MIN_SLOPE)
    return _with_intercept(breasts, list(zip(slopes, heads, strict=True)))


def adapted(
    breasts: LabelledBreasts, own: BreastHead, summaries: Sequence[str] = SUMMARIES
) -> BreastHead:
    """Recalibrate, then correct by the breast's summaries, and then by its marks' embedding."""
    head, features = combined(breasts, [own]), breasts.features
    for step in (summaries, [EMBEDDING]):
        if not (names := [name for name in step if name in features]):
            continue
        columns = np.column_stack([head(features), *(features[name] for name in names)])
        width = columns.shape[1] - 1
        penalty = EMBEDDING_PENALTY * width if EMBEDDING in names else SUMMARY_PENALTY
        unchanged = Linear((1, *(0,) * width))
        fitted = fit_logistic(columns, breasts.cancer, penalty, unchanged, breasts.sources)
        ends = np.cumsum([features[name].shape[1] for name in names])
        parts = map(tuple, np.split(np.array(fitted.weights[1:]), ends[:-1]))
        correction = BreastHead(dict(zip(names, parts, strict=True)))
        head = _with_intercept(breasts, [(fitted.weights[0], head), (1, correction)])
    return head


def _is_a_gain(difference: Estimate) -> bool:
    return difference.interval[0] > 0


def _with_intercept(breasts: LabelledBreasts, terms: list[tuple[float, BreastHead]]) -> BreastHead:
    """The weighted sum of heads, as a log likelihood ratio.

    A source's intercept, less the log odds of cancer in that source, is what holds at any
    prevalence. The head takes the mean of those, by the sources' numbers of healthy breasts.
    """
    head = BreastHead.sum_of(terms)
    sums, cancer = head(breasts.features), breasts.cancer
    members = [breasts.sources == each for each in with_both_labels(breasts.sources, cancer)]
    members = members or [np.ones_like(cancer)]
    intercepts = [_intercept(sums[rows], float(cancer[rows].mean())) for rows in members]
    bias = np.average(intercepts, weights=[np.sum(~cancer[rows]) for rows in members])
    return replace(head, bias=head.bias + float(bias))


def _intercept(sums: Floats, share: float) -> float:
    reach = float(np.abs(sums).max()) + 20
    bias = brentq(lambda bias: expit(sums + bias).mean() - share, -reach, reach)
    return float(bias - logit(share))


def _out_of_fold(
    breasts: LabelledBreasts, own: BreastHead, random: np.random.RandomState
) -> Floats:
    logits = np.empty(len(breasts.cancer))
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=random)
    for known, held_out in splitter.split(logits, breasts.cancer, breasts.patients):
        logits[held_out] = adapted(breasts[known], own)(breasts[held_out].features)
    return logits
