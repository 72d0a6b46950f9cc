"""How often the 95 % intervals hold the truth, and how often two equal models differ at p < 0.05.

    python benchmarks/interval_coverage.py [--only auc] [--studies N] [--each]

Every design is simulated with 5, 10, 20 and 60 women with cancer. The truth is the figure of a very
large study. A table has the worst design in each cell, and `--each` prints them all. A cell is
empty where under half of the studies got an interval.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mammo_retina.evaluation.bootstrap import (
    RESAMPLES_OF_MANY,
    Bootstrap,
    Estimate,
    estimate,
    ratio,
)
from mammo_retina.evaluation.froc import FPPI_POINTS, sensitivities
from mammo_retina.evaluation.intervals import Area
from mammo_retina.evaluation.ranking import Scores
from mammo_retina.evaluation.roc import ROC_METRICS, brier_score, roc_estimates
from mammo_retina.evaluation.screening import Screening

CANCERS = (5, 10, 20, 60)
# The distance between the classes that gives an AUC of 0.88, and that of a weaker model.
SHIFT, WEAKER = 1.66, 1.0
LARGE_STUDY = 50_000
EQUAL = "equal models, "

Figures = dict[str, Estimate]


@dataclass(frozen=True)
class Design:
    """`healthy` is the number of women without cancer; 0 for as many as with.

    Attributes:
        exams: Of each woman. They have one label, and half of their variance is hers.
        occult: The share of cancers that look normal to everyone.
        weighted: Half of the women stand for 4 each and score lower; a healthy one for 10 more.
        prevalence: The share of cancers that the study is weighted to.
    """

    name: str
    healthy: int = 300
    exams: int = 1
    occult: float = 0
    weighted: bool = False
    prevalence: float = 0


DESIGNS = (
    Design("300 women without cancer"),
    Design("as many without", healthy=0),
    Design("a fifth of cancers occult", occult=0.2),
    Design("three exams a woman", healthy=100, exams=3),
    Design("weights from 1 to 40", weighted=True),
    Design("weighted to 7 cancers in 1,000", healthy=100, prevalence=0.007),
)


class Study:
    """Exams that a model, its equal twin and a weaker one have scored. They correlate by 0.6."""

    def __init__(self, design: Design, sizes: tuple[int, int], random, scale: float = 1) -> None:
        """`scale` multiplies the weights of the healthy women."""
        women = sum(sizes)
        woman = np.repeat(np.arange(women), design.exams)
        self.design, self.random, self.sick = design, random, woman < sizes[0]
        heavy = (random.random(women) < 0.5)[woman] & design.weighted
        weights = np.where(self.sick, 1.0, scale * (10 if design.weighted else 1)) * (1 + 3 * heavy)
        if share := design.prevalence:
            weights = np.where(self.sick, share / sizes[0], (1 - share) / sizes[1])
        visible = self.sick & (random.random(women) >= design.occult)[woman]
        noise = (random.normal(size=(4, women))[:, woman] + random.normal(size=(4, len(woman)))) / (
            2**0.5
        )
        self.shared = noise[0]
        shifts = np.outer([SHIFT, SHIFT, WEAKER], visible / (1 - design.occult))
        values = 0.6**0.5 * noise[0] + 0.4**0.5 * noise[1:] - 0.4 * heavy + shifts
        self.models = [Scores(row, woman, weights) for row in values]


def auc_figures(study: Study, bootstrap: Bootstrap) -> Figures:
    """All pairs in one matrix product, which for a small study is far quicker than ranking."""
    sick, first = study.sick, study.models[0]
    positives, negatives = first[sick], first[~sick]

    def statistic(draws):
        values = np.array([model.values for model in study.models])
        counts = draws[first.patients] * first.weights[:, None]
        wins = (values[:, sick, None] > values[:, None, ~sick]) * 1.0
        pairs = counts[sick].sum(0) * counts[~sick].sum(0)
        return ratio(((wins @ counts[~sick]) * counts[sick]).sum(1), pairs).clip(0, 1)

    if bootstrap.resamples:
        method = Area.under_roc(positives.sample, negatives.sample)
        own, twin, weaker = (estimate(row, method) for row in bootstrap.values(statistic))
    else:
        own, twin, weaker = (roc_estimates(m[sick], m[~sick], bootstrap)[0] for m in study.models)
    return {"auc": own, "auc minus a weaker model's": own - weaker, EQUAL + "auc": own - twin}


def ranking_figures(study: Study, bootstrap: Bootstrap) -> Figures:
    sick, models = study.sick, study.models[:2]
    own, twin = (roc_estimates(one[sick], one[~sick], bootstrap) for one in models)
    found = {}
    for name, one, other in list(zip(ROC_METRICS, own, twin, strict=True))[1:]:
        found |= {name: one, EQUAL + name: one - other}
    return found


def brier_figures(study: Study, bootstrap: Bootstrap) -> Figures:
    models = (replace(one, values=1 / (1 + np.exp(4 - 2 * one.values))) for one in study.models[:2])
    own, twin = (brier_score(one, study.sick * 1.0, bootstrap) for one in models)
    return {"brier_score": own, EQUAL + "brier_score": own - twin}


def screening_figures(study: Study, bootstrap: Bootstrap) -> Figures:
    """The reader is as good as the model, so that their differences are 0 too."""
    first, twin, _ = study.models
    screening = Screening(first, study.sick, bootstrap, bool(study.design.prevalence))
    reader = screening.against_reader(twin.values > 1.1)
    found = {EQUAL * one.is_difference + f"reader: {n}": one for n, one in reader.estimates.items()}
    found["top 5 %: sensitivity_gain"] = reader.added["0.05"].estimates["sensitivity_gain"]
    found["triage 0.5: cancers_missed"] = screening.triage()["0.5"].estimates["cancers_missed"]
    return found


def lesion_figures(study: Study, bootstrap: Bootstrap) -> Figures:
    """Each exam is an image with three false marks, and each cancer is one lesion."""
    images = study.models[0]
    noise = study.random.normal(size=3 * len(images))
    marks = images[np.repeat(np.arange(len(images)), 3)]
    marks = replace(marks, values=(study.shared.repeat(3) + noise) / 2**0.5)
    own, twin = (sensitivities(m[study.sick], marks, images, bootstrap) for m in study.models[:2])
    shown = (marks.values > 1).reshape(-1, 3).sum(axis=1)
    found = {"false marks per image": bootstrap.means(images.mean_of(shown))[0]}
    for name, place in (("FROC at 0.5", FPPI_POINTS.index(0.5)), ("FROC mean", len(FPPI_POINTS))):
        found |= {name: own[place], EQUAL + name: own[place] - twin[place]}
    return found


# Each with its default number of studies.
FAMILIES = {
    "auc": (auc_figures, 2000),
    "brier": (brier_figures, 1000),
    "ranking": (ranking_figures, 400),
    "screening": (screening_figures, 400),
    "lesions": (lesion_figures, 400),
}


def simulate(figures_of, design: Design, studies: int) -> Iterator[dict[str, float]]:
    """For each of `CANCERS`, the share of intervals that held the truth, or of p-values < 0.05."""
    random, large = np.random.default_rng(0), Bootstrap.of(np.arange(2 * LARGE_STUDY), 0)
    for cancers in CANCERS:
        healthy = design.healthy or cancers
        truth = figures_of(Study(design, (LARGE_STUDY,) * 2, random, healthy / cancers), large)
        # The fewest resamples that the package ever draws, which is the harder case.
        bootstrap = Bootstrap.of(np.arange(cancers + healthy), RESAMPLES_OF_MANY)
        outcomes = defaultdict(list)
        for _ in range(studies):
            for name, one in figures_of(
                Study(design, (cancers, healthy), random), bootstrap
            ).items():
                low, high = one.interval
                if not math.isnan(low):
                    holds = low <= truth[name].value <= high
                    outcomes[name].append(one.p_value < 0.05 if name.startswith(EQUAL) else holds)
        enough = {name: each for name, each in outcomes.items() if len(each) >= studies / 2}
        yield {name: float(np.mean(enough.get(name, math.nan))) for name in truth}


def print_table(title: str, columns: list[dict[str, float]]) -> None:
    print(f"\n| {title} | {' | '.join(map(str, CANCERS))} |\n|{' --- |' * (len(CANCERS) + 1)}")
    for name in sorted(columns[0], key=lambda name: name.startswith(EQUAL)):
        cells = ("" if math.isnan(one[name]) else f"{100 * one[name]:.1f}" for one in columns)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def worst(results: list[dict[str, float]]) -> dict[str, float]:
    return {
        name: (np.fmax if name.startswith(EQUAL) else np.fmin).reduce([r[name] for r in results])
        for name in results[0]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=FAMILIES, action="append")
    parser.add_argument("--studies", type=int, help="default: from 400 to 2,000, by the figures")
    parser.add_argument("--each", action="store_true", help="also print a table for each design")
    args = parser.parse_args()
    for family in args.only or FAMILIES:
        figures_of, studies = FAMILIES[family][0], args.studies or FAMILIES[family][1]
        results = []
        for design in DESIGNS:
            results.append(list(simulate(figures_of, design, studies)))
            if args.each:
                print_table(design.name, results[-1])
        print_table("Worst design, in %", [worst(list(r)) for r in zip(*results, strict=True)])
        error = 100 * math.sqrt(0.05 * 0.95 / studies)
        print(f"\n{studies:,} studies: one Monte Carlo standard error is {error:.1f} points.")


if __name__ == "__main__":
    main()
