import pytest

from mammo_retina.datasets.annotations import read_annotations
from tests.datasets.importers.importing import run_import, tissue, write_image
from tests.imaging.dicom_builder import write_dicom

TABLE = """\
study_id,series_id,image_id,laterality,view_position,height,width,breast_birads,breast_density,\
finding_categories,finding_birads,xmin,ymin,xmax,ymax,split
s1,x,a,L,CC,160,100,BI-RADS 4,DENSITY C,"['Suspicious Calcification', 'Mass']",BI-RADS 4,\
-2.5,20.125,40,60,training
s1,x,a,L,CC,160,100,BI-RADS 4,DENSITY C,['Focal Asymmetry'],BI-RADS 3,50,50,70,70,training
s1,x,b,R,CC,160,100,BI-RADS 1,DENSITY C,['No Finding'],,,,,,training
s1,x,d,L,MLO,160,100,BI-RADS 4,DENSITY C,['No Finding'],,,,,,test
s2,x,c,R,MLO,160,100,BI-RADS 5,DENSITY A,['Mass'],BI-RADS 5,20,40,60,80,test
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "vindr").mkdir()
    (tmp_path / "vindr/finding_annotations.csv").write_text(TABLE)
    return tmp_path / "vindr"


def test_the_download_gives_clipped_masses_negatives_and_the_official_split(root):
    for name in ("s1/a", "s1/b", "s2/c"):
        write_dicom(root / f"images/{name}.dicom", tissue())
    outcome = run_import("vindr", root)

    assert outcome.boxes("train") == {"a": [[0, 20.125, 40, 60]], "b": []}
    assert outcome.boxes("test") == {"c": [[20, 40, 60, 80]]}
    mass, normal = outcome.images("train")
    assert (mass.lesions[0].birads, normal.density, normal.patient_id) == (4, 3, "s1")
    assert (normal.is_normal, mass.ignored_boxes.tolist()) == (True, [[50, 50, 70, 70]])
    assert "repaired: a: clipped" in outcome.log

    everything = run_import("vindr", root, "--findings", "all", "--overwrite").images("train")[0]
    assert [x.class_name for x in everything.lesions] == ["calcification", "mass", "asymmetry"]


@pytest.mark.parametrize("kept", [0, 200, -500], ids=["empty", "no header", "no pixels"])
def test_a_damaged_file_stays_in_the_table_with_its_mass(root, kept):
    write_dicom(root / "images/s1/d.dicom", tissue())
    file = write_dicom(root / "images/s2/c.dicom", tissue())
    file.write_bytes(file.read_bytes()[:kept])
    outcome = run_import("vindr", root)
    assert (outcome.status, "failed: c" in outcome.log) == (1, True)
    _, damaged = read_annotations(outcome.folder / "test.csv", allow_unreadable=True)
    assert (damaged.damaged, damaged.boxes.tolist()) == (True, [[20, 40, 60, 80]])


def test_no_finding_in_a_suspicious_breast_is_no_normal(root, capsys):
    write_dicom(root / "images/s1/d.dicom", tissue())
    [image] = run_import("vindr", root).images("test")
    assert (image.is_normal, image.is_fully_boxed) == (False, False)
    assert "normal images 0" in " ".join(capsys.readouterr().out.split())


def test_boxes_follow_a_smaller_mirror(root):
    write_image(root / "png/s2_c.png", tissue(50, 80))
    outcome = run_import("vindr", root)
    assert outcome.boxes("test") == {"s2_c": [[10, 20, 30, 40]]}
    assert "repaired: c" in outcome.log


@pytest.mark.parametrize(
    ("size", "box"), [((50, 40), [10, 10, 30, 20]), ((160, 100), [32, 25, 96, 50])]
)
def test_a_mirror_of_another_shape_is_refused_unless_it_is_said_to_be_stretched(root, size, box):
    write_image(root / "png/s2_c.png", tissue(*size))
    refused = run_import("vindr", root)
    assert (refused.status, "another aspect ratio" in refused.log) == (2, True)
    assert run_import("vindr", root, "--stretched").boxes("test") == {"s2_c": [box]}
