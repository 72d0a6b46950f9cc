"""The files that a run of `train` takes its first weights from."""

from pathlib import Path

from mammo_retina.errors import InputError
from mammo_retina.model_files.bundled import DETECTOR_SNAPSHOT
from mammo_retina.model_files.encoder_weights import ENCODER, EncoderWeights
from mammo_retina.model_files.manifest import has_member, is_backbone_file
from mammo_retina.model_files.second_stage import Cropping
from mammo_retina.model_files.seen import SeenRecord
from mammo_retina.options.training import TrainOptions
from mammo_retina.workflows.models import model_file
from mammo_retina.workflows.training_run import seen_by_weights


def weights_file(options: TrainOptions) -> Path | None:
    return options.weights and model_file(options.weights, DETECTOR_SNAPSHOT)


def encoder_file(options: TrainOptions) -> Path | None:
    return options.encoder and model_file(options.encoder, DETECTOR_SNAPSHOT)


def seen_at_start(options: TrainOptions) -> SeenRecord:
    """Whom the first weights and the encoder have seen."""
    return seen_by_weights(weights_file(options)) | seen_by_weights(encoder_file(options))


def first_encoder(options: TrainOptions) -> EncoderWeights:
    """That of `--encoder` or of the first weights, or else DINOv2 as it was before any tuning."""
    if file := encoder_file(options):
        if is_backbone_file(file):
            return EncoderWeights.from_dinov2(file, Cropping().side)
        if not has_member(file, ENCODER):
            raise InputError(f"{file} has no second stage, so --encoder cannot take its encoder")
        return EncoderWeights.from_snapshot(file)
    source = options.snapshot or weights_file(options)
    if source and not is_backbone_file(source) and has_member(source, ENCODER):
        return EncoderWeights.from_snapshot(source)
    return EncoderWeights.from_snapshot(DETECTOR_SNAPSHOT).plain()
