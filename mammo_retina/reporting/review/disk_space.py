"""Saying beforehand how much disk a review page will take."""

import logging
import random
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mammo_retina.domain.exam import Identified
from mammo_retina.errors import InputError
from mammo_retina.prefetch import prefetch
from mammo_retina.reporting.review.previews import Patch, preview_threads, write_preview

log = logging.getLogger(__name__)

SAMPLE = 8


def tell_disk_space(folder: Path, images: Sequence[Identified], *, small: bool) -> None:
    """Write the previews of a sample into the folder, and log what all the images will take.

    Pixels compress so unevenly that the images' dimensions could be wrong by a factor of five.
    """
    at_hand = [image for image in images if image.path.is_file()]
    count = min(SAMPLE, len(at_hand))
    sample = random.Random(0).sample(at_hand, count)

    def size_of(patches: Sequence[Patch]) -> float:
        return sum((folder / patch.file).stat().st_size for patch in patches) * len(at_hand) / count

    def sizes(image: Identified) -> tuple[float, float]:
        with suppress(InputError):
            preview = write_preview(folder, image.path, image.identity, small=small)
            return size_of(preview.copies), size_of(preview.tiles)
        return 0, 0

    measured = list(prefetch(sizes, sample, preview_threads()))
    copies, tiles = sum(size for size, _ in measured), sum(size for _, size in measured)
    if not copies:
        return
    message = f"the review page will take about {_in_words(copies + tiles)}"
    free = shutil.disk_usage(folder).free
    if too_large := copies + tiles > free:
        message += f", but only {_in_words(free)} are free"
    if tiles:
        message += f"; with --small-report, which has reduced pictures, {_in_words(copies)}"
    log.log(logging.WARNING if too_large else logging.INFO, message)


def _in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
