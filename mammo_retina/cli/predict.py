"""`predict`: find masses and score each breast."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mammo_retina.cli.arguments import add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.predict import PredictOptions


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, PredictOptions, output_dir=Path("outputs/predict"))


def run(args: Namespace) -> int:
    from mammo_retina.datasets.results import BREASTS, DETECTIONS, EXAMS
    from mammo_retina.domain.detection import thresholds_in_words
    from mammo_retina.domain.result import assumption_in_words
    from mammo_retina.reporting.review import PAGE
    from mammo_retina.workflows.exam_files import DICOM
    from mammo_retina.workflows.predict import predict

    summary, folder = predict(checked(PredictOptions, vars(args))), args.output_dir
    if summary.searched_images:
        scores = thresholds_in_words(summary.model.threshold, summary.model.class_thresholds)
        print(
            f"{summary.marks} mark(s) from a score of {scores} "
            f"in {summary.searched_images} image(s): {folder / DETECTIONS}"
        )
    else:
        print(f"{summary.model.name} gives scores, and does not mark lesions")
    print(f"Scores for {summary.exams} exam(s): {folder / BREASTS} and {folder / EXAMS}")
    if prevalence := summary.model.prevalence:
        print(f"cancer_score {assumption_in_words(prevalence)}; --prevalence changes that")
    if summary.dicom_files:
        print(f"{summary.dicom_files} DICOM file(s): {folder / DICOM}")
    if args.report or args.small_report:
        print(f"Review them in {folder / PAGE}")
    return 1 if summary.errors else 0
