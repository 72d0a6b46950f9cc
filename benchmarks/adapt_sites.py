"""What `adapt` gains at the site whose labels it is given, and at the other sites.

    python benchmarks/adapt_sites.py MODEL.keras labels.csv [MORE.csv]

The tables need a `site` column, and the model must have seen none of their patients. It must have
no whole-breast network, since only the marks are computed.
"""

import argparse
from pathlib import Path

import numpy as np

from mammo_retina.datasets.pooling import read_pooled
from mammo_retina.evaluation.bootstrap import Estimate
from mammo_retina.imaging.cache import open_store
from mammo_retina.model_files.manifest import read_manifest
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.training.breast_head import LabelledBreasts, fit_site
from mammo_retina.training.sources import breasts_in
from mammo_retina.training.whole_breast.head import judged_by_marks


def shown(estimate: Estimate) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(estimate.value, *estimate.interval)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("labels", type=Path, nargs="+")
    args = parser.parse_args()
    breasts = breasts_in(read_pooled(args.labels, check_images=False))
    with open_store(None) as store:
        judged = judged_by_marks(args.model, breasts, store, on_gpu=False)
    everyone = LabelledBreasts.of([each.breast_features for each in judged], breasts)
    own = read_manifest(args.model, DetectorSettings).settings.cancer_head
    sites = np.array([breast.images[0].columns["site"] for breast in breasts])
    print("| Labels of site | Breasts | AUC there | Gain there | Adopted | Gain elsewhere |")
    print("| --- " * 6 + "|")
    for site in np.unique(sites):
        here, elsewhere = (
            everyone[np.flatnonzero(rows)] for rows in (sites == site, sites != site)
        )
        fit = fit_site(here, own)
        after, before = (elsewhere.auc(head(elsewhere.features)) for head in (fit.head, own))
        gains = f"{shown(fit.after - fit.before)} | {fit.wins} | {shown(after - before)}"
        print(f"| {site} | {len(here.cancer)} | {fit.before.value:.3f} | {gains} |")


if __name__ == "__main__":
    main()
