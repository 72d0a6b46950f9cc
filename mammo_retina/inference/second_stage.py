"""Judging a breast: from its views' evidence to each mark's probabilities and the cancer score.

    alone       the detector's score and the mass head
    paired      that, and the support of a like candidate in the other view
    malignancy  the score, times the probability that such a mass is malignant
    cancer      the most suspicious mark of each view

Each step is a logistic regression in `Scoring`. None compares the marks of an image with each
other, so a breast without a mass gets low scores throughout.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mammo_retina.domain.boxes import Floats
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.inference.evidence import Evidence
from mammo_retina.inference.pairing import can_pair, mismatches
from mammo_retina.model_files.breast import (
    BEST_MASS,
    BEST_SCORE,
    EMBEDDING,
    FIRST_MALIGNANT,
    LEAST_MALIGNANCY,
    MARKS_CANCER,
    TOTAL_SCORE,
)
from mammo_retina.model_files.linear import Linear
from mammo_retina.model_files.second_stage import Heads, Scoring

# The support that a candidate has with no partner at all. It bounds what a mass loses by showing
# in one view only.
BASE_SUPPORT = 0.25
# Two marks share a `match_id` only if both score at least this.
MIN_MATCHED_SCORE = 0.05
# More images than this on one side of one study are not one breast, but an anonymiser's work.
MAX_PAIRED_VIEWS = 8
# What stands for the best mark of a view that has none.
NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class View:
    """A view with the heads' answers, of which there is one for each embedding."""

    identity: ImageIdentity
    evidence: Evidence
    mass: Floats
    malignant: Floats
    birads: Floats

    @classmethod
    def of(cls, identity: ImageIdentity, evidence: Evidence, heads: Heads) -> "View":
        """A head that the model lacks gives no answers."""

        def answers(head: Linear | None) -> Floats:
            return head(evidence.embeddings) if head and len(evidence.embeddings) else np.empty(0)

        return cls(identity, evidence, *map(answers, (heads.mass, heads.malignant, heads.birads)))

    def __len__(self) -> int:
        return len(self.evidence.candidates.scores)

    def for_all(self, answers: Floats) -> Floats:
        """With 0 for each candidate that was too weak for a closer look."""
        return np.pad(answers, (0, len(self) - len(answers)))


