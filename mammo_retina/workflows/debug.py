"""Pictures of what training will see, and how well the anchors fit the lesions."""

import glob
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammo_retina.datasets.classes import read_annotated_classes
from mammo_retina.datasets.output_folder import output_folder
from mammo_retina.datasets.table import Cell, relative_path, write_table
from mammo_retina.imaging.cache import fill_cache, open_store
from mammo_retina.imaging.pictures import save_picture
from mammo_retina.options.training import DebugOptions
from mammo_retina.reporting.overlays import PictureNames
from mammo_retina.training.detector.coverage import Coverage, anchor_coverage, misfit_warnings
from mammo_retina.training.detector.recipe import PRESETS
from mammo_retina.workflows.run_record import RUN_RECORD, write_run_record
from mammo_retina.workflows.tile_options import with_tile_options
from mammo_retina.workflows.training_run import start_tensorflow

log = logging.getLogger(__name__)

COVERAGE = "coverage.csv"
MEASURES = ("width", "height", "best_iou", "positive_anchors", "share_in_crop")


@dataclass(frozen=True)
class DebugResult:
    """An anchor learns a lesion if their IoU is `positive_iou` or more."""

    images: int
    pictures: list[Path]
    coverage: list[Coverage]
    coverage_table: Path
    positive_iou: float


def debug(options: DebugOptions) -> DebugResult:
    """Draw the first images with some of their training tiles, and measure every lesion."""
    listed, classes = read_annotated_classes(options.annotations, options.classes, options.add)
    images = [image for image in listed if image.lesions or image.is_fully_boxed]
    if left_out := len(listed) - len(images):
        log.info("%d image(s) are left out, since they have no box and are no normals", left_out)
    plan = with_tile_options(PRESETS[options.preset or "compact"], options)
    plan = replace(plan, settings=replace(plan.settings, classes=classes))

    folder, drawn = options.output_dir, images[: options.max_images]
    root = folder.absolute()
    name_of = PictureNames([image.path for image in images], root)
    pictures = [name_of(image.path, flatten=options.flatten_output) for image in drawn]
    names = {
        COVERAGE,
        RUN_RECORD,
        *(glob.escape(file.relative_to(root).parts[0]) for file in pictures),
    }
    inputs = [options.annotations, *options.add, *{image.path.parent for image in images}]
    with (
        output_folder(folder, names, overwrite=options.overwrite, inputs=inputs) as output,
        open_store(options.cache_dir) as store,
    ):
        start_tensorflow(None)

        from mammo_retina.training.detector.generator import TileGenerator
        from mammo_retina.training.detector.inspection import TileSheet

        tiles = TileGenerator(images, plan, store)
        fill_cache(tiles.cache, images)
        coverage = [each for index in range(len(images)) for each in anchor_coverage(tiles, index)]
        for warning in misfit_warnings(coverage, plan):
            log.warning("%s", warning)
        output.clear()
        write_run_record(folder, "debug", options)
        _write_coverage(coverage, folder / COVERAGE)
        both = not (options.anchors or options.show_annotations)
        sheet = TileSheet(
            tiles, both or options.anchors, both or options.show_annotations, options.display_name
        )
        for index, file in enumerate(pictures):
            save_picture(file, sheet(index))
    return DebugResult(len(images), pictures, coverage, folder / COVERAGE, plan.recipe.positive_iou)


def _write_coverage(coverage: Sequence[Coverage], table: Path) -> None:
    rows: Iterator[dict[str, Cell]] = (
        {
            "path": relative_path(entry.image.path, table),
            "line": entry.lesion.line,
            **{name: round(getattr(entry, name), 3) for name in MEASURES},
        }
        for entry in coverage
    )
    write_table(table, ("path", "line", *MEASURES), rows)
