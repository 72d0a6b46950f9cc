from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from mammo_retina import InputError
from mammo_retina.evaluation.roc import auc
from mammo_retina.model_files.breast import BEST_MASS, EMBEDDING, MARKS_CANCER, BreastHead
from mammo_retina.training.breast_head import LabelledBreasts, adapted, combined, fit_site

OWN = BreastHead({MARKS_CANCER: (1,)}, prevalence=None)


def breasts(count, own_signal, site_signal, seed=0, share=0.3):
    """The model's logit and a tenth of the embedding each shift with cancer by so much."""
    random = np.random.default_rng(seed)
    cancer = random.random(count) < share
    values = random.normal(size=(count, 102))
    values[:, 0] += own_signal * cancer
    values[:, -10:] += site_signal * cancer[:, None]
    features = {MARKS_CANCER: values[:, :1], BEST_MASS: values[:, 1:2], EMBEDDING: values[:, 2:]}
    return LabelledBreasts(features, cancer, np.arange(count) // 2, np.zeros(count, int))


def test_what_the_model_misses_is_learnt_and_the_estimate_holds_on_new_patients():
    fit, new = fit_site(breasts(150, 0.7, 0.6), OWN), breasts(4000, 0.7, 0.6, seed=1)
    reached = auc(new.cancer, fit.head(new.features))
    assert fit.wins
    assert reached > auc(new.cancer, OWN(new.features)) + 0.05
    assert fit.after.interval[0] < reached < fit.after.interval[1]


def test_a_gain_whose_interval_reaches_zero_keeps_the_ranking():
    site = breasts(150, 0.7, 0.47)
    fit = fit_site(site, OWN)
    assert fit.after.value > fit.before.value
    assert not fit.wins
    assert np.array_equal(fit.head(site.features).argsort(), OWN(site.features).argsort())


def test_a_head_fitted_on_an_enriched_table_holds_in_screening():
    head = combined(breasts(2000, 1.5, 0, share=0.4), [OWN])
    screening = breasts(40_000, 1.5, 0, seed=1, share=0.0035)
    assert expit(head.logit(screening.features)).mean() == pytest.approx(0.0035, rel=0.15)
    shift = replace(head, prevalence=0.2).logit(screening.features) - head.logit(screening.features)
    assert shift == pytest.approx(logit(0.1) - logit(0.0035))


def test_a_feature_that_only_tells_sources_apart_is_not_learnt():
    second = np.arange(1000) >= 500
    pooled = breasts(1000, 1, 0, share=np.where(second, 0.6, 0.1))
    pooled.features[BEST_MASS][:] += 3 * second[:, None]
    fooled, wary = (adapted(each, OWN) for each in (pooled, replace(pooled, sources=second * 1)))
    assert abs(wary.weights[BEST_MASS][0]) < 0.15 < 0.35 < fooled.weights[BEST_MASS][0]


def test_a_patients_other_breast_cannot_vouch_for_her():
    """The labels are random, but both rows of a patient are the same."""
    twins = breasts(100, 0, 0)[np.repeat(np.arange(100), 2)]
    fit = fit_site(replace(twins, patients=np.arange(200) // 2), OWN)
    leaky = fit_site(replace(twins, patients=np.arange(200)), OWN)
    assert fit.after.value < 0.62 < 0.7 < leaky.after.value


def test_a_feature_of_a_later_release_is_refused():
    with pytest.raises(InputError, match="no feature 'symmetry'; upgrade"):
        BreastHead({"symmetry": (1,)})
