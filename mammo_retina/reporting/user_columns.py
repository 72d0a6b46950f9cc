"""The user's own columns of the annotations, carried into the tables of scored cases."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

from mammo_retina.datasets.annotations import DAMAGED_FILE, REQUIRED_COLUMNS
from mammo_retina.datasets.cells import ANGLES, SOURCE_IS_FOLDER
from mammo_retina.datasets.exporting.names import NYU_INDEX
from mammo_retina.datasets.layout import letters
from mammo_retina.datasets.row_keys import key_column
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.evaluation.groups import IDENTITY_COLUMNS

PREFIX = "table_"

# The tables give the identity and the label themselves, and have no row for a box.
_NOT_CARRIED = {
    *(*IDENTITY_COLUMNS, "modifiers", "cancer"),
    *(*REQUIRED_COLUMNS, *ANGLES, "lesion_id", "ignore", "mask_path", "drawn_on"),
    *("label_only", "image_digest", DAMAGED_FILE, SOURCE_IS_FOLDER, NYU_INDEX),
}
# A table of breasts or exams can be scored again, and these would then be read as the score, or
# as saying that each row is one image's.
_READ_AS_SCORES = {
    *("score", "massscore", "malignantpred", "1yearrisk", "leftmalignant", "rightmalignant"),
    *("imageid", "imageindex", "sopinstanceuid", "instanceuid", "sopuid"),
    *("predictionid", "patientexamid", "bbox", "box"),
}


def user_columns(images: Iterable[AnnotatedImage]) -> list[str]:
    """The columns to carry, in the order of the user's tables."""
    columns = dict.fromkeys(chain.from_iterable(image.columns for image in images))
    return [column for column in columns if column not in _NOT_CARRIED]


def headings_for(
    columns: Sequence[str], ours: Collection[str], *, holds_scores: bool
) -> dict[str, str]:
    """The heading of each column in a table that has `ours`. A name that is taken gets `PREFIX`."""
    taken = set(map(letters, ours)) | (_READ_AS_SCORES if holds_scores else set())
    headings: dict[str, str] = {}
    for column in columns:
        heading = column
        if letters(column) in taken or (holds_scores and key_column(column)):
            while heading in (*columns, *headings.values()):
                heading = PREFIX + heading
        headings[column] = heading
    return headings


def user_cells(images: Sequence[AnnotatedImage], headings: Mapping[str, str]) -> dict[str, str]:
    """What the images' rows say in each column. Differing values are listed, as in `a; b`."""
    rows = [image.columns for image in images]
    rows += [box.columns for image in images for box in (*image.lesions, *image.ignored)]
    return {
        heading: "; ".join({cell: None for row in rows if (cell := row.get(column))})
        for column, heading in headings.items()
    }
