"""Dividing a cohort by density or any other column."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mammo_retina.datasets.cells import parse_birads
from mammo_retina.domain.annotation import AnnotatedImage, Lesion
from mammo_retina.domain.boxes import Indices
from mammo_retina.errors import InputError, some_of
from mammo_retina.evaluation.froc import FrocCurve, curve_of
from mammo_retina.evaluation.matching import MatchedImage

UNKNOWN, CLASS = "unknown", "class_name"
# These exist whatever the table holds. A table's own `size` wins over ours.
DERIVED_COLUMNS = ("density", "birads", CLASS, "size")
IDENTITY_COLUMNS = ("patient_id", "study_id", "study_date", "accession", "side", "view", "source")
# A column with over 50 values gets no intervals, and one with over 1,000 is refused.
MAX_RESAMPLED_GROUPS, MAX_GROUPS = 50, 1000


@dataclass(frozen=True, eq=False)
class Group:
    """The numbers of some images, and of those of their lesions that count.

    With a `mark_class`, only the false marks of that class count.
    """

    images: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    lesions: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    mark_class: str | None = None


@dataclass(frozen=True)
class Grouping:
    """Groups by column and value: those for the cancer figures, and those for the lesions'."""

    of_cases: Mapping[str, Mapping[str, Group]] = field(default_factory=dict)
    of_lesions: Mapping[str, Mapping[str, Group]] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, Mapping[str, Group]]:
        """Every column, with every value that it has."""
        return {**self.of_lesions, **self.of_cases}


def grouping(
    images: Sequence[AnnotatedImage], columns: Sequence[str], *, ignore_classes: bool
) -> Grouping:
    """Group by density and the columns. Lesions of several classes are grouped by class too."""
    groups = {column: groups_by(images, column) for column in dict.fromkeys(["density", *columns])}
    classes = {lesion.class_name for image in images for lesion in image.lesions}
    if CLASS in columns or 1 < len(classes) <= MAX_RESAMPLED_GROUPS:
        return Grouping(groups, groups | {CLASS: _class_groups(images, ignore_classes)})
    return Grouping(groups, groups)


def check_columns(images: Sequence[AnnotatedImage], columns: Sequence[str]) -> None:
    """Refuse a column that no table has, or that has too many values to score one by one."""
    known = {*DERIVED_COLUMNS, *IDENTITY_COLUMNS}.union(*(i.columns for i in images)) - {"", "all"}
    if unknown := set(columns) - known:
        raise InputError(
            f"the table has no column {some_of(unknown)}; --by takes {', '.join(sorted(known))}"
        )
    for column in columns:
        if (count := len(groups_by(images, column))) > MAX_GROUPS:
            raise InputError(
                f"--by {column} would make {count:,} groups, and the limit is {MAX_GROUPS:,}. "
                "Group by a coarser column; breasts.csv has a row for each breast"
            )


def groups_by(images: Sequence[AnnotatedImage], column: str) -> dict[str, Group]:
    """A group for each value, with `UNKNOWN` last. An image is in the group of each of its lesions.

    Lesions are numbered through all the images, in order.
    """
    value_of = _values_in(images, column)
    members, lesions = defaultdict(list), defaultdict(list)
    lesion_count = 0
    for number, image in enumerate(images):
        values = [value_of(image, lesion) or UNKNOWN for lesion in image.lesions]
        for place, value in enumerate(values, lesion_count):
            lesions[value].append(place)
        lesion_count += len(values)
        for value in set(values) or {value_of(image, None) or UNKNOWN}:
            members[value].append(number)
    return {
        value: Group(np.array(members[value], np.intp), np.array(lesions[value], np.intp))
        for value in sorted(members, key=_in_natural_order)
    }


def froc_curves_by(matched: Sequence[MatchedImage], column: str) -> dict[str, FrocCurve]:
    """A curve for each known value of a column, over the images that hold that value.

    A class's curve is over every image, with the false marks of that class.
    """
    boxed = [m for m in matched if not m.image.label_only]
    images = [m.image for m in boxed]
    lesions = np.array([score for m in boxed for score in m.lesion_scores])
    groups = _class_groups(images) if column == CLASS else groups_by(images, column)
    curves = {}
    for value, group in groups.items():
        false_marks = (mark for i in group.images for mark in boxed[i].false_marks)
        scores = [m.score for m in false_marks if group.mark_class in (None, m.class_name)]
        if value != UNKNOWN:
            curves[value] = curve_of(lesions[group.lesions], np.array(scores), len(group.images))
    return curves


def _class_groups(
    images: Sequence[AnnotatedImage], ignore_classes: bool = False
) -> dict[str, Group]:
    """Each class's lesions, among all the images, since a false mark can fall on any.

    If any mark may hit any lesion, then any false mark counts against each class.
    """
    classes = np.array([lesion.class_name for image in images for lesion in image.lesions])
    everywhere = np.arange(len(images))
    return {
        name: Group(everywhere, np.flatnonzero(classes == name), None if ignore_classes else name)
        for name in np.unique(classes).tolist()
    }


def _values_in(
    images: Sequence[AnnotatedImage], column: str
) -> Callable[[AnnotatedImage, Lesion | None], str]:
    """How to get the column's value for a lesion, or for an image that has none."""

    def cell(image: AnnotatedImage, lesion: Lesion | None) -> str:
        return (lesion or image).columns.get(column, "").lower()

    if column == "density":
        return lambda image, _: str(image.density or "")
    if column == "birads":
        return lambda image, one: _birads(one.birads) if one else _birads_in(cell(image, None))
    if column == CLASS:
        return lambda _, lesion: lesion.class_name if lesion else ""
    if column in IDENTITY_COLUMNS:
        # Pooled tables and headers may spell one side in several ways. The first table's is used.
        spelt = {getattr(i.identity, column): text for i in images[::-1] if (text := cell(i, None))}
        spelt.pop("", None)

        def identity(image: AnnotatedImage, lesion: Lesion | None) -> str:
            value: str = getattr(image.identity, column)
            return spelt.get(value) or value.lower() or cell(image, lesion)

        return identity
    if column == "size" and not any(column in image.columns for image in images):
        sides = [_long_side(lesion) for image in images for lesion in image.lesions]
        small, large = np.percentile(sides or [0], [100 / 3, 200 / 3]).round().tolist()
        names = [f"1: to {small:g} px", f"2: to {large:g} px", f"3: over {large:g} px"]
        return lambda _, one: (
            names[(_long_side(one) > small) + (_long_side(one) > large)] if one else ""
        )
    return cell


def _birads(category: int | None) -> str:
    return "" if category is None else str(category)


def _birads_in(text: str) -> str:
    try:
        return _birads(parse_birads(text))
    except ValueError:
        return ""


def _long_side(lesion: Lesion) -> float:
    x1, y1, x2, y2 = lesion.box
    return float(max(x2 - x1, y2 - y1))


def _in_natural_order(value: str) -> tuple[bool, int, str]:
    return value == UNKNOWN, len(value) if value.isdigit() else 0, value
