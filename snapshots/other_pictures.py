"""Teach a finished snapshot to turn away pictures that are no mammograms.

    python snapshots/other_pictures.py MODEL.keras PICTURES TABLE [TABLE ...]

PICTURES holds the unpacked wheels of scikit-image and pydicom-data, and each TABLE is one source
of mammograms. The check is a logistic regression on the whole-breast network's texture. Its limit
comes from sources, or machines of one, that were left out of the fit, so that it holds for others.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pydicom
from sklearn.linear_model import LogisticRegression

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.domain.boxes import Floats
from mammo_retina.imaging.analysis import for_analysis
from mammo_retina.imaging.cache import PreparedCache, fill_cache, open_store
from mammo_retina.imaging.mammogram import Mammogram, Pixels
from mammo_retina.inference.engine import Engine
from mammo_retina.inference.whole_breast import survey, texture_of
from mammo_retina.model_files.breast import WholeBreast
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.linear import Linear
from mammo_retina.model_files.manifest import MANIFEST, describe, read_manifest, write_members
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import BREAST, open_snapshot
from mammo_retina.progress import with_progress
from mammo_retina.training.engines import MIN_IMAGES_FOR_INT8, frozen_blocks
from mammo_retina.training.remembered import Memory
from mammo_retina.training.second_stage.regression import rounded
from mammo_retina.training.sources import breasts_in
from mammo_retina.training.whole_breast.recipe import SCHEDULE, BreastPlan, BreastRecipe
from mammo_retina.training.whole_breast.samples import FrozenBlocks, Pairs, Samples, cases_of

PHOTOGRAPHS = (
    *("astronaut", "brick", "camera", "cell", "chelsea", "clock_motion", "coffee", "coins"),
    *("grass", "gravel", "hubble_deep_field", "ihc", "moon", "page", "retina", "rocket", "text"),
)
# CT, MR, ultrasound and plain radiographs.
SCANS = (
    *("693_UNCR", "explicit_VR-UN", "MR2_UNCR", "MR-SIEMENS-DICOM-WithOverlays"),
    *("US1_UNCR", "OBXXXX1A", "gdcm-US-ALOKA-16", "RG1_UNCR", "RG3_UNCR"),
)
FORMS, COARSE, INVERSE_PENALTY = 12, (128, 128), 0.01
# Of the mammograms of the hardest source, when the fit has not seen their scanner.
REFUSED_SHARE = 1 / 200


def read_picture(folder: Path, name: str) -> Pixels:
    file = next(folder.rglob(f"{name}.*"))
    pixels = pydicom.dcmread(file).pixel_array if name in SCANS else cv2.imread(str(file))
    grey = pixels.mean(axis=2) if pixels.ndim == 3 else pixels.astype(float)
    return cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def forms_of(picture: Pixels, random: np.random.Generator) -> Iterator[Pixels]:
    """The picture itself, and then parts of it: turned, some coarse, some with a black margin."""
    yield picture
    for form in range(1, FORMS):
        height, width = (np.array(picture.shape) * random.uniform(0.5, 1, 2)).astype(int)
        top, left = random.integers(np.array(picture.shape) - (height, width) + 1)
        part = np.rot90(picture[top : top + height, left : left + width], form)
        if form % 3 == 0:
            part = cv2.resize(part, COARSE, interpolation=cv2.INTER_AREA)
        yield np.pad(part, form % 2 * len(part) // 5)


def as_predicted(picture: Pixels, engine: Engine, whole: WholeBreast) -> Floats:
    """The texture that `predict` checks: the mean over the parts that it takes for breasts."""
    parts = for_analysis(Mammogram(picture), [whole.preparation]).breasts
    overviews = (survey(engine, part[whole.preparation], whole.window) for part in parts)
    return np.mean([overview.texture for overview in overviews], axis=0)


def textures_of(
    table: Path, cache: PreparedCache, plan: BreastPlan, frozen: FrozenBlocks
) -> list[Floats]:
    """Those of each machine's images."""
    images = read_annotations(table, check_images=False)
    fill_cache(cache, images)
    samples = Samples(Pairs(images, None, 0), cache, plan, frozen)
    cases = [case for breast in breasts_in(images) for case in cases_of(breast)]
    by_machine = defaultdict(list)
    for case in with_progress(cases, "surveying", unit="image"):
        tokens = samples.plain(case).inputs[:, 0].astype(np.float32)
        by_machine[case.image.columns.get("machine")].append(texture_of(tokens))
    return list(map(np.array, by_machine.values()))


def fit(mammograms: Sequence[Floats], others: Floats) -> Linear:
    real = np.concatenate(mammograms)
    rows = np.concatenate([real, others.reshape(-1, real.shape[1])])
    centre, spread = real.mean(axis=0), real.std(axis=0)
    regression = LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
    regression.fit((rows - centre) / spread, np.arange(len(rows)) >= len(real))
    weights = regression.coef_[0] / spread
    return rounded(weights, regression.intercept_[0] - weights @ centre)


def cross_validated(sources: dict[str, list[Floats]], others: Floats) -> Linear:
    """The check, whose errors on what each fit had not seen are printed as a table."""
    mammograms = [machine for machines in sources.values() for machine in machines]

    def left_out(machine: Floats) -> Floats:
        return fit([each for each in mammograms if each is not machine], others)(machine)

    unseen = {name: np.concatenate(list(map(left_out, each))) for name, each in sources.items()}
    limit = max(np.quantile(each, 1 - REFUSED_SHARE, method="higher") for each in unseen.values())
    pictures = [
        fit(mammograms, np.delete(others, place, axis=0))(forms[0])
        for place, forms in enumerate(others)
    ]
    unseen["Photographs"], unseen["Other scans"] = np.split(np.array(pictures), [len(PHOTOGRAPHS)])
    print("| Left out of the fit | Images | Turned away |\n| --- | --- | --- |")
    for name, each in unseen.items():
        print(f"| {name} | {len(each)} | {np.sum(each > limit)} |")
    check = fit(mammograms, others)
    return rounded(np.array(check.weights), check.bias - limit)


def add_check(model: Path, pictures: Path, tables: Sequence[Path]) -> None:
    manifest = read_manifest(model, DetectorSettings)
    whole = manifest.settings.whole_breast
    weights = EncoderWeights(open_snapshot(model).network(BREAST))
    engine, origin = frozen_blocks(weights, MIN_IMAGES_FOR_INT8, on_gpu=False)
    with open_store(None) as store:  # Training has left most of the tokens there.
        cache = PreparedCache(store, whole.preparation)
        frozen = FrozenBlocks(engine, Memory(store, origin))
        plan = BreastPlan(whole, BreastRecipe(), SCHEDULE)
        sources = {table.parent.name: textures_of(table, cache, plan, frozen) for table in tables}
    random = np.random.default_rng(0)
    others = [
        [
            as_predicted(form, engine, whole)
            for form in forms_of(read_picture(pictures, name), random)
        ]
        for name in (*PHOTOGRAPHS, *SCANS)
    ]
    check = cross_validated(sources, np.array(others))
    settings = replace(manifest.settings, whole_breast=replace(whole, other_picture=check))
    write_members(model, {MANIFEST: describe(settings, manifest.provenance).encode()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    given = parser.parse_args()
    add_check(given.model, given.pictures, given.tables)
