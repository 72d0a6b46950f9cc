"""Fitting the heads on embeddings, and then the regressions that turn them into probabilities."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammo_retina.domain.annotation import Lesion, has_cancer
from mammo_retina.domain.boxes import Floats
from mammo_retina.domain.exam import group_into_exams, patients_of
from mammo_retina.inference.second_stage import BreastReader, View
from mammo_retina.model_files.linear import Linear
from mammo_retina.model_files.second_stage import Heads, Scoring, SecondStage
from mammo_retina.training.second_stage.regression import fit_least_squares, fit_logistic
from mammo_retina.training.second_stage.samples import FALSE, UNKNOWN, Sample

FOLDS = 5
# Chosen by cross-validation on the bundled model's data. They do not shrink with the table, so a
# small one leaves the heads near those that it starts from.
MASS_PENALTY, MALIGNANT_PENALTY, BIRADS_PENALTY = 1000, 2000, 10_000
SCORING_PENALTY = 10
# A head that starts from nothing needs this many lesions of each kind.
MIN_LESIONS = 10


@dataclass(frozen=True)
class BreastSamples:
    """The samples of one breast, and their views with answers from heads that have not seen it."""

    samples: Sequence[Sample]
    views: Sequence[View]


# Rows of features, and their labels, which are NaN where unknown.
Rows = tuple[Floats, Floats]


def fit_second_stage(
    training: Sequence[Sample], validation: Sequence[Sample], first: SecondStage | None = None
) -> tuple[Heads, Scoring]:
    """The scoring learns from out-of-fold answers, since heads are too sure of their own crops."""
    first_heads, first_scoring = (first.heads, first.scoring) if first else (None, Scoring())
    heads = fit_heads(training, first_heads)
    held_out = _out_of_fold(training, first_heads, heads)
    unseen = [View.of(sample.identity, sample.evidence, heads) for sample in validation]
    breasts = breasts_of(training, held_out), breasts_of(validation, unseen)
    return heads, fit_scoring(*breasts, first_scoring)


def fit_heads(samples: Sequence[Sample], first: Heads | None, like: Heads | None = None) -> Heads:
    """With `like`, it fits the heads that those have, however few the labels are."""
    embeddings, truth, lesions = _crops(samples)
    known = truth != UNKNOWN
    prior = first.mass if first else None
    mass = fit_logistic(embeddings[known], truth[known] >= 0, MASS_PENALTY, prior)
    heads = first or Heads(mass)
    boxed = [lesion for sample in samples for lesion in sample.image.lesions]

    malignant = _values(lesions, lambda lesion: lesion.malignant)
    rarer = min(sum(lesion.malignant is kind for lesion in boxed) for kind in (True, False))
    if heads.malignant or (like.malignant if like else rarer >= MIN_LESIONS):
        rows = _labelled(embeddings, malignant)
        heads = replace(heads, malignant=fit_logistic(*rows, MALIGNANT_PENALTY, heads.malignant))

    birads = _values(lesions, lambda lesion: lesion.birads or None)
    rated = sum(bool(lesion.birads) for lesion in boxed)
    if heads.birads or (like.birads if like else rated >= MIN_LESIONS):
        rows = _labelled(embeddings, birads)
        heads = replace(heads, birads=fit_least_squares(*rows, BIRADS_PENALTY, heads.birads))
    return replace(heads, mass=mass)


def fit_scoring(
    training: Sequence[BreastSamples], validation: Sequence[BreastSamples], first: Scoring
) -> Scoring:
    """Step by step, since each reads the one before.

    The detector is too sure of its training images, so each fit is then moved to suit validation.
    """
    scoring = replace(first, same_mass=_fit_same_mass([*training, *validation], first))
    for step, rows_of in (
        ("alone", _alone_rows),
        ("paired", _paired_rows),
        ("malignant", _malignant_rows),
        ("cancer", _cancer_rows),
    ):
        fitted: Linear = getattr(scoring, step)
        for breasts in (training, validation):
            readers = [(BreastReader(scoring, breast.views), breast.samples) for breast in breasts]
            if rows := [rows for reader in readers for rows in rows_of(*reader)]:
                fitted = fit_logistic(*_labelled(*_stacked(rows)), SCORING_PENALTY, fitted)
        scoring = replace(scoring, **{step: fitted})
    return scoring


def breasts_of(samples: Sequence[Sample], views: Sequence[View]) -> list[BreastSamples]:
    view_of = dict(zip(samples, views, strict=True))
    return [
        BreastSamples(breast.images, [view_of[sample] for sample in breast.images])
        for exam in group_into_exams(samples)
        for breast in exam.breasts
    ]


def _out_of_fold(samples: Sequence[Sample], first: Heads | None, like: Heads) -> list[View]:
    _, patients = np.unique(patients_of(samples), return_inverse=True)
    folds = patients % FOLDS
    heads = {}
    for fold in set(folds):
        others = [sample for sample, its in zip(samples, folds, strict=True) if its != fold]
        heads[fold] = fit_heads(others, first, like) if others else first or like
    return [View.of(s.identity, s.evidence, heads[f]) for s, f in zip(samples, folds, strict=True)]


def _crops(samples: Sequence[Sample]) -> tuple[Floats, Floats, list[Lesion | None]]:
    """Every embedding, what it shows, and its lesion if that is one."""
    parts = [
        (sample, embeddings, truth[: len(embeddings)])
        for sample in samples
        for embeddings, truth in (
            (sample.evidence.embeddings, sample.truth),
            (sample.altered, sample.altered_truth),
        )
        if len(embeddings)
    ]
    return (
        np.vstack([embeddings for _, embeddings, _ in parts]),
        np.concatenate([truth for _, _, truth in parts]),
        [lesion for sample, _, truth in parts for lesion in sample.lesions(truth)],
    )


def _fit_same_mass(breasts: Sequence[BreastSamples], scoring: Scoring) -> Linear:
    """The logarithm of a likelihood ratio: a logit, less that of how rare true pairs are."""
    rows = [
        (features.reshape(-1, 2), _same_mass(breast.samples[a], breast.samples[b]).ravel())
        for breast in breasts
        for (a, b), features in BreastReader(scoring, breast.views).pair_features.items()
    ]
    features, labels = _labelled(*_stacked(rows)) if rows else (np.empty((0, 2)), np.empty(0))
    if min(labels.sum(), (1 - labels).sum()) < MIN_LESIONS:
        return scoring.same_mass
    rarity = math.log(labels.sum() / (1 - labels).sum())
    prior = replace(scoring.same_mass, bias=scoring.same_mass.bias + rarity)
    fitted = fit_logistic(features, labels, SCORING_PENALTY, prior)
    return replace(fitted, bias=fitted.bias - rarity)


def _same_mass(first: Sample, second: Sample) -> Floats:
    """For a candidate on a lesion: 1 with those on it in the other view, and 0 with false ones."""
    labels = np.full((len(first.truth), len(second.truth)), np.nan)
    labels[np.ix_(first.truth >= 0, second.truth == FALSE)] = 0
    one_each = len(first.image.lesions) == len(second.image.lesions) == 1
    for i, one in enumerate(first.image.lesions):
        for j, other in enumerate(second.image.lesions):
            named = one.lesion_id and other.lesion_id
            if one.lesion_id == other.lesion_id if named else one_each:
                labels[np.ix_(first.truth == i, second.truth == j)] = 1
    return labels


def _alone_rows(reader: BreastReader, samples: Sequence[Sample]) -> Iterator[Rows]:
    yield from zip(reader.alone_features, map(_hits, samples), strict=True)


def _paired_rows(reader: BreastReader, samples: Sequence[Sample]) -> Iterator[Rows]:
    for view, features in reader.paired_features.items():
        yield features, _hits(samples[view])


def _malignant_rows(reader: BreastReader, samples: Sequence[Sample]) -> Iterator[Rows]:
    for features, sample in zip(reader.malignant_features, samples, strict=True):
        yield features, _values(sample.lesions(sample.truth), lambda lesion: lesion.malignant)


def _cancer_rows(reader: BreastReader, samples: Sequence[Sample]) -> Iterator[Rows]:
    """This is all that a label table teaches."""
    cancer = has_cancer(sample.image.cancer for sample in samples)
    yield reader.cancer_features[None], np.array([cancer], np.float64)


def _hits(sample: Sample) -> Floats:
    """Only the best candidate on a lesion counts as a hit, as in the FROC."""
    hits = np.where(sample.truth == UNKNOWN, np.nan, 0)
    lesions, firsts = np.unique(sample.truth, return_index=True)
    hits[firsts[lesions >= 0]] = 1
    return hits


def _values(lesions: Sequence[Lesion | None], value: Callable[[Lesion], float | None]) -> Floats:
    return np.array([lesion and value(lesion) for lesion in lesions], np.float64)


def _stacked(rows: Sequence[Rows]) -> Rows:
    features, labels = zip(*rows, strict=True)
    return np.vstack(features), np.concatenate(labels)


def _labelled(features: Floats, labels: Floats) -> Rows:
    known = ~np.isnan(labels)
    return features[known], labels[known]
