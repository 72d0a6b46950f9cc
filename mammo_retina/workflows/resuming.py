"""Running a model for `evaluate` so that an interrupted run goes on where it stopped."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mammo_retina.digests import digest_of
from mammo_retina.domain.annotation import AnnotatedImage
from mammo_retina.domain.exam import group_into_exams
from mammo_retina.domain.result import ExamResult, Status
from mammo_retina.inference.journal import FinishedExam, Journal, exam_key
from mammo_retina.inference.predictor import Analysis, Predictor
from mammo_retina.options.models import ModelOptions
from mammo_retina.reporting.overlays import OVERLAYS, OverlayWriter
from mammo_retina.workflows.analysis import analyse_exams

log = logging.getLogger(__name__)


def analyse_annotated(
    predictor: Predictor,
    images: Sequence[AnnotatedImage],
    draw: OverlayWriter | None,
    options: ModelOptions,
    progress: Path | None,
) -> list[ExamResult]:
    """Each exam's result. The folder `progress` keeps them, for a run of the very same work."""
    exams = group_into_exams(images)
    keys = [exam_key(exam, predictor.digest) for exam in exams]
    drawn = draw and (draw.names(images[0].path), [image.boxes.tolist() for image in images])
    journal = _journal(progress, digest_of((keys, drawn))) if progress else None
    done = {key: kept for key in keys if journal and (kept := journal.get(key))}
    done = {key: kept for key, kept in done.items() if all(f.exists() for f in kept.files)}
    if done:
        log.info("%d exam(s) were analysed by an earlier run into this folder", len(done))

    rest = {key: exam for key, exam in zip(keys, exams, strict=True) if key not in done}
    finish = _Finish(draw)
    fresh = analyse_exams(predictor, list(rest.values()), finish, options, thumbnails=bool(draw))
    with closing(fresh):
        for finished, key in zip(fresh, rest, strict=True):
            done[key] = finished
            # The cause of a failure may be gone by the next run.
            if journal and not finished.result.with_status(Status.FAILED):
                journal.add(key, finished)
    return [done[key].result for key in keys]


def _journal(folder: Path, run: str) -> Journal:
    """Whatever another run left in the folder goes."""
    journal = Journal(folder / "journal")
    if journal.run == run:
        return journal
    shutil.rmtree(folder, ignore_errors=True)
    (folder / OVERLAYS).mkdir(parents=True)
    return Journal.start(folder / "journal", run)


@dataclass(frozen=True)
class _Finish:
    """What a worker does with an exam once it is analysed."""

    draw: OverlayWriter | None

    def __call__(self, analysis: Analysis) -> FinishedExam:
        return FinishedExam(analysis.result, tuple(self.draw(analysis)) if self.draw else ())
