"""The whole-breast network's samples: which image has its turn, and what it teaches."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Boxes, as_boxes
from mammo_retina.imaging.cache import PreparedCache
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import PreparedImage
from mammo_retina.imaging.transform import Transform
from mammo_retina.inference.engine import Engine
from mammo_retina.inference.whole_breast import Windows, answers
from mammo_retina.model_files.encoder_weights import PATCH
from mammo_retina.training.remembered import Memory
from mammo_retina.training.schedule import in_turn
from mammo_retina.training.sources import Labelled, breasts_in, label_of, sources_of
from mammo_retina.training.whole_breast.recipe import APPEARANCE, BreastPlan

log = logging.getLogger(__name__)

# Only smaller, since a larger breast would often take another row of windows.
SCALES = (0.85, 1.0)
# The image as it is, and one altered copy.
FROZEN_FORMS = 2

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Case:
    """An image with its breast's label."""

    image: AnnotatedImage
    cancer: bool
    source: int

    @property
    def cancer_boxes(self) -> Boxes:
        """Where the cancer may be. Empty if that is not known."""
        if not (self.cancer and self.image.is_fully_boxed):
            return as_boxes([])
        lesions = (*self.image.lesions, *self.image.ignored)
        return as_boxes([lesion.box for lesion in lesions if lesion.malignant is not False])


def cases_of(breast: Labelled, source: int = 0) -> list[Case]:
    return [Case(image, bool(label_of(breast)), source) for image in breast.images]


class Pairs:
    """Images in pairs: each cancer in turn, and a healthy image of its source.

    So half of the samples have cancer, in every source, however rare it is.
    """

    def __init__(self, images: Sequence[AnnotatedImage], confounder: str | None, seed: int) -> None:
        breasts = [breast for breast in breasts_in(images) if label_of(breast) is not None]
        cases = list(chain(*map(cases_of, breasts, sources_of(breasts, confounder))))
        self._seed = seed
        self._healthy: dict[int, list[Case]] = {}
        for case in (case for case in cases if not case.cancer):
            self._healthy.setdefault(case.source, []).append(case)
        # The tissue around a boxed cancer is its own control, so it needs no healthy image.
        self._cancers = [
            case
            for case in cases
            if case.cancer and (case.source in self._healthy or len(case.cancer_boxes))
        ]
        matched = {case.source for case in self._cancers} & self._healthy.keys()
        self._controls = [case for source in sorted(matched) for case in self._healthy[source]]
        if left_out := len(images) - len(self._cancers) - len(self._controls):
            log.info(
                "%d image(s) are left out: they have no label, or their source has only one kind",
                left_out,
            )

    def __getitem__(self, number: int) -> Case:
        pair, is_control = divmod(number, 2)
        cancer = self._cancers[in_turn(pair, len(self._cancers), self._seed)]
        if not is_control:
            return cancer
        controls = self._healthy.get(cancer.source, self._controls)
        return controls[np.random.default_rng([self._seed, pair, 0]).integers(len(controls))]


@dataclass(frozen=True, eq=False)
class Sample:
    """An image's windows, with a row of patches for each in the masks.

    Attributes:
        inputs: The windows' pixels or, for frozen blocks, their tokens.
        boxed: The patches of tissue that the box of a cancer reaches into.
    """

    inputs: Pixels
    tissue: Mask
    boxed: Mask

    def masks(self, cancer: bool) -> Mask:
        """Tissue; the patches of which at least one shows cancer; and those of which none does."""
        suspect = self.boxed if self.boxed.any() else self.tissue & cancer
        return np.stack([self.tissue, suspect, self.tissue & ~suspect], axis=-1)


@dataclass(frozen=True)
class FrozenBlocks:
    engine: Engine
    memory: Memory


