"""The closed list of results. A cell is read only if all of it is on the list: prose is not."""

import re
import unicodedata
from collections.abc import Iterable
from enum import Enum

from mammo_retina.datasets.cells import UNKNOWN


class Result(Enum):
    """What a cell or a row says, in the order in which one outweighs another."""

    CANCER = "cancer"
    UNLISTED = "a result that waits on the label map"
    UNDECIDED = "a high-risk or unknown result"
    NO_CANCER = "no cancer"
    BLANK = "no result"

    @property
    def cancer(self) -> bool | None:
        return {Result.CANCER: True, Result.NO_CANCER: False}.get(self)


# docs/sheets.md has these lists too, and a test keeps the two alike.
_LISTS = {
    Result.CANCER: """
        malignant, malignancy, malign, malig, M, positive, pos, positive for malignancy, cancer,
        breast cancer, invasive cancer, interval cancer, screen-detected cancer, carcinoma,
        invasive carcinoma, invasive breast carcinoma, invasive mammary carcinoma,
        invasive carcinoma NST, invasive carcinoma of no special type, ductal carcinoma,
        invasive ductal carcinoma, infiltrating ductal carcinoma, invasive lobular carcinoma,
        infiltrating lobular carcinoma, ductal carcinoma in situ, mucinous carcinoma,
        tubular carcinoma, medullary carcinoma, metaplastic carcinoma, papillary carcinoma,
        inflammatory carcinoma, adenocarcinoma, DCIS, IDC, ILC, IMC, B5, B5a, B5b, B5c""",
    Result.NO_CANCER: """
        benign, B, benign with callback, benign without callback, benign breast tissue, normal,
        normal breast tissue, healthy, negative, neg, no cancer, no malignancy, not malignant,
        non-malignant, negative for malignancy, negative for carcinoma, no evidence of malignancy,
        fibroadenoma, cyst, simple cyst, fibrocystic change, fibrocystic changes, fibrosis,
        stromal fibrosis, adenosis, sclerosing adenosis, fat necrosis, hamartoma, lipoma, mastitis,
        abscess, duct ectasia, apocrine metaplasia, usual ductal hyperplasia, UDH, PASH, B2""",
    Result.UNDECIDED: """
        high risk, high-risk lesion, atypia, atypical, atypical ductal hyperplasia, ADH,
        atypical lobular hyperplasia, ALH, flat epithelial atypia, FEA, lobular carcinoma in situ,
        LCIS, lobular neoplasia, radial scar, complex sclerosing lesion, B3, B4, unknown, ?""",
}
TERMS = {result: [term.strip() for term in terms.split(",")] for result, terms in _LISTS.items()}
YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "t"), Result.CANCER),
    **dict.fromkeys(("no", "n", "false", "f"), Result.NO_CANCER),
}
ONE_ZERO = {"1": Result.CANCER, "0": Result.NO_CANCER}
LETTERS, POSITIVE = {"m", "b"}, {"pos", "positive"}

_GRADE = (
    r"(?:nuclear )?grade:? ?(?:[1-3]|i{1,3})|g[1-3]|(?:low|intermediate|high) (?:nuclear )?grade"
)
# Not 0: "DCIS 0 mm" says that there is none.
_LENGTH = r"(?=[0.,]*[1-9])\d{1,3}(?:[.,]\d{1,2})?"
_SIZE = rf"{_LENGTH}(?: ?[x\u00d7] ?{_LENGTH}){{0,2}} ?[mc]m"
_BEFORE, _AFTER = r"[ ,;:.(-]*\b", r"\b\)?"


def spelling(text: str) -> str:
    """A value without what does not change its meaning: case, spacing, a full stop, `.0`."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    plain = " ".join(re.sub(r"_|(?<=[a-z])-(?=[a-z])", " ", plain).split())
    return re.sub(r"^(-?\d+)(?:[.,]0+)?(?:e\+0+)?$", r"\1", plain).removesuffix(".")


_RESULT_OF = {spelling(term): result for result, terms in TERMS.items() for term in terms}
# In a column of unknown meaning, these may be a sex, a density or a receptor's status.
_NOT_ONLY_RESULTS = {*LETTERS, *POSITIVE, "neg", "negative"}


def listed_result(text: str) -> Result:
    """What a cell says, if all of it is a term, with at most a size and a cancer's grade."""
    value = spelling(text)
    if value in _RESULT_OF or value in UNKNOWN:
        return _RESULT_OF.get(value, Result.BLANK)
    value, sizes = re.subn(rf"{_BEFORE}(?:{_SIZE}){_AFTER}", "", value, count=1)
    value, grades = re.subn(rf"{_BEFORE}(?:{_GRADE}){_AFTER}", "", value, count=1)
    result = _RESULT_OF.get(value.strip(" ,;:")) if sizes or grades else None
    return Result.UNLISTED if not result or (grades and result is Result.NO_CANCER) else result


def plain_result(text: str) -> Result:
    """What a cell says under any heading."""
    return Result.UNLISTED if spelling(text) in _NOT_ONLY_RESULTS else listed_result(text)


def weightiest(results: Iterable[Result]) -> Result:
    """Combine the results in a row's columns. One benign cell does not outvote an unknown one."""
    found = set(results)
    return next((result for result in Result if result in found), Result.BLANK)
