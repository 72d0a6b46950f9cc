"""Which groups a page that is shared may name.

Any column could hold identifiers, so a group is named only if its column is a well-known one, it
is a band of numbers, or several patients share its value.
"""

import re

import numpy as np

from mammo_retina.evaluation.groups import MAX_RESAMPLED_GROUPS, UNKNOWN
from mammo_retina.evaluation.intervals import MIN_PATIENTS
from mammo_retina.evaluation.measures import GroupName
from mammo_retina.evaluation.scorecard import Scorecard

_HARMLESS_COLUMNS = {"density", "birads", "class_name", "size", "side", "view", "cancer", "fold"}
_IDENTIFYING_COLUMN = re.compile(
    r"(^|_)(path|file(name)?|u?id|mrn|dob|date)(_|$)|accession|birth|^patient(_?name)?$|^name$"
)


def shareable_groups(card: Scorecard) -> set[GroupName]:
    return {
        (column, value)
        for column, groups in card.grouping.columns.items()
        if len(groups) <= MAX_RESAMPLED_GROUPS and not _IDENTIFYING_COLUMN.search(column)
        for value, group in groups.items()
        if column in _HARMLESS_COLUMNS
        or value == UNKNOWN
        or group.is_band
        or len(np.unique(card.cohort.patient_of_image[group.images])) >= MIN_PATIENTS
    }