@dataclass(frozen=True)
class Samples:
    """An endless sequence. Each sample depends on the seed and its number alone.

    With `frozen` blocks an image has only `FROZEN_FORMS`, whose tokens are computed once.
    """

    pairs: Pairs
    cache: PreparedCache
    plan: BreastPlan
    frozen: FrozenBlocks | None = None

    def __getitem__(self, number: int) -> tuple[Pixels, Mask]:
        """The network's inputs, and the `Sample.masks`."""
        case, varies = self.pairs[number], self.plan.recipe.random_transform
        random = np.random.default_rng([self.plan.schedule.seed, number, 1])
        if self.frozen:
            sample = self.as_tokens(case, int(random.integers(FROZEN_FORMS)) if varies else 0)
        else:
            prepared = self.cache.load(case.image.path)
            sample = self._cut(prepared, case.cancer_boxes, random if varies else None)
        return sample.inputs, sample.masks(case.cancer)

    def plain(self, case: Case) -> Sample:
        if self.frozen:
            return self.as_tokens(case)
        return self._cut(self.cache.load(case.image.path), case.cancer_boxes, None)

    def as_tokens(self, case: Case, form: int = 0) -> Sample:
        """Form 0 is the image as it is. Each patch of tissue counts as a window of its own."""
        assert self.frozen
        prepared, engine = self.cache.load(case.image.path), self.frozen.engine

        def tokens() -> dict[str, Pixels]:
            random = np.random.default_rng([zlib.crc32(prepared.pixels.tobytes()), form])
            cut = self._cut(prepared, case.cancer_boxes, random if form else None)
            found = answers(engine, cut.inputs)[1]
            return {"tokens": found[cut.tissue].astype(np.float16), "boxed": cut.boxed[cut.tissue]}

        facts = prepared.transform.apply(case.cancer_boxes).tolist(), prepared.air, form
        kept = self.frozen.memory.recall(prepared.pixels, facts, tokens)
        boxed = kept["boxed"][:, None]
        return Sample(kept["tokens"][:, None], np.ones_like(boxed), boxed)

    def _cut(
        self, prepared: PreparedImage, boxes: Boxes, random: np.random.Generator | None
    ) -> Sample:
        side = self.plan.settings.window
        if random:
            prepared = _scaled_and_flipped(prepared, random)
        windows = Windows.over(prepared, side, *_margins(prepared, side, random) if random else ())
        pixels = windows.canvas.cut(prepared.pixels, prepared.air)
        pixels = APPEARANCE(pixels, prepared.air, random) if random else pixels
        tissue = windows.by_window(windows.tissue)
        to_canvas = prepared.transform.then(windows.canvas.to_image.inverse())
        boxed = tissue & windows.by_window(_touched(to_canvas.apply(boxes), windows))
        return Sample(windows.inputs(pixels), tissue, boxed)


def _scaled_and_flipped(prepared: PreparedImage, random: np.random.Generator) -> PreparedImage:
    """Top and bottom may swap, but the chest wall stays on the left."""
    pixels = prepared.pixels.astype(np.float32)
    scaled = PreparedImage(pixels, prepared.transform, prepared.air).scaled(random.uniform(*SCALES))
    if random.random() < 0.5:
        return scaled
    flip = Transform(scale_y=-1, shift_y=len(scaled.pixels))
    return PreparedImage(np.flipud(scaled.pixels), scaled.transform.then(flip), scaled.air)


def _margins(prepared: PreparedImage, side: int, random: np.random.Generator) -> tuple[int, int]:
    """A random shift against the patches and, as far as it takes no more of them, the windows."""
    top = random.integers(max(-len(prepared.pixels) % side, PATCH))
    return int(random.integers(PATCH)), int(top)


def _touched(boxes: Boxes, windows: Windows) -> Mask:
    """For each patch of the canvas, whether any box reaches into it."""
    touched = np.zeros_like(windows.tissue)
    for x1, y1, x2, y2 in (boxes / PATCH).clip(0):
        touched[int(y1) : int(np.ceil(y2)), int(x1) : int(np.ceil(x2))] = True
    return touched
