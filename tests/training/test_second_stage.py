from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from mammo_retina.domain.annotation import AnnotatedImage, Lesion
from mammo_retina.domain.identity import ImageIdentity
from mammo_retina.evaluation.roc import auc
from mammo_retina.inference.evidence import NO_EMBEDDINGS
from mammo_retina.model_files.linear import Linear
from mammo_retina.model_files.second_stage import Cropping, SecondStage
from mammo_retina.training.second_stage.fitting import fit_second_stage
from mammo_retina.training.second_stage.regression import fit_logistic
from mammo_retina.training.second_stage.samples import FALSE, UNKNOWN, Sample, Sampler, Searched
from tests.inference.test_second_stage import breast, candidates, judge, view

BOX = (100, 100, 150, 150)


def annotated(name, *lesions, identity=None, **facts):
    return AnnotatedImage(Path(name), lesions, identity or ImageIdentity(), None, 0, {}, **facts)


def cohort(patients, seed):
    """Two views each, with a mass and a false candidate that the detector scores alike.

    An embedding's first value tells a mass, and its second a cancer, both through noise.
    """
    random, samples = np.random.default_rng(seed), []
    for patient in range(patients):
        cancer, depth = bool(patient % 2), random.uniform(50, 350)
        for name in ("CC", "MLO"):
            identity = ImageIdentity(f"{seed}-{patient}", side="L", view=name)
            mass = depth + random.normal(0, 8), 40, 0.5, 0
            _, evidence = view(identity, mass, (random.uniform(50, 350), 40, 0.5, 0))
            signal = np.array([[1, cancer], [0, 0]]).repeat(20, axis=1)
            evidence = replace(evidence, embeddings=random.normal(signal, 2).astype(np.float32))
            lesion = Lesion(BOX, "mass", 3 + 2 * cancer, 0, {}, malignant=cancer)
            image = annotated(f"{seed}-{patient}-{name}", lesion, identity=identity, cancer=cancer)
            truth = np.array([0, FALSE])
            samples.append(Sample(image, evidence, truth, NO_EMBEDDINGS, truth[:0]))
    return samples


def judged(stage, samples, **options):
    breasts = zip(samples[::2], samples[1::2], strict=True)
    return [judge(*((s.identity, s.evidence) for s in b), stage=stage, **options) for b in breasts]


@pytest.fixture(scope="module")
def stage():
    return SecondStage("", *fit_second_stage(cohort(150, 0), cohort(40, 1)))


def test_it_learns_masses_pairs_and_cancer_with_calibrated_scores(stage):
    unseen = cohort(100, 2)

    def mass_auc(**options):
        views = [found for each in judged(stage, unseen, **options) for found in each.marks]
        pairs = [
            (mark.box == tuple(sample.evidence.candidates.boxes[0]), mark.score)
            for sample, found in zip(unseen, views, strict=True)
            for mark in found
        ]
        assert np.mean([score for _, score in pairs]) == pytest.approx(0.5, abs=0.05)
        return auc(*zip(*pairs, strict=True))

    assert 0.9 < mass_auc(single_view=True) < mass_auc() - 0.01
    scores = [each.cancer_score for each in judged(stage, unseen)]
    assert auc(np.arange(100) % 2, scores) > 0.9
    assert np.mean(scores) == pytest.approx(0.5, abs=0.07)


def test_a_handful_of_boxes_keeps_what_the_first_stage_knew(stage):
    tuned = SecondStage("", *fit_second_stage(cohort(1, 3), [], stage))
    before, after = ([b.cancer_score for b in judged(s, cohort(20, 4))] for s in (stage, tuned))
    assert np.corrcoef(before, after)[0, 1] > 0.97


def test_without_pathology_and_birads_there_are_no_such_heads():
    plain = Lesion(BOX, "mass", None, 0, {})
    samples = [replace(s, image=replace(s.image, lesions=(plain,))) for s in cohort(12, 0)]
    heads, _ = fit_second_stage(samples, [])
    assert (heads.malignant, heads.birads) == (None, None)


def test_a_label_table_teaches_the_cancer_score_and_nothing_else():
    boxed = cohort(30, 0)
    labelled = [
        replace(
            sample,
            image=replace(sample.image, lesions=(), label_only=True, cancer=True),
            truth=np.array([UNKNOWN, UNKNOWN]),
        )
        for sample in cohort(30, 9)
    ]
    heads, scoring = fit_second_stage(boxed, [])
    same_heads, raised = fit_second_stage(boxed + labelled, [])
    assert same_heads == heads
    assert replace(raised, cancer=scoring.cancer) == scoring
    assert raised.cancer([0]) > scoring.cancer([0]) + 0.3


@pytest.mark.parametrize(
    ("facts", "miss"),
    [({}, FALSE), ({"unboxed_finding": True}, UNKNOWN), ({"label_only": True}, UNKNOWN)],
)
def test_a_candidate_is_false_only_where_the_table_vouches_for_the_background(facts, miss):
    region = Lesion((0, 300, 200, 500), "mass", None, 0, {})
    image = annotated("a", Lesion(BOX, "mass", None, 0, {}), ignored=(region,), **facts)
    found = candidates([(105, 105, 150, 160), (50, 350, 90, 390), (250, 300, 290, 340)], [0.5] * 3)
    sampler = Sampler(lambda batch: [np.zeros((1, 4))], Cropping())
    sample = sampler(Searched.of(image, found, ["mass"]), breast(), np.random.default_rng(0))
    assert sample.truth.tolist() == [0, UNKNOWN, miss]
    assert sample.altered_truth.tolist() == [0, 0] + [FALSE] * (miss == FALSE)


def test_the_regression_is_scikit_learns_without_a_prior_and_the_prior_without_evidence():
    random = np.random.default_rng(0)
    features = random.normal(size=(2000, 3))
    features = (features - features.mean(0)) / features.std(0)
    labels = random.logistic(features @ [2, -1, 0] + 0.5) > 0
    ours, theirs = (
        fit_logistic(features, labels, 50),
        LogisticRegression(C=1 / 50).fit(features, labels),
    )
    assert (*ours.weights, ours.bias) == pytest.approx(
        [*theirs.coef_[0], *theirs.intercept_], abs=0.01
    )
    prior = Linear((1, 2, 3), 4)
    assert fit_logistic(features[:0], labels[:0], 50, prior) == prior
    assert fit_logistic(features, labels, 1e9, prior).weights == pytest.approx(
        prior.weights, abs=0.01
    )
