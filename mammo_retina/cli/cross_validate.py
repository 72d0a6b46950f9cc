"""`cross-validate`: train and score every fold, and pool the results."""

from argparse import ArgumentParser, Namespace

from mammo_retina.cli import train
from mammo_retina.cli.arguments import add_dataset_type, add_options
from mammo_retina.options.checking import checked
from mammo_retina.options.cross_validate import UNUSABLE, CrossValidateOptions

SHOWN_METRICS = {
    ("cancer.breast", "auc"): "Breast AUC",
    ("froc", "mean_sensitivity"): "Mean sensitivity",
}


def add_arguments(parser: ArgumentParser) -> None:
    add_dataset_type(parser)
    add_options(parser, CrossValidateOptions, hidden=UNUSABLE)
    train.add_unneeded_flags(parser)


def run(args: Namespace) -> int:
    from mammo_retina.reporting.wording import decimal
    from mammo_retina.workflows.cross_validate import SPREAD, cross_validate
    from mammo_retina.workflows.scoring import SUMMARY

    train.explain_unneeded_flags(args)
    result = cross_validate(checked(CrossValidateOptions, vars(args)))
    if result.spread is None:
        folds = ", ".join(map(str, result.unfinished))
        print(f"These folds are not finished: {folds}")
        print("Go on with the same command, without any --fold or --overwrite")
        return 0
    print(f"{result.evaluation}\n")
    for row in result.spread.itertuples():
        if row.cohort != "seen" and (name := SHOWN_METRICS.get((row.section, row.metric))):
            print(
                f"{name} over the folds: {decimal(row.mean)}, standard deviation {decimal(row.sd)}"
            )
    print(f"\nAll tables and figures: {result.folder / SUMMARY} and {result.folder / SPREAD}")
    return 1 if result.errors else 0
