"""An exam and a run's scores, as the plain values that the page's scripts read."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from mammo_retina.datasets.annotations import is_rated_suspicious
from mammo_retina.datasets.cells import NO_FINDING, parse_pathology
from mammo_retina.domain.annotation import AnnotatedImage, Lesion, has_cancer
from mammo_retina.domain.detection import Detection, is_mass
from mammo_retina.domain.exam import patient_name
from mammo_retina.domain.result import (
    BreastResult,
    ExamResult,
    ImageResult,
    assumption_in_words,
    classes_in,
)
from mammo_retina.evaluation.froc import FPPI_POINTS, FrocCurve
from mammo_retina.evaluation.matching import HitRule, match
from mammo_retina.reporting.review.hanging import hang

Json = dict[str, Any]

# False marks per image at which the page opens when a model has no threshold of its own.
OPENING_FPPI = 0.5


@dataclass(frozen=True)
class Rival:
    """The second model of a comparison. `threshold` and `cut_off` are as in `PageScoring`."""

    name: str
    curve: FrocCurve
    threshold: float | None = None
    cut_off: bool = False


@dataclass(frozen=True)
class PageScoring:
    """What the page of `evaluate` shows of the scores.

    Attributes:
        curves: By label. The first is that of all images.
        threshold: Where the page opens. None is at about 0.5 false marks per image.
        title: What a reader must know of these scores, such as "Training score".
        seen: Images that the model has seen, and that the curves leave out.
        cut_off: Weaker marks may have been dropped, so nothing is known past a curve's end.
        summary: The name of the evaluation's summary, if that lies beside the page.
    """

    rule: HitRule = field(default_factory=HitRule)
    curves: Mapping[str, FrocCurve] = field(default_factory=dict)
    threshold: float | None = None
    title: str = ""
    seen: Collection[Path] = frozenset()
    rival: Rival | None = None
    cut_off: bool = False
    summary: str = ""


def describe_scoring(scoring: PageScoring) -> Json:
    curves = [
        {"label": label, "points": _points(curve)}
        for label, curve in scoring.curves.items()
        if not math.isnan(curve.sensitivity[0])
    ]
    described: Json = {"hitRule": str(scoring.rule), "title": scoring.title, "curves": curves}
    if rival := scoring.rival:
        described["rival"] = {
            "name": rival.name,
            "points": [] if math.isnan(rival.curve.sensitivity[0]) else _points(rival.curve),
            "threshold": opening_threshold(rival.threshold, rival.curve),
            "cutOff": rival.cut_off,
        }
    return described | {
        "fppiLimit": max(FPPI_POINTS),
        "cutOff": scoring.cut_off,
        "summary": scoring.summary,
    }


def opening_threshold(threshold: float | None, curve: FrocCurve | None) -> float | str:
    """JSON has no infinity, so that one is text which the scripts read as a number."""
    if threshold is None:
        threshold = curve.threshold_at(OPENING_FPPI) if curve else -math.inf
    return threshold if math.isfinite(threshold) else f"{'-' if threshold < 0 else ''}Infinity"


def describe_exam(
    result: ExamResult,
    truth: Mapping[Path, AnnotatedImage],
    rival: ExamResult | None,
    scoring: PageScoring,
) -> Json:
    known = result.identity
    rivals = {image.path: image.candidates for image in rival.images} if rival else {}
    images = []
    for image in result.images:
        described = _image(image, result, truth.get(image.path), scoring)
        if rival:
            candidates = rivals.get(image.path, ())
            described["rivalMarks"] = _marks(candidates, rival, truth.get(image.path), scoring.rule)
        images.append(described)
    return {
        "patient": known.patient_id,
        "source": known.source,
        "title": known.patient_id or known.accession or PurePosixPath(known.name_stem).name,
        "study": known.study_id or known.accession,
        "date": known.study_date,
        "images": images,
        "massClasses": sorted(filter(is_mass, classes_in(result.images))),
        "classOffsets": {n: own - result.threshold for n, own in result.class_thresholds.items()},
        "examScore": next((i.exam_score for i in result.images if i.exam_score is not None), None),
        "prevalence": result.prevalence,
        "assumption": result.prevalence and assumption_in_words(result.prevalence),
        "estimatedDensity": result.density and [result.density, result.density_score],
        "stray": result.stray and _as_cell(result.stray.name),
        "pairs": hang(result.images),
        "breasts": [_breast(breast, result, truth) for breast in result.breasts],
    }


def describe_problem(image: ImageResult, cause: str) -> Json:
    """Why an image has no picture. The `detail`, after a colon, is often a library's words."""
    name = image.path.name
    # A folder may be named after its patient, and a saved run may spell the path otherwise.
    before, found, after = cause.replace(str(image.path), name).partition(name)
    start = "" if found and before.endswith(("/", "\\")) else before
    plain, _, detail = after.partition(": ")
    return {"problem": start + found + plain, "detail": detail.replace(before + name, start + name)}


