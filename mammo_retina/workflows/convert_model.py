"""Exporting a snapshot as a file for inference or for sharing."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.datasets.walking import files_under
from mammo_retina.errors import InputError
from mammo_retina.imaging.mammogram import Pixels
from mammo_retina.imaging.preparation import prepare
from mammo_retina.imaging.reading import NotAnImageError, read_mammogram
from mammo_retina.inference.pipeline import INT8_IMAGES, middle_window
from mammo_retina.model_files.bundled import DETECTOR_SNAPSHOT
from mammo_retina.model_files.encoder_weights import EncoderWeights
from mammo_retina.model_files.manifest import Manifest, Settings, describe, holds, read_manifest
from mammo_retina.model_files.overrides import check_architecture, with_merging, with_threshold
from mammo_retina.model_files.seen import read_seen, without_seen
from mammo_retina.model_files.settings import DetectorSettings
from mammo_retina.model_files.stored import BREAST, open_snapshot
from mammo_retina.model_files.unet_settings import UNetSettings
from mammo_retina.options.convert_model import ConvertOptions
from mammo_retina.options.fields import flag
from mammo_retina.workflows.models import model_file
from mammo_retina.workflows.training_run import start_tensorflow

log = logging.getLogger(__name__)

SHARED_BY_AVERAGED = ("classes", "attributes", "backbone", "channels", "anchors")


def convert_model(options: ConvertOptions) -> Path:
    """Write the file, and return its path. It records whom each of its sources has seen."""
    source, target = model_file(options.model_in, DETECTOR_SNAPSHOT), options.model_out
    if target.suffix not in (".onnx", ".keras"):
        raise InputError(f"{target} must end in .onnx or .keras")
    if options.int8 and target.suffix != ".onnx":
        raise InputError(f"--int8 writes ONNX, so {target} must end in .onnx")
    others = [model_file(other, DETECTOR_SNAPSHOT) for other in options.average_with]
    if target.resolve() in {path.resolve() for path in (source, *others)}:
        raise InputError(f"{target} is the snapshot itself; choose another name")
    if target.exists() and not options.overwrite:
        raise InputError(f"{target} exists; choose another name, or replace it with --overwrite")
    for path in (source, *others):
        open_snapshot(path)  # Refuses an export before TensorFlow starts.
    if holds(source, UNetSettings):
        _convert_unet(source, target, options)
    else:
        _convert_detector(source, others, target, options)
    return target


def _with_seen(manifest: Manifest[Settings], sources: Sequence[Path]) -> Manifest[Settings]:
    seen = reduce(or_, map(read_seen, sources))
    return replace(manifest, provenance=seen.stored_in(manifest.provenance))


def _convert_detector(
    source: Path, others: Sequence[Path], target: Path, options: ConvertOptions
) -> None:
    manifest = read_manifest(source, DetectorSettings)
    if others:
        manifest = _averaged_manifest(manifest, source, others)
    settings = _settings(manifest.settings, options)
    manifest = _with_seen(replace(manifest, settings=settings), [source, *others])
    examples = list(_int8_examples(options.int8, settings)) if options.int8 else None
    if options.int8 and not examples:
        raise InputError(
            f"there is no image to calibrate on in {', '.join(map(str, options.int8))}"
        )
    encoder = EncoderWeights.from_snapshot(source) if settings.second_stage else None
    whole = EncoderWeights(open_snapshot(source).network(BREAST)) if settings.whole_breast else None
    start_tensorflow(None)

    from mammo_retina.networks.export import export_detector
    from mammo_retina.networks.snapshot import averaged_network, save_snapshot

    network = averaged_network([source, *others])
    if target.suffix == ".keras":
        save_snapshot(target, network, manifest, encoder=encoder, whole_breast=whole, float16=True)
    else:
        export_detector(target, network, manifest, encoder, examples, whole)


def _averaged_manifest(
    manifest: Manifest[DetectorSettings], source: Path, others: Sequence[Path]
) -> Manifest[DetectorSettings]:
    provenances = [without_seen(manifest.provenance)]
    for path in others:
        other = read_manifest(path, DetectorSettings)
        for name in SHARED_BY_AVERAGED:
            if getattr(other.settings, name) != getattr(manifest.settings, name):
                raise InputError(f"{path} cannot be averaged with {source}: they differ in {name}")
        provenances.append(without_seen(other.provenance))
    return describe(manifest.settings.uncalibrated(), {"average_of": provenances})


def _convert_unet(source: Path, target: Path, options: ConvertOptions) -> None:
    plain = ConvertOptions(model_in=options.model_in, model_out=target, overwrite=options.overwrite)
    if given := [name for name, value in vars(options).items() if value != getattr(plain, name)]:
        raise InputError(f"{flag(given[0])} is for detectors, and {source} is a U-Net")
    manifest = _with_seen(read_manifest(source, UNetSettings), [source])
    start_tensorflow(None)

    from mammo_retina.networks.export import export_unet
    from mammo_retina.networks.snapshot import load_network, save_snapshot

    network = load_network(source)
    if target.suffix == ".keras":
        save_snapshot(target, network, manifest, float16=True)
    else:
        export_unet(target, network, manifest)


def _settings(settings: DetectorSettings, options: ConvertOptions) -> DetectorSettings:
    check_architecture(settings, options)
    if options.no_nms and options.nms_threshold is not None:
        raise InputError("--no-nms contradicts --nms-threshold")
    settings = with_merging(settings, options)
    merging = replace(settings.merging, nms_threshold=None) if options.no_nms else settings.merging
    if options.no_class_specific_filter:
        log.info("--no-class-specific-filter is not needed: classes always suppress each other")
    return with_threshold(replace(settings, merging=merging), options.score_threshold)


def _int8_examples(sources: Sequence[Path], settings: DetectorSettings) -> Iterator[Pixels]:
    """The middle window of each image in a fixed random sample."""
    files = files_under([source for source in sources if source.is_dir()])
    for table in (source for source in sources if not source.is_dir()):
        files += (image.path for image in read_annotations(table))
    taken = 0
    for index in np.random.default_rng(0).permutation(len(files)):
        try:
            prepared = prepare(read_mammogram(files[index]), settings.preparation)
        except NotAnImageError:
            continue
        yield middle_window(prepared, settings)
        if (taken := taken + 1) == INT8_IMAGES:
            return
