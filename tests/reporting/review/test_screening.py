"""A screening model's scores near zero, heat maps and densities."""

from dataclasses import replace

import numpy as np
import pytest

from mammo_retina.datasets.annotations import read_annotations
from mammo_retina.domain.heat_map import HeatMap
from mammo_retina.evaluation.predictions import Predictions
from mammo_retina.options.evaluate import ScoringOptions
from mammo_retina.reporting.review.report import ReviewReport
from mammo_retina.workflows.review_page import write_review_page
from mammo_retina.workflows.scoring import assess
from tests.reporting.review.builders import HEIGHT, WIDTH, exams_of, mark, write_images, write_truth

ASSUMED = "assumes that 7 in 1,000 exams have cancer."
# The mean place of what is redder than it is blue, on the screen.
MIDDLE_OF_HEAT = """const canvas = document.querySelector(".active canvas");
const { width, height } = canvas, { left, top } = canvas.getBoundingClientRect();
const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
let [x, y, total] = [0, 0, 0];
for (let at = 0; at < width * height; at += 1) {
  const heat = data[4 * at] - data[4 * at + 2];
  [x, y, total] = [x + heat * (at % width), y + heat * Math.floor(at / width), total + heat];
}
return total ? [left + x / total + 0.5, top + y / total + 0.5] : null;"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    heat, box = np.zeros((17, 13)), (-20, -20, WIDTH, HEIGHT)
    cold = HeatMap.of(box, heat)
    heat[6, 3] = 1
    outcomes = {
        "high_R_CC": {"cancer_score": 0.0312, "heat_maps": (HeatMap.of(box, heat),)},
        "next_L_CC": {"cancer_score": 0.00214, "heat_maps": (cold,)},
        "last_L_CC": {"cancer_score": 0.00208},
    }
    outcomes["high_R_CC"]["density_score"] = 2.8
    outcomes["next_L_CC"]["candidates"] = [mark(0.9, malignancy=0.8)]
    return write_images(tmp_path_factory.mktemp("screening"), outcomes)


def test_scores_near_zero_rank_and_a_heat_map_and_a_density_explain(open_page, found, tmp_path):
    with ReviewReport(tmp_path, model="one.onnx", classes=["mass"]) as report:
        for exam in exams_of(found):
            report.add(replace(exam, prevalence=0.007))
    page = open_page(report.page)
    assert page.texts(".exam .score") == ["0.0312", "0.00214", "0.00208"]
    assert page.texts(".score.above, #breasts b") == ["0.0312"] * 2
    assert page.find("#amber").text == "Amber: from 0.007, the average risk"
    for panel in ("nav", "aside"):
        assert page.find(f"{panel} .assumption").text == f"The cancer score {ASSUMED}"
    assert page.find("#estimated-density").text == "Estimated density C (2.8)"
    assert page.value("#density") == "0"

    assert page.browser.execute_script(MIDDLE_OF_HEAT) is None
    page.click('[data-command="toggleHeat"]')
    assert page.text(".footnote") == "Mirrored · Original pixels · Heat map"
    hottest = page.in_file(page.browser.execute_script(MIDDLE_OF_HEAT))
    assert hottest == pytest.approx((50, 110), abs=1)
    page.press("j")
    assert page.text(".footnote").endswith("Heat map: all cold")
    assert page.text("#estimated-density") == ""
    assert "malignancy 0.80 (not scaled to screening)" in page.text("#boxes")
    page.press("hjh")
    assert page.text("#message") == "This exam has no heat map."


def test_a_compared_models_assumption_is_stated_too(open_page, found, tmp_path):
    rows = [f"{path},{int('high' in path.name)}" for path in found]
    truth = read_annotations(write_truth(tmp_path, "\n".join(["path,cancer", *rows])))
    exams = exams_of(found, truth=truth)
    ours = Predictions("ours", [replace(exam, prevalence=0.007) for exam in exams])
    assessment = assess(truth, [Predictions("theirs", exams), ours], ScoringOptions())
    write_review_page(tmp_path, assessment, [], ["mass"], [0.5, 0.5])
    page = open_page(tmp_path / "report.html")
    assert page.texts(".assumption") == [f"The score of ours {ASSUMED}"] * 2
    assert page.text("#breasts small").endswith("ours: 0.0312")