@dataclass(frozen=True)
class BreastReader:
    """Each step, with the features that it reads, so that training fits what inference runs.

    A list has an entry for each view, and that has a row for each candidate.
    """

    scoring: Scoring
    views: Sequence[View]
    single_view: bool = False

    @cached_property
    def alone_features(self) -> list[Floats]:
        return [
            np.column_stack(
                [
                    logit(view.evidence.candidates.scores),
                    view.for_all(view.mass),
                    np.arange(len(view)) >= len(view.mass),
                ]
            )
            for view in self.views
        ]

    @cached_property
    def alone_logits(self) -> list[Floats]:
        return [self.scoring.alone(features) for features in self.alone_features]

    @cached_property
    def pair_features(self) -> dict[tuple[int, int], Floats]:
        """For two views that pair, both ways round: how each two of their candidates differ."""
        if self.single_view or len(self.views) > MAX_PAIRED_VIEWS:
            return {}
        return {
            (a, b): mismatches(
                first.evidence.placement,
                first.identity.view,
                second.evidence.placement,
                second.identity.view,
            )
            for (a, first), (b, second) in itertools.permutations(enumerate(self.views), 2)
            if can_pair(first.identity, second.identity)
        }

    @cached_property
    def likeness(self) -> dict[tuple[int, int], Floats]:
        """How much likelier those differences are for one mass than for unrelated candidates."""
        labels = [view.evidence.candidates.labels for view in self.views]
        return {
            (a, b): np.exp(self.scoring.same_mass(features)) * (labels[a][:, None] == labels[b])
            for (a, b), features in self.pair_features.items()
        }

    @cached_property
    def support(self) -> dict[int, list[tuple[int, Floats]]]:
        """For each view, each partner's support matrix: this view's candidates by the other's."""
        lent: dict[int, list[tuple[int, Floats]]] = {}
        for (a, b), likeness in self.likeness.items():
            lent.setdefault(a, []).append((b, likeness * sigmoid(self.alone_logits[b])))
        return lent

    @cached_property
    def paired_features(self) -> dict[int, Floats]:
        best = {
            a: np.max([lent.sum(axis=1) for _, lent in partners], axis=0)
            for a, partners in self.support.items()
        }
        return {
            a: np.column_stack([self.alone_logits[a], np.log(BASE_SUPPORT + total)])
            for a, total in best.items()
        }

    @cached_property
    def scores(self) -> list[Floats]:
        """The probability that each candidate is on a mass."""
        paired = {a: self.scoring.paired(features) for a, features in self.paired_features.items()}
        return [sigmoid(paired.get(a, alone)) for a, alone in enumerate(self.alone_logits)]

    @cached_property
    def malignant_features(self) -> list[Floats]:
        pooled = self._shared_with_partners([view.malignant for view in self.views])
        return [np.column_stack(both) for both in zip(pooled, map(logit, self.scores), strict=True)]

    @cached_property
    def malignancies(self) -> list[Floats]:
        """The probability that each candidate is on a cancer."""
        return [
            scores * sigmoid(self.scoring.malignant(features))
            for scores, features in zip(self.scores, self.malignant_features, strict=True)
        ]

    @cached_property
    def birads(self) -> list[Floats]:
        """Only for the candidates that had a closer look."""
        pooled = self._shared_with_partners([view.birads for view in self.views])
        return [all_[: len(view.birads)] for all_, view in zip(pooled, self.views, strict=True)]

    @cached_property
    def cancer_features(self) -> Floats:
        """A malignant look counts for more than the score, since many cancers are faint marks."""
        weighted = [m / np.sqrt(s) for m, s in zip(self.malignancies, self.scores, strict=True)]
        return np.array([logit(_best_of_each(weighted).mean())])

    def breast_features(self, embedding_width: int) -> dict[str, Floats]:
        """The marks' part of what a breast head can read."""
        summaries = {
            MARKS_CANCER: self.scoring.cancer(self.cancer_features),
            LEAST_MALIGNANCY: logit(_best_of_each(self.malignancies).min()),
            BEST_SCORE: logit(_best_of_each(self.scores).mean()),
            TOTAL_SCORE: np.log(NEGLIGIBLE + np.mean([scores.sum() for scores in self.scores])),
            BEST_MASS: np.mean([view.mass.max(initial=np.log(NEGLIGIBLE)) for view in self.views]),
            FIRST_MALIGNANT: np.mean([view.malignant[:1].sum() for view in self.views]),
        }
        looked = [(v, s[: len(v.mass)]) for v, s in zip(self.views, self.scores, strict=True)]
        embedding = np.zeros(embedding_width)
        if rows := [view.evidence.embeddings for view, weights in looked if len(weights)]:
            weights = np.concatenate([weights for _, weights in looked])
            embedding = np.average(np.vstack(rows), axis=0, weights=weights)
        return {name: np.array([v]) for name, v in summaries.items()} | {EMBEDDING: embedding}

    @cached_property
    def match_ids(self) -> list[list[str | None]]:
        """The likeliest pairs come first, and a mass has at most one mark in each view."""
        pairs = [
            (likeness[i, j] * self.scores[a][i] * self.scores[b][j], (a, i), (b, j))
            for (a, b), likeness in self.likeness.items()
            if a < b
            for i, j in np.argwhere(likeness > 1).tolist()
            if min(self.scores[a][i], self.scores[b][j]) >= MIN_MATCHED_SCORE
        ]
        ids: list[list[str | None]] = [[None] * len(view) for view in self.views]
        numbers = map(str, itertools.count(1))
        for _, (a, i), (b, j) in sorted(pairs, reverse=True):
            known = ids[a][i] or ids[b][j]
            if known is None:
                ids[a][i] = ids[b][j] = next(numbers)
            elif not (ids[a][i] and ids[b][j]) and not (known in ids[a] and known in ids[b]):
                ids[a][i] = ids[b][j] = known
        return ids

    def _shared_with_partners(self, answers: Sequence[Floats]) -> list[Floats]:
        """Each candidate's answer, averaged with those of the candidates likely to be its mass."""
        pooled = []
        for a, view in enumerate(self.views):
            total, weight = view.for_all(answers[a]), view.for_all(np.ones(len(answers[a])))
            for b, lent in self.support.get(a, []):
                shares = (lent / (BASE_SUPPORT + lent.sum(axis=1, keepdims=True)))[
                    :, : len(answers[b])
                ]
                total, weight = total + shares @ answers[b], weight + shares.sum(axis=1)
            pooled.append(total / np.maximum(weight, 1))
        return pooled


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def logit(probabilities: Floats | float) -> Floats:
    clipped = np.clip(probabilities, 1e-12, 1 - 1e-12)
    return np.asarray(np.log(clipped) - np.log1p(-clipped))


def _best_of_each(views: Sequence[Floats]) -> Floats:
    return np.array([values.max(initial=NEGLIGIBLE) for values in views])
