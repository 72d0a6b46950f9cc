"""What both reports say in words: what was searched for, and what became of each view."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from mammo_retina.domain.result import ImageResult, assumption_in_words
from mammo_retina.reporting.dicom import concepts
from mammo_retina.reporting.dicom.content import SIDES, StudyContent, view_label
from mammo_retina.reporting.dicom.series import RESEARCH_ONLY

DISCLAIMER = f"For {RESEARCH_ONLY}. A model made this report, and no reader has assessed it"
_SCORED = {"R": "Right breast", "L": "Left breast", "": "Exam"}
_ABSOLUTE_PATH = re.compile(r"(?<![\w.])(?:[A-Za-z]:)?[/\\][^\s:;,'\"]+")
_WORD_START = re.compile(r"(?<![^\s'\"(])\S")
_WORD_GOES_ON = re.compile(r"\w")


def statements(study: StudyContent) -> list[str]:
    """A line for each fact about the whole exam."""
    lines = [DISCLAIMER, _search(study), *_fates(study), *_incomplete_breasts(study)]
    lines += (
        f"{_SCORED[side]}: score {score:g}, which is no probability"
        for side, score in study.scores
        if not 0 <= score <= 1
    )
    if study.cancer_scores and (prevalence := study.exam.prevalence):
        lines.append(f"A breast's probability of cancer {assumption_in_words(prevalence)}")
        if any(view.marks for view in study.views):
            lines.append("A mark's own probabilities are not adjusted to that")
    if density := study.exam.density:
        meaning = concepts.COMPOSITIONS[density].meaning.lower()
        lines.append(f"Breast density, as the model estimates it: {density}, {meaning}")
    if study.exam.stray:
        lines.append(
            "A file that came with this study is unreadable, and may be a view that it lacks"
        )
    return ["".join(filter(str.isprintable, f"{line}.")) for line in lines]


def _search(study: StudyContent) -> str:
    if not study.searched:
        why = "The model gives only scores" if study.is_scores_only else "No view was analysed"
        return f"Searched for: nothing. {why}, so no mass or other finding is ruled out"
    if not study.model.classes:
        return "Searched for: not stated by the model, so no mass or other finding is ruled out"
    found = f"Searched for: {', '.join(study.classes)}. No other kind of finding is ruled out"
    # A class of the user's own, such as "lesion", may include calcifications.
    if all(map(concepts.is_soft_tissue, study.classes)):
        return f"{found}, such as calcifications"
    return found


def _fates(study: StudyContent) -> Iterator[str]:
    """A line for each analysed view. Others that fared alike, such as slices, share one."""
    here, paths = {view.result.path for view in study.views}, _PathRemover(study.exam.images)
    others: Counter[str] = Counter()
    for image in study.exam.images:
        label = view_label(image.identity)
        if image.analysed:
            elsewhere = "" if image.path in here else "; the image is not in this DICOM study"
            yield f"{label}: analysed, {_marks(study, image)}{elsewhere}{_caution(image)}"
        else:
            others[f"{label}: {image.status}, not analysed: {paths.reason_of(image)}"] += 1
    for line, count in others.items():
        yield line if count == 1 else f"{line} ({count:,} images)"


def _marks(study: StudyContent, image: ImageResult) -> str:
    if image.scores_only:
        return "for a score only; the model does not search for findings"
    count = len(study.exam.shown(image))
    return "1 mark" if count == 1 else f"{count or 'no'} marks"


def _caution(image: ImageResult) -> str:
    if not image.caution:
        return ""
    return (
        f". Caution: {image.caution_in_words} is outside what the model knows, and is not cleared"
    )


def _incomplete_breasts(study: StudyContent) -> Iterator[str]:
    complete = {breast.side: breast.complete for breast in study.exam.breasts}
    for side, name in SIDES.items():
        if side not in complete:
            yield f"{name} breast: not covered, because no image is known to show it"
        elif not complete[side]:
            yield (
                f"{name} breast: incomplete, because a view failed, or a whole standard CC and a "
                "whole standard oblique or lateral view were not both analysed"
            )


class _PathRemover:
    """A path means nothing in an archive, and may name a patient.

    Pieces of a reason are looked up, so its cost does not grow with the number of images.
    """

    def __init__(self, images: Sequence[ImageResult]) -> None:
        self._mentions = {mention for image in images for mention in _mentions(image)}
        self._lengths = sorted(set(map(len, self._mentions)), reverse=True)

    def reason_of(self, image: ImageResult) -> str:
        reason, own = " ".join(image.reason.splitlines()), _mentions(image)
        kept, position = "", 0
        for start in (word.start() for word in _WORD_START.finditer(reason)):
            if start >= position and (mention := self._mention_at(reason, start)):
                name = "the file" if mention in own else "another file of the exam"
                kept, position = kept + reason[position:start] + name, start + len(mention)
        return _ABSOLUTE_PATH.sub("a file", kept + reason[position:])

    def _mention_at(self, reason: str, start: int) -> str:
        ends = (start + length for length in self._lengths)
        pieces = (reason[start:end] for end in ends if not _WORD_GOES_ON.match(reason, end))
        return next((piece for piece in pieces if piece in self._mentions), "")


def _mentions(image: ImageResult) -> set[str]:
    ways = (str(image.path.absolute()), str(image.path), image.path.name)
    return {" ".join(way.splitlines()) for way in ways}
