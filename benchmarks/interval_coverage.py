"""How often the 95 % intervals hold the truth, and how often two equal models differ at p < 0.05.

    python benchmarks/interval_coverage.py [--studies 1000] [--each]

Every design is simulated with 5, 10, 20 and 60 women with cancer, and scored by the package's own
functions. The truth is the figure of a very large study. The table has the worst design of each
cell, and `--each` prints them all. A cell is empty where under a tenth of the studies got an
interval.
"""

import argparse
import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from mammo_retina.evaluation.bootstrap import RESAMPLES_OF_MANY, Bootstrap, Estimate
from mammo_retina.evaluation.froc import FPPI_POINTS, sensitivities
from mammo_retina.evaluation.ranking import Scores
from mammo_retina.evaluation.roc import ROC_METRICS, brier_score, roc_estimates
from mammo_retina.evaluation.screening import Screening

CANCERS = (5, 10, 20, 60)
# The distance between the classes that gives an AUC of 0.88, and that of a weaker model.
SHIFT, WEAKER = 1.66, 1.0
LARGE_STUDY = 40_000
EQUAL = "equal models, "


@dataclass(frozen=True)
class Design:
    """`healthy` is the number of women without cancer; 0 for as many as with.

    Attributes:
        exams: Of each woman. They have one label, and half of their variance is hers.
        occult: The share of cancers that look normal to everyone.
        weighted: Half of the women stand for 4 each and score lower; a healthy one for 10 more.
    """

    name: str
    healthy: int = 300
    exams: int = 1
    occult: float = 0
    weighted: bool = False


DESIGNS = (
    Design("300 women without cancer"),
    Design("as many without", healthy=0),
    Design("a fifth of cancers occult", occult=0.2),
    Design("three exams a woman", healthy=100, exams=3),
    Design("weights from 1 to 40", weighted=True),
)


def figures(
    design: Design, sizes: tuple[int, int], bootstrap: Bootstrap, random, scale: float = 1
) -> dict[str, Estimate]:
    """Simulate and score one study. `scale` multiplies the weights of the healthy women."""
    women = sum(sizes)
    woman = np.repeat(np.arange(women), design.exams)
    sick = woman < sizes[0]
    heavy = (random.random(women) < 0.5)[woman] & design.weighted
    weights = np.where(heavy, 4.0, 1) * np.where(sick, 1, scale * (10 if design.weighted else 1))
    visible = sick & (random.random(women) >= design.occult)[woman]

    def noise():
        return (random.normal(size=women)[woman] + random.normal(size=len(woman))) / math.sqrt(2)

    shared = noise()

    def scores(shift: float) -> Scores:
        """Any two models, or a model and the reader, correlate by 0.6."""
        values = 0.6**0.5 * shared + 0.4**0.5 * noise() - 0.4 * heavy
        return Scores(values + shift * visible / (1 - design.occult), woman, weights)

    first, twin, weaker = scores(SHIFT), scores(SHIFT), scores(WEAKER)
    own, of_twin, of_weaker = (
        dict(zip(ROC_METRICS, roc_estimates(one[sick], one[~sick], bootstrap), strict=True))
        for one in (first, twin, weaker)
    )
    found = own | {"auc minus a weaker model's": own["auc"] - of_weaker["auc"]}
    found |= {EQUAL + name: own[name] - of_twin[name] for name in ROC_METRICS}
    probabilities = replace(first, values=1 / (1 + np.exp(4 - 2 * first.values)))
    found["brier_score"] = brier_score(probabilities, sick * 1.0, bootstrap)

    # The reader is as good as the model, so that their differences are 0 too.
    screening = Screening(first, sick, bootstrap)
    reader = screening.against_reader(twin.values > 1.1)
    for name, one in reader.estimates.items():
        found[EQUAL * one.is_difference + f"reader: {name}"] = one
    found["top 5 %: sensitivity_gain"] = reader.added["0.05"].estimates["sensitivity_gain"]
    found["triage 0.5: cancers_missed"] = screening.triage()["0.5"].estimates["cancers_missed"]

    marks = first[np.repeat(np.arange(len(first)), 3)]
    marks = replace(marks, values=(shared.repeat(3) + random.normal(size=len(marks))) / 2**0.5)
    froc, froc_of_twin = (sensitivities(s[sick], marks, first, bootstrap) for s in (first, twin))
    for name, place in (("FROC at 0.5", FPPI_POINTS.index(0.5)), ("FROC mean", len(FPPI_POINTS))):
        found |= {name: froc[place], EQUAL + name: froc[place] - froc_of_twin[place]}
    shown = (marks.values > 1).reshape(-1, 3).sum(axis=1)
    (found["false marks per image"],) = bootstrap.means(first.mean_of(shown))
    return found


def simulate(design: Design, cancers: int, studies: int) -> dict[str, float]:
    """The share of intervals that held the truth or, for equal models, of p-values under 0.05."""
    random, healthy = np.random.default_rng(0), design.healthy or cancers
    large = Bootstrap.of(np.arange(2 * LARGE_STUDY), 0)
    truth = figures(design, (LARGE_STUDY, LARGE_STUDY), large, random, healthy / cancers)
    # The fewest resamples that the package ever draws, which is the harder case.
    bootstrap = Bootstrap.of(np.arange(cancers + healthy), RESAMPLES_OF_MANY)
    outcomes = defaultdict(list)
    for _ in range(studies):
        for name, one in figures(design, (cancers, healthy), bootstrap, random).items():
            low, high = one.interval
            if not math.isnan(low):
                is_test = name.startswith(EQUAL)
                outcomes[name].append(
                    one.p_value < 0.05 if is_test else low <= truth[name].value <= high
                )
    enough = {name: each for name, each in outcomes.items() if len(each) >= studies / 10}
    return {name: float(np.mean(enough.get(name, math.nan))) for name in truth}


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
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--each", action="store_true", help="also print a table for each design")
    args = parser.parse_args()
    results = []
    for design in DESIGNS:
        results.append([simulate(design, cancers, args.studies) for cancers in CANCERS])
        if args.each:
            print_table(design.name, results[-1])
    print_table("Worst design, in %", [worst(list(each)) for each in zip(*results, strict=True)])
    error = 100 * math.sqrt(0.05 * 0.95 / args.studies)
    print(f"\nOne Monte Carlo standard error is {error:.1f} points, near 95 % or 5 %.")


if __name__ == "__main__":
    main()