def _points(curve: FrocCurve) -> list[tuple[float, float, float]]:
    """Threshold, FPPI and sensitivity, to one point past the edge of the plot."""
    # The first point is that of no marks, whose threshold is infinite.
    shown = slice(1, int((curve.fppi <= max(FPPI_POINTS)).sum()) + 1)
    columns = curve.thresholds, curve.fppi.round(5), curve.sensitivity.round(5)
    return list(zip(*(column[shown].tolist() for column in columns), strict=True))


def _breast(breast: BreastResult, exam: ExamResult, truth: Mapping[Path, AnnotatedImage]) -> Json:
    return {
        "side": breast.side,
        "images": [exam.images.index(image) for image in breast.images],
        "complete": breast.complete,
        "cancerScore": breast.cancer_score,
        "cancer": has_cancer(truth[i.path].cancer for i in breast.images if i.path in truth),
    }


def _image(
    image: ImageResult, exam: ExamResult, truth: AnnotatedImage | None, scoring: PageScoring
) -> Json:
    known, patient = image.identity, patient_name(image)
    described = {
        "name": image.path.name,
        "folder": image.path.parent.name,
        # For an export, which must work wherever the browser saves it.
        "path": _as_cell((image.path.parent.resolve() / image.path.name).as_posix()),
        "patient": _as_cell(patient) if patient != str(image.path) else "",
        "side": known.side,
        "view": known.view,
        "modifiers": known.modifiers,
        "status": image.status,
        "marks": _marks(image.candidates, exam, truth, scoring.rule),
        **({"scoresOnly": True} if image.scores_only else {}),
    }
    if image.heat_maps:
        described["heatMaps"] = msgspec.to_builtins(image.heat_maps)
    if image.caution:
        described |= {"caution": image.caution, "cautionText": image.caution_in_words}
    if not truth:
        return described
    return described | {
        "density": truth.density,
        "truth": list(map(_lesion, truth.lesions)),
        "ignored": list(map(_lesion, truth.ignored)),
        "cancer": truth.cancer,
        "labelOnly": truth.label_only,
        "unboxedFinding": truth.unboxed_finding,
        "seen": image.path in scoring.seen,
        **_findings_without_boxes(truth),
    }


def _findings_without_boxes(truth: AnnotatedImage) -> Json:
    """What the image's rows would still say if a reader rejected all of its boxes."""
    boxed = [box.columns for box in (*truth.lesions, *truth.ignored)]
    rows = [{**row, "birads": ""} for row in boxed] or [dict(truth.columns)]
    findings = {
        "isRatedSuspicious": any(map(is_rated_suspicious, rows)),
        "namesFinding": any(
            parse_pathology(row.get("pathology", "")) is not None
            or row.get("other_findings", "").lower() not in (*NO_FINDING, "0", "no")
            for row in rows
        ),
    }
    return {name: True for name, holds in findings.items() if holds}


def _as_cell(path: str) -> str:
    """Bytes of a name that are not UTF-8 are spelled as tables spell them."""
    return path.encode(errors="backslashreplace").decode()


def _lesion(lesion: Lesion) -> Json:
    return {
        "box": lesion.box,
        "className": lesion.class_name,
        "birads": lesion.birads,
        "malignant": lesion.malignant,
        "link": lesion.lesion_id,
        "line": lesion.line,
        "repeats": lesion.repeats,
    }


def _marks(
    marks: Sequence[Detection], exam: ExamResult, truth: AnnotatedImage | None, rule: HitRule
) -> list[Json]:
    """Best first. `hits` is the index of a lesion, and an `ignored` mark is not false either."""
    if truth:
        matched = match(truth, marks, rule)
        claims = zip(matched.marks, matched.claims, strict=True)
        described = [_mark(m, exam, hits=i) for m, i in claims]
        described += [_mark(mark, exam, ignored=True) for mark in matched.ignored_marks]
    else:
        described = [_mark(mark, exam) for mark in marks]
    return sorted(described, key=lambda mark: -mark["score"])


def _mark(
    mark: Detection, exam: ExamResult, hits: int | None = None, ignored: bool | None = None
) -> Json:
    optional = {
        "birads": mark.birads,
        "density": mark.density,
        "malignancy": mark.malignancy,
        "link": mark.match_id,
        "outline": mark.outline and asdict(mark.outline),
        "level": exam.level(mark) if exam.class_thresholds else None,
        "hits": hits,
        "ignored": ignored,
    }
    known = {name: value for name, value in optional.items() if value is not None}
    return {"box": mark.box, "className": mark.class_name, "score": mark.score, **known}
