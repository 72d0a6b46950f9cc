"""Dividing a cohort by density or any other column."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from mammo_retina.datasets.cells import NO_FINDING, parse_birads, yes_or_no
from mammo_retina.domain.annotation import AnnotatedImage, Lesion
from mammo_retina.domain.boxes import Indices
from mammo_retina.errors import InputError, some_of
from mammo_retina.evaluation.bands import banded, split_bands
from mammo_retina.evaluation.cohort import Cohort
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

    With a `mark_class`, only the false marks of that class count. `label` is the group's value as
    the user spelt it, or else a band of numbers.
    """

    images: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    lesions: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    mark_class: str | None = None
    label: str = ""
    is_band: bool = False


@dataclass(frozen=True)
class Grouping:
    """Groups by column and value: those for the cancer figures, and those for the lesions'.

    Attributes:
        of_cancers: The columns that only cancers have. Each kind is set against all negatives.
    """

    of_cases: Mapping[str, Mapping[str, Group]] = field(default_factory=dict)
    of_lesions: Mapping[str, Mapping[str, Group]] = field(default_factory=dict)
    of_cancers: frozenset[str] = frozenset()

    @property
    def columns(self) -> dict[str, Mapping[str, Group]]:
        """Every column, with every value that it has."""
        return {**self.of_lesions, **self.of_cases}

    def label_of(self, group: tuple[str, str]) -> str:
        """Such as `vendor GE`, for a column and a value's key."""
        column, value = group
        return f"{column} {self.columns[column][value].label}"


def grouping(cohort: Cohort, columns: Sequence[str], *, ignore_classes: bool) -> Grouping:
    """Group by density and the columns. Lesions of several classes are grouped by class too."""
    images = cohort.images
    asked = {split_bands(column)[0]: column for column in ("density", *columns)}
    groups = {name: groups_by(images, column) for name, column in asked.items()}
    of_cancers = frozenset(name for name in groups if _only_cancers_have(cohort, groups[name]))
    classes = {lesion.class_name for lesion in cohort.lesions}
    if CLASS in columns or 1 < len(classes) <= MAX_RESAMPLED_GROUPS:
        return Grouping(groups, groups | {CLASS: _class_groups(images, ignore_classes)}, of_cancers)
    return Grouping(groups, groups, of_cancers)


def check_columns(images: Sequence[AnnotatedImage], columns: Sequence[str]) -> None:
    """Refuse a column that no table has, or that has too many values to score one by one."""
    known = {*DERIVED_COLUMNS, *IDENTITY_COLUMNS}.union(*(i.columns for i in images)) - {"", "all"}
    if unknown := {split_bands(column)[0] for column in columns} - known:
        raise InputError(
            f"the table has no column {some_of(unknown)}; --by takes {', '.join(sorted(known))}"
        )
    for column in columns:
        if (made := len(groups_by(images, column))) > MAX_GROUPS:
            raise InputError(
                f"--by {column} would make {made:,} groups, and the limit is {MAX_GROUPS:,}. "
                "Group by a coarser column; breasts.csv has a row for each breast"
            )


def groups_by(images: Sequence[AnnotatedImage], column: str) -> dict[str, Group]:
    """A group for each value, with `UNKNOWN` last. An image is in the group of each of its lesions.

    Lesions are numbered through all the images, in order. `column` may name its bands.
    """
    column, cuts = split_bands(column)
    value_of = _values_in(images, column)
    # An image without lesions has one value all the same, and -1 for a lesion.
    texts, owners, lesions = [], [], []
    numbers = count()
    for number, image in enumerate(images):
        for lesion in image.lesions or (None,):
            texts.append(value_of(image, lesion))
            owners.append(number)
            lesions.append(next(numbers) if lesion else -1)
    places: dict[str, int] = {}
    text_of_row = np.array([places.setdefault(text, len(places)) for text in texts], np.intp)
    is_ours = column in (*IDENTITY_COLUMNS, *DERIVED_COLUMNS) and column != "size"
    bands = {} if is_ours else banded(column, Counter(texts), cuts)
    labels = {text: (band or UNKNOWN,) * 2 for text, band in bands.items()}
    labels = labels or _labels(images, column, places)
    image_of_row, lesion_of_row = np.array(owners, np.intp), np.array(lesions, np.intp)
    members = defaultdict(list)
    for text, (value, _) in labels.items():
        members[value].append(places[text])
    spelt = dict(reversed(labels.values()))
    by_text = np.split(np.argsort(text_of_row), np.cumsum(np.bincount(text_of_row)))
    groups = {}
    for value in sorted(members, key=lambda value: value == UNKNOWN):
        rows = np.sort(np.concatenate([by_text[place] for place in members[value]]))
        own = lesion_of_row[rows]
        holders = np.unique(image_of_row[rows])
        groups[value] = Group(holders, own[own >= 0], None, spelt[value], bool(bands))
    return groups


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
        name: Group(
            everywhere, np.flatnonzero(classes == name), None if ignore_classes else name, name
        )
        for name in np.unique(classes).tolist()
    }


def _labels(
    images: Sequence[AnnotatedImage], column: str, texts: Iterable[str]
) -> dict[str, tuple[str, str]]:
    """For each text of a column, its group's key and label, in the order of the groups."""
    spelt = {}
    if column == "density":
        written = {str(i.density): i.columns.get(column) for i in images[::-1] if i.density}
        # An import writes the number, where the sheet may have had the letter.
        spelt = {
            number: f"{number} ({'ABCD'[int(number) - 1]})" if text in (None, number) else text
            for number, text in written.items()
        }
    ordered = sorted(texts, key=lambda text: _in_natural_order(text.lower()))
    return {text: (text.lower() or UNKNOWN, spelt.get(text) or text or UNKNOWN) for text in ordered}


def _only_cancers_have(cohort: Cohort, groups: Mapping[str, Group]) -> bool:
    """Whether all exams without cancer leave the column empty or say no, and a cancer does not."""
    labels = cohort.label_of_exam[cohort.exam_of_image]
    says_no = (v for v in groups if v in NO_FINDING or yes_or_no(v, cancer=True) is False)
    stated = [groups[value].images for value in groups.keys() - set(says_no)]
    with_value = labels[np.concatenate(stated)] if stated else labels[:0]
    return 0 in labels and 1 in with_value and 0 not in with_value


def _values_in(
    images: Sequence[AnnotatedImage], column: str
) -> Callable[[AnnotatedImage, Lesion | None], str]:
    """How to get the column's value for a lesion, or for an image that has none."""

    def cell(image: AnnotatedImage, lesion: Lesion | None) -> str:
        return (lesion or image).columns.get(column, "")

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
            return spelt.get(value) or value or cell(image, lesion)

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
