"""keras-retinanet's `Generator`, serving tiles of the breast instead of whole images."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from keras_retinanet.preprocessing.generator import Generator
from keras_retinanet.utils.anchors import anchors_for_shape
from numpy.typing import NDArray

from mammo_retina.augment.geometry import Warp
from mammo_retina.augment.named import for_detection
from mammo_retina.augment.scene import Scene
from mammo_retina.datasets.annotations import attributes_of
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.boxes import Boxes, Floats, as_boxes, centres, sizes
from mammo_retina.imaging.cache import PreparedCache, Store
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import BRIGHTEST, DARKEST, PreparedImage
from mammo_retina.networks.resnet import ResNetBackbone
from mammo_retina.networks.retinanet import anchor_parameters
from mammo_retina.training.detector.recipe import Plan
from mammo_retina.training.detector.targets import LabelledTile, anchor_targets
from mammo_retina.training.schedule import in_turn
from mammo_retina.training.task import Batch

# An image's index, and that of the mass in it that a tile is to show, if any.
TileChoice = tuple[int, int | None]


class TileGenerator(Generator):
    """An endless, numbered sequence of tiles. Each depends on the seed and its number alone.

    Tiles near a mass go through all the masses in turn, and the others through all the images,
    so the share of masses does not fall in a data set of mostly normal images. An image that may
    hold a finding outside its boxes is never background.
    """

    def __init__(self, images: Sequence[AnnotatedImage], plan: Plan, store: Store) -> None:
        self.images, self.plan = images, plan
        self.cache = PreparedCache(store, plan.settings.preparation)
        masses = [(i, m) for i, image in enumerate(images) for m in range(len(image.lesions))]
        self._masses = _balanced(masses, images)
        backgrounds = [(i, None) for i, image in enumerate(images) if image.is_fully_boxed]
        self._backgrounds = _balanced(backgrounds, images)
        super().__init__(
            batch_size=plan.schedule.batch_size,
            group_method="none",
            shuffle_groups=False,
            preprocess_image=ResNetBackbone(plan.settings.backbone).preprocess_image,
        )
        self.anchors = self.generate_anchors((plan.settings.tiling.size,) * 2)

    def size(self) -> int:
        return len(self.images)

    def num_classes(self) -> int:
        return len(self.plan.settings.classes)

    def has_label(self, label: int) -> bool:
        return 0 <= label < self.num_classes()

    def has_name(self, name: str) -> bool:
        return name in self.plan.settings.classes

    def name_to_label(self, name: str) -> int:
        return self.plan.settings.classes.index(name)

    def label_to_name(self, label: int) -> str:
        return self.plan.settings.classes[label]

    def image_path(self, image_index: int) -> str:
        return str(self.images[image_index].path)

    def image_aspect_ratio(self, image_index: int) -> float:
        height, width = self.load_image(image_index).shape
        return float(width / height)

    def load_prepared(self, image_index: int) -> PreparedImage:
        prepared = self.cache.load(self.images[image_index].path)
        return prepared.scaled(self.plan.settings.detector_scale)

    def load_image(self, image_index: int) -> Pixels:
        return self.load_prepared(image_index).pixels

    def load_annotations(self, image_index: int) -> dict[str, NDArray[Any]]:
        """The masses, in the coordinates of what `load_image` gives."""
        return self._annotations(image_index, self.load_prepared(image_index))

    def generate_anchors(self, image_shape: Sequence[int]) -> Boxes:
        anchors = self.plan.settings.anchors
        return as_boxes(anchors_for_shape(image_shape, anchors.levels, anchor_parameters(anchors)))

    def __len__(self) -> int:
        return self.plan.schedule.total_steps

    def __getitem__(self, index: int) -> Batch:
        return self.compute_input_output(
            range(index * self.batch_size, (index + 1) * self.batch_size)
        )

    def compute_input_output(self, group: Sequence[int]) -> Batch:
        """The network's input and targets for a group of tile numbers."""
        tiles = [self.tile(number) for number in group]
        targets = [
            anchor_targets(self.anchors, tile, self.plan.recipe, self.num_classes())
            for tile in tiles
        ]
        inputs = self.preprocess_image(np.stack([tile.pixels for tile in tiles]))
        return inputs, tuple(np.stack(parts) for parts in zip(*targets, strict=True))

    def tile(self, number: int) -> LabelledTile:
        image_index, mass = self._subject(number)
        return self.tile_of(image_index, mass, self._random(number))

    def tile_of(
        self, image_index: int, mass: int | None, random: np.random.Generator
    ) -> LabelledTile:
        """A tile that shows one of the image's masses or, for None, any part of its breast."""
        recipe, size = self.plan.recipe, self.plan.settings.tiling.size
        image, prepared = self.images[image_index], self.load_prepared(image_index)
        annotations = self._annotations(image_index, prepared)
        matrix = recipe.geometry.draw(random)
        half_view = size / 2 / math.sqrt(abs(np.linalg.det(matrix)))
        if mass is None:
            centre = _within_image(_tissue_point(prepared, random), prepared, half_view)
        else:
            box = annotations["bboxes"][[mass]]
            slack = np.maximum(0.85 * half_view - sizes(box)[0] / 2, 0)
            centre = centres(box)[0] + random.uniform(-slack, slack)
            centre = _within_image(centre, prepared, half_view)
        warp = Warp(matrix, centre, size)
        tile = LabelledTile(
            recipe.appearance(warp.pixels(prepared.pixels, prepared.air), prepared.air, random),
            warp.boxes(annotations["bboxes"]),
            annotations["labels"],
            annotations["attributes"],
            ignored=warp.boxes(prepared.transform.apply(image.ignored_boxes)),
            teaches_background=image.is_fully_boxed,
        )
        return self._augmented(tile, prepared.air, random) if recipe.augment else tile

    def _augmented(
        self, tile: LabelledTile, air: float, random: np.random.Generator
    ) -> LabelledTile:
        """The named operations are defined on 8 bits."""
        step = (BRIGHTEST - DARKEST) / 255
        grey = ((tile.pixels - DARKEST) / step).round().astype(np.uint8)
        masses, boxes = len(tile.boxes), np.vstack([tile.boxes, tile.ignored])
        scene = Scene(grey, boxes, fill=round((air - DARKEST) / step))
        scene = for_detection(self.plan.recipe.augment)(scene, random)
        pixels = scene.pixels.astype(np.float32) * step + DARKEST
        moved, ignored = np.split(scene.boxes, [masses])
        shares = np.broadcast_to(scene.shares, len(boxes))[:masses]
        return replace(tile, pixels=pixels, boxes=moved, shares=shares, ignored=ignored)

    def _annotations(self, image_index: int, prepared: PreparedImage) -> dict[str, NDArray[Any]]:
        image = self.images[image_index]
        labels = [self.name_to_label(lesion.class_name) for lesion in image.lesions]
        return {
            "bboxes": prepared.transform.apply(image.boxes),
            "labels": np.array(labels, np.intp),
            "attributes": np.reshape(attributes_of(image), (-1, 2)),
        }

    def _subject(self, number: int) -> TileChoice:
        share = self.plan.recipe.near_mass_share if self._masses else 0
        share = share if self._backgrounds else 1
        mass_tiles = math.ceil(number * share)
        if math.ceil((number + 1) * share) > mass_tiles:
            return self._masses[self._in_turn(mass_tiles, len(self._masses))]
        return self._backgrounds[self._in_turn(number - mass_tiles, len(self._backgrounds))]

    def _in_turn(self, turn: int, count: int) -> int:
        return (
            in_turn(turn, count, self.plan.schedule.seed)
            if self.plan.recipe.shuffle
            else turn % count
        )

    def _random(self, number: int) -> np.random.Generator:
        return np.random.default_rng([self.plan.schedule.seed, number])


def _balanced(subjects: Sequence[TileChoice], images: Sequence[AnnotatedImage]) -> list[TileChoice]:
    """Repeat those of a small source, so that its share grows as the root of its size."""
    sources = [images[index].source for index, _ in subjects]
    counts = Counter(sources)
    largest = max(counts.values(), default=1)
    return [
        subject
        for subject, source in zip(subjects, sources, strict=True)
        for _ in range(round(math.sqrt(largest / counts[source])))
    ]


def _tissue_point(prepared: PreparedImage, random: np.random.Generator) -> Floats:
    """The brightest of a few random points, since dense tissue is the hard background."""
    rows, columns = (random.integers(side, size=4) for side in prepared.pixels.shape)
    brightest = prepared.pixels[rows, columns].argmax()
    return np.array([columns[brightest], rows[brightest]], np.float64)


def _within_image(centre: Floats, prepared: PreparedImage, half_view: float) -> Floats:
    """Move a tile inward until little of it lies beyond the image."""
    extent = np.array(prepared.pixels.shape[::-1])
    inset = np.minimum(0.7 * half_view, extent / 2)
    return np.clip(centre, inset, extent - inset)
