"""The user's own columns of the annotations, carried into the tables of scored cases."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from mammo_retina.datasets.annotations import DAMAGED_FILE, REQUIRED_COLUMNS
from mammo_retina.datasets.cells import ANGLES, SOURCE_IS_FOLDER
from mammo_retina.datasets.exporting.names import NYU_INDEX
from mammo_retina.datasets.layout import letters
from mammo_retina.datasets.score_rows import means_something_among_scores
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.evaluation.groups import IDENTITY_COLUMNS

PREFIX = "table_"

# The tables give the identity and the label themselves, and have no row for a box.
_NOT_CARRIED = {
    *(*IDENTITY_COLUMNS, "modifiers", "cancer"),
    *(*REQUIRED_COLUMNS, *ANGLES, "lesion_id", "ignore", "mask_path", "drawn_on"),
    *("label_only", "image_digest", DAMAGED_FILE, SOURCE_IS_FOLDER, NYU_INDEX),
}


def user_columns(images: Iterable[AnnotatedImage]) -> list[str]:
    """The columns to carry, in the order of the user's tables."""
    columns = dict.fromkeys(chain.from_iterable(image.columns for image in images))
    return [column for column in columns if column not in _NOT_CARRIED]


def headings_for(
    columns: Sequence[str], ours: Collection[str], *, holds_scores: bool
) -> dict[str, str]:
    """The heading of each column in a table that has `ours`. A name that is taken gets `PREFIX`."""
    taken = set(map(letters, ours))
    headings: dict[str, str] = {}
    for column in columns:
        heading = column
        # A table of breasts or exams can be scored again, and must then be read as it was meant.
        if letters(column) in taken or (holds_scores and means_something_among_scores(column)):
            while heading in (*columns, *headings.values()):
                heading = PREFIX + heading
        headings[column] = heading
    return headings


def user_cells(images: Sequence[AnnotatedImage], headings: Mapping[str, str]) -> dict[str, str]:
    """What the images' rows say in each column. Differing values are listed, as in `a; b`."""
    rows = [image.columns for image in images]
    if len(rows) == 1 and not (images[0].lesions or images[0].ignored):
        return {heading: rows[0].get(column, "") for column, heading in headings.items()}
    rows += [box.columns for image in images for box in (*image.lesions, *image.ignored)]
    return {
        heading: "; ".join({cell: None for row in rows if (cell := row.get(column))})
        for column, heading in headings.items()
    }
