"""Running a model on one image, from Python."""

import os
from pathlib import Path
from typing import Any

from mammo_retina.domain.detection import Detection
from mammo_retina.imaging.mammogram import Mammogram
from mammo_retina.inference.predictor import Predictor, rebuilt
from mammo_retina.inference.spec import PredictorSpec


class Detector:
    """A trained model that judges one image at a time. Make one with `Detector.load`.

    `mammo_retina.predict` reads whole exams, and so finds more. A detector pickles, so it can be
    handed to a pool of processes, each of which loads the model's file once.
    """

    def __init__(self, predictor: Predictor, /) -> None:
        self._predictor = predictor

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._predictor.spec, self._predictor.description.digest)

    @classmethod
    def load(
        cls, model: str | os.PathLike[str] | None = None, *, force: bool = False
    ) -> "Detector":
        """Open a model.

        Args:
            model: A `.keras` snapshot, an `.onnx` export or a `.py` file. By default, bundled.
            force: Also analyse files that are unsuitable, such as a specimen's or a blank one.
        """
        file = None if model is None else Path(model).absolute()
        return cls(Predictor(PredictorSpec(model=file, force=force)))

    @property
    def threshold(self) -> float:
        """The score below which `detect` drops a mark; the lowest, if each class has its own."""
        return self._predictor.description.threshold

    def detect(
        self,
        image: Mammogram | str | os.PathLike[str],
        *,
        score_threshold: float | None = None,
        outline: bool = False,
    ) -> list[Detection]:
        """The marks in an image, best first.

        Args:
            image: An image file, or pixels that are already in memory.
            score_threshold: Drop marks below this score. 0 keeps them all. By default, the model's.
            outline: Also outline and measure each mass, with the bundled U-Net.

        Raises:
            InputError: The file cannot be read, or is unsuitable.
        """
        source = image if isinstance(image, Mammogram) else Path(image)
        return self._predictor.detect(source, score_threshold, outline=outline)


def _unpickled(spec: PredictorSpec, digest: str) -> Detector:
    return Detector(rebuilt(spec, digest))
