"""The options of `predict`."""

from dataclasses import dataclass
from pathlib import Path

from mammo_retina.options.fields import (
    REQUIRED,
    Fraction,
    Prevalence,
    option,
    output_dir_option,
    overwrite_option,
    prevalence_option,
)
from mammo_retina.options.models import (
    ModelOptions,
)


@dataclass(frozen=True, kw_only=True)
class PredictOptions(ModelOptions):
    paths: tuple[Path, ...] = option(
        REQUIRED,
        "image files, folders, or tables with a path column",
        positional=True,
        metavar="PATH",
    )
    score_threshold: Fraction | None = option(
        None, "leave out marks below this score (default: the model's; 0 keeps every candidate)"
    )
    prevalence: Prevalence | None = prevalence_option()
    outline: bool = option(False, "also outline and measure each mass")
    outline_model: Path | None = option(None, "outline with this U-Net (default: bundled)")
    output_dir: Path | None = output_dir_option(None)
    overwrite: bool = overwrite_option()
    no_overlays: bool = option(False, "draw no pictures of the marks")
    report: bool = option(False, "also write the review page, report.html")
    small_report: bool = option(False, "write that page with reduced pictures only, to save disk")
    dicom: bool = option(
        False, "also write DICOM measurement reports, presentation states and segmentations"
    )
    cad_sr: bool = option(False, "also write a Mammography CAD SR for each study")

    def __post_init__(self) -> None:
        object.__setattr__(self, "report", self.report or self.small_report)

    @property
    def outlines(self) -> bool:
        return bool(self.outline or self.outline_model)
