"""What a score would do in screening: at a threshold, beside a reader, and in triage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mammo_retina.domain.boxes import Floats, Indices
from mammo_retina.evaluation.bootstrap import Bootstrap, Estimate, Statistic, estimate, ratio
from mammo_retina.evaluation.intervals import Method, Proportion
from mammo_retina.evaluation.measures import PointMeasures, ReaderMeasures
from mammo_retina.evaluation.ranking import Flags, Scores, in_rows, rows_reaching, rows_up_to

# The shares of exams that triage takes off the reader's list, and that the model adds to recalls.
WORKLOADS = (0.3, 0.5, 0.7)
ADDED_SHARES = (0.01, 0.02, 0.05)
READER_METRICS = ("sensitivity", "specificity", "recall_rate", "ppv", "detection_rate")


def at_threshold(
    cases: Scores, has_cancer: Flags, threshold: float, bootstrap: Bootstrap
) -> PointMeasures:
    """The figures of calling each case positive whose score is the threshold or more."""
    called = cases.values >= threshold
    counts = _counts(
        positives=has_cancer,
        negatives=~has_cancer,
        true_positives=called & has_cancer,
        false_positives=called & ~has_cancer,
        false_negatives=~called & has_cancer,
        true_negatives=~called & ~has_cancer,
    )
    return PointMeasures(counts, _rates(cases, has_cancer, called, bootstrap), threshold)


@dataclass(frozen=True, eq=False)
class Screening:
    """Scored and labelled exams. A threshold that is chosen here is chosen anew in each resample.

    Attributes:
        prevalence_is_known: The share of cancers was given, and adds no doubt to a detection rate.
    """

    exams: Scores
    has_cancer: Flags
    bootstrap: Bootstrap
    prevalence_is_known: bool = False

    def triage(self) -> dict[str, PointMeasures]:
        """For each of `WORKLOADS`, what clearing that share of the exams unread would miss."""
        every, cancers = self._from(np.ones_like(self.has_cancer)), self._from(self.has_cancer)

        def statistic(draws: Floats) -> Floats:
            read, found = every(draws), cancers(draws)
            figures: list[Floats | Indices] = []
            for share in WORKLOADS:
                rows = rows_reaching(read, (1 - share) * read[-1])
                figures += rows, *(1 - ratio(in_rows(c, rows), c[-1]) for c in (found, read))
            return np.array(figures, np.float64)

        missing = Proportion.of(self._sick.sample)
        values = self.bootstrap.values(statistic).reshape(len(WORKLOADS), 3, -1)
        points = {}
        for share, (rows, missed, saved) in zip(WORKLOADS, values, strict=True):
            threshold = self._threshold(rows)
            cleared = self.exams.values < threshold
            estimates = {
                "cancers_missed": estimate(
                    missed, missing.beyond_threshold(self.exams.sample, share)
                ),
                # It was chosen, and not estimated, so it has no interval.
                "workload_saved": estimate(saved, Method()),
            }
            counts = _counts(
                positives=self.has_cancer,
                negatives=~self.has_cancer,
                exams_cleared=cleared,
                cancers_cleared=cleared & self.has_cancer,
            )
            points[f"{share:g}"] = PointMeasures(counts, estimates, threshold)
        return points

    def against_reader(self, recalled: Flags, unread: int = 0) -> ReaderMeasures:
        """A reader's figures, the model's at her operating point, and their differences."""
        hers = _rates(self.exams, self.has_cancer, recalled, self.bootstrap)
        del hers["npv"]
        threshold, models = self._matching(recalled, hers)
        for figures in (hers, models):
            figures["detection_rate"] = self._detection_rate(figures)
        estimates = hers | {f"model_{name}": models[name] for name in READER_METRICS}
        estimates |= {f"{name}_difference": models[name] - hers[name] for name in READER_METRICS}
        # Both ask whether she lies on the model's curve. Where that is flat, this one errs.
        estimates["specificity_difference"] = estimates["specificity_difference"].if_confirmed_by(
            estimates["sensitivity_difference"]
        )
        sick, called = self.has_cancer, self.exams.values >= threshold
        counts = _counts(
            positives=sick,
            negatives=~sick,
            recalls=recalled,
            found_by_both=sick & recalled & called,
            found_by_reader_only=sick & recalled & ~called,
            found_by_model_only=sick & ~recalled & called,
            found_by_neither=sick & ~recalled & ~called,
        )
        counts["without_reading"] = unread
        return ReaderMeasures(counts, estimates, threshold, self._added(recalled))

    def _matching(
        self, recalled: Flags, hers: dict[str, Estimate]
    ) -> tuple[float, dict[str, Estimate]]:
        """The lowest threshold with at least her specificity, and the model's figures there.

        Its specificity alone is taken elsewhere: at the highest threshold with her sensitivity.
        """
        sick = self.has_cancer
        cancers, others = self._from(sick), self._from(~sick)
        her_true, her_false = self._totals(sick & recalled), self._totals(~sick & recalled)

        def statistic(draws: Floats) -> Floats:
            true, false = cancers(draws), others(draws)
            rows = rows_up_to(false, her_false @ draws)
            found, alarms, total = in_rows(true, rows), in_rows(false, rows), true[-1] + false[-1]
            at_her_sensitivity = in_rows(false, rows_reaching(true, her_true @ draws))
            comparable = np.where(true[-1] * false[-1], 1, np.nan)
            figures = (
                ratio(found, true[-1]) * comparable,
                (1 - ratio(at_her_sensitivity, false[-1])) * comparable,
                ratio(found + alarms, total),
                ratio(found, found + alarms),
                ratio(found, total),
            )
            return np.array([rows, *figures], np.float64)

        rows, *values = self.bootstrap.values(statistic)
        threshold = self._threshold(rows)
        cancer, healthy = self._sick.sample, self.exams[~sick].sample
        called = self.exams[self.exams.values >= threshold].sample
        everyone = Proportion.of(self.exams.sample)
        specificity, sensitivity = hers["specificity"].value, hers["sensitivity"].value
        methods = (
            Proportion.of(cancer).beyond_threshold(healthy, specificity),
            # The cancers that she misses lie far apart, where the curve is flat.
            Proportion.of(healthy)
            .beyond_threshold(cancer, sensitivity)
            .limited_by(cancer.patients, cancer.effective_patients * (1 - sensitivity)),
            everyone.beyond_threshold(healthy, specificity),
            Proportion.of(called).between(cancer, healthy, called.weight),
            everyone.between(cancer, healthy, self.exams.sample.weight),
        )
        return threshold, dict(zip(READER_METRICS, map(estimate, values, methods), strict=True))

    def _detection_rate(self, figures: dict[str, Estimate]) -> Estimate:
        if not self.prevalence_is_known:
            return figures["detection_rate"]
        prevalence = ratio(self._sick.sample.weight, self.exams.sample.weight)
        return figures["sensitivity"].times(float(prevalence))

    def _added(self, recalled: Flags) -> dict[str, PointMeasures]:
        """For each of `ADDED_SHARES`, her recalls together with that top share of all the exams."""
        sick, everything = self.has_cancer, np.ones_like(recalled)
        counters = [self._from(chosen) for chosen in (everything, sick & ~recalled, ~recalled)]
        totals = np.array([self._totals(chosen) for chosen in (sick, sick & recalled, recalled)])

        def statistic(draws: Floats) -> Floats:
            every, new_cancers, new_recalls = (counter(draws) for counter in counters)
            cancers, her_cancers, her_recalls = totals @ draws
            figures: list[Floats | Indices] = []
            for share in ADDED_SHARES:
                rows = rows_up_to(every, share * every[-1])
                found, more = in_rows(new_cancers, rows), in_rows(new_recalls, rows)
                figures += rows, ratio(her_cancers + found, cancers), ratio(found, cancers)
                figures += ratio(her_recalls + more, every[-1]), ratio(more, every[-1])
            return np.array(figures, np.float64)

        names = ("sensitivity", "sensitivity_gain", "recall_rate", "recall_rate_gain")
        of_cancers, of_exams = Proportion.of(self._sick.sample), Proportion.of(self.exams.sample)
        methods = (of_cancers, of_cancers, of_exams, of_exams)
        values = self.bootstrap.values(statistic).reshape(len(ADDED_SHARES), len(names) + 1, -1)
        points = {}
        for share, (rows, *figures) in zip(ADDED_SHARES, values, strict=True):
            threshold = self._threshold(rows)
            new = (self.exams.values >= threshold) & ~recalled
            points[f"{share:g}"] = PointMeasures(
                _counts(added_recalls=new, added_cancers=new & sick),
                dict(zip(names, map(estimate, figures, methods), strict=True)),
                threshold,
            )
        return points

    @cached_property
    def _sick(self) -> Scores:
        return self.exams[self.has_cancer]

    @cached_property
    def _thresholds(self) -> Floats:
        return np.append(np.inf, np.unique(self.exams.values)[::-1])

    def _threshold(self, rows: Floats) -> float:
        """From a statistic's row of `_thresholds`: that of the cohort itself, not of a resample."""
        return float(self._thresholds[int(rows[0])])

    def _from(self, chosen: Flags) -> Statistic:
        """The weight of the chosen exams that reach each of `_thresholds`."""
        exams, length = self.exams[chosen], len(self._thresholds)
        rows = np.searchsorted(-self._thresholds, -exams.values)
        at_each = self.bootstrap.counter(rows, exams.patients, exams.weights, length)
        return lambda draws: np.cumsum(at_each(draws), axis=0)

    def _totals(self, chosen: Flags) -> Floats:
        return self.bootstrap.totals(self.exams.patients, self.exams.weights * chosen)


def _rates(
    cases: Scores, has_cancer: Flags, called: Flags, bootstrap: Bootstrap
) -> dict[str, Estimate]:
    positives, negatives = cases[has_cancer], cases[~has_cancer]
    classes = positives.sample, negatives.sample
    items = {
        "sensitivity": positives.share_of(called[has_cancer]),
        "specificity": negatives.share_of(~called[~has_cancer]),
        "recall_rate": cases.share_of(called),
        "ppv": cases[called].share_of(has_cancer[called], classes),
        "npv": cases[~called].share_of(~has_cancer[~called], classes[::-1]),
        "detection_rate": cases.share_of(called & has_cancer, classes),
    }
    return dict(zip(items, bootstrap.means(*items.values()), strict=True))


def _counts(**flags: Flags) -> dict[str, int]:
    return {name: int(np.count_nonzero(flagged)) for name, flagged in flags.items()}
