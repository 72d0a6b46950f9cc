"""The models that ship with the package. `docs/model-card.md` describes them."""

from pathlib import Path

DETECTOR_SNAPSHOT = Path(__file__).with_name("detector.keras")
DETECTOR_ONNX = Path(__file__).with_name("detector.onnx")
OUTLINER_SNAPSHOT = Path(__file__).with_name("outliner.keras")
OUTLINER_ONNX = Path(__file__).with_name("outliner.onnx")
# Whom the models of releases 0.1 and 0.2 have seen, more fully than their own files say.
FILM_SEEN = Path(__file__).with_name("cbis_ddsm_seen.json")
DIGITAL_SEEN = Path(__file__).with_name("dmid_and_cdd_cesm_seen.json")
