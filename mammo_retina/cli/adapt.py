"""`adapt`: fit a model to a site from breast labels, without boxes."""

from argparse import ArgumentParser, Namespace

from mammo_retina.cli.arguments import add_options
from mammo_retina.options.adapt import AdaptOptions
from mammo_retina.options.checking import checked


def add_arguments(parser: ArgumentParser) -> None:
    add_options(parser, AdaptOptions)


def run(args: Namespace) -> int:
    from mammo_retina.domain.result import assumption_in_words
    from mammo_retina.reporting.wording import decimal, interval_text
    from mammo_retina.workflows.adapt import adapt, left_out_text

    result = adapt(checked(AdaptOptions, vars(args)))
    fit, metrics = result.fit, result.metrics
    print(
        f"{metrics['breasts']} breasts of {metrics['patients']} patients, {metrics['with_cancer']} "
        f"with cancer{left_out_text(metrics['left_out'])}\n"
        f"Breast AUC with 95 % intervals, by {metrics['method']}"
    )
    for name, one in (
        ("before", fit.before),
        ("after", fit.after),
        ("gain", fit.after - fit.before),
    ):
        print(f"  {name:8}{decimal(one.value):>6}  ({interval_text(one)})")
    outcome = (
        "has the adapted cancer score"
        if fit.wins
        else "keeps the original ranking, since the gain's interval reaches 0, and is recalibrated"
    )
    print(f"{result.model} {outcome}")
    print(f"Its cancer score {assumption_in_words(metrics['prevalence'])}")
    return 1 if result.errors else 0
