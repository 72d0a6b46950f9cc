"""Images that are analysed although the model has seen none like them."""

import pandas as pd
import pytest

from mammo_retina.cli.main import main
from mammo_retina.datasets.run_tables import read_listed_images
from tests.imaging.dicom_builder import write_dicom
from tests.reporting.review.builders import breast

RAW = {"PresentationIntentType": "FOR PROCESSING"}


@pytest.fixture
def cautions(tmp_path):
    def predicted(**views):
        for name, tags in views.items():
            write_dicom(tmp_path / "in" / name, breast(), StudyInstanceUID="1.2", **tags)
        (model := tmp_path / "model.py").write_text("def score_image(image): return []")
        out = tmp_path / "out"
        flags = ["--model", str(model), "--output-dir", str(out), "--no-overlays"]
        assert main(["predict", str(tmp_path / "in"), *flags]) == 0
        read_back = [image.caution for image in read_listed_images(out / "images.csv").values()]
        table = pd.read_csv(out / "images.csv", keep_default_na=False)
        assert list(table.caution) == read_back
        return dict(zip(table.path.str.removeprefix("../in/"), table.caution, strict=True))

    return predicted


def test_a_raw_image_gets_a_caution_unless_its_twin_takes_its_place(cautions):
    found = cautions(raw=RAW, shown={}, alone={**RAW, "ViewPosition": "MLO"})
    assert found == {"raw": "", "shown": "", "alone": "raw"}


@pytest.mark.parametrize(
    "stated",
    [
        {"BreastImplantPresent": "YES"},
        {"ViewPosition": "CCID"},
        {"BreastImplantPresent": None, "ProtocolName": "L CC with implant"},
    ],
)
def test_an_implant_is_in_every_view_of_its_breast(cautions, stated):
    other = {"ImageLaterality": "R", "BreastImplantPresent": None, "ProtocolName": "No implant"}
    found = cautions(cc=stated, mlo={**RAW, "ViewPosition": "MLO"}, other=other)
    assert found == {"cc": "implant", "mlo": "raw, implant", "other": ""}
