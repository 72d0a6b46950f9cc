import numpy as np

from mammo_retina.evaluation import bootstrap
from mammo_retina.evaluation.bootstrap import Bootstrap


def test_resamples_that_threads_share_come_back_whole_and_in_order(monkeypatch):
    patients = np.arange(50)
    at_once = Bootstrap.of(patients).values(np.copy)

    monkeypatch.setattr(bootstrap, "_VALUES_AT_ONCE", 7 * len(patients))

    assert np.array_equal(Bootstrap.of(patients).values(np.copy), at_once)
