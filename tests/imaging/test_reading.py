import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from mammo_retina.errors import InputError
from mammo_retina.imaging.pictures import save_picture
from mammo_retina.imaging.reading import (
    NotAnImageError,
    image_digest,
    read_header,
    read_mammogram,
    read_size,
)
from tests.imaging.dicom_builder import write_dicom

DEEP = np.random.default_rng(0).integers(0, 4096, (48, 32), dtype=np.uint16)
SHALLOW = (DEEP >> 4).astype(np.uint8)


def rgb(grey):
    return np.dstack([grey] * 3)


def rgba(grey):
    return np.dstack([rgb(grey), np.full_like(grey, 200)])


def png(path, pixels):
    path.write_bytes(imagecodecs.png_encode(pixels))


def pgm(path, pixels):
    top, body = (255, pixels) if pixels.itemsize == 1 else (4095, pixels.astype(">u2"))
    path.write_bytes(b"P5\n# scanned\n32 48\n%d\n" % top + body.tobytes())


LOSSLESS = {
    "png": png,
    "png rgb": lambda path, grey: png(path, rgb(grey)),
    "png rgba": lambda path, grey: png(path, rgba(grey)),
    "png with alpha": lambda path, grey: png(path, rgba(grey)[..., 2:].copy()),
    "pgm": pgm,
    "jpeg 2000": lambda path, grey: Image.fromarray(grey).save(path, "JPEG2000"),
    "tiff": tifffile.imwrite,
    "tiff lzw": lambda path, grey: tifffile.imwrite(path, grey, compression="lzw"),
    "tiff big endian": lambda path, grey: tifffile.imwrite(path, grey, byteorder=">"),
    "tiff rgba": lambda path, grey: tifffile.imwrite(path, rgba(grey)),
    "tiff planar": lambda path, grey: tifffile.imwrite(
        path, np.stack([grey] * 3), photometric="rgb", planarconfig="separate"
    ),
    "tiff white is zero": lambda path, grey: tifffile.imwrite(
        path, ~grey, photometric="miniswhite"
    ),
    "dicom": write_dicom,
}


@pytest.mark.parametrize("grey", [SHALLOW, DEEP], ids=["8 bits", "12 bits"])
@pytest.mark.parametrize("kind", LOSSLESS)
def test_lossless_files_give_their_pixels_under_any_name(tmp_path, kind, grey):
    path = tmp_path / "mamografía 乳房"
    LOSSLESS[kind](path, grey)
    assert_array_equal(read_mammogram(str(path)).pixels, grey, strict=True)
    assert read_size(path) == (32, 48)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
def test_a_palette_is_applied(tmp_path, name):
    image = Image.fromarray(255 - SHALLOW).convert("P")
    image.putpalette([255 - index for index in range(256) for _ in "rgb"])
    image.save(tmp_path / name)
    pixels = read_mammogram(tmp_path / name).pixels
    assert_array_equal(pixels >> 8 * (pixels.itemsize - 1), SHALLOW)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm"])
def test_colour_becomes_its_luminance(tmp_path, name):
    Image.new("RGB", (4, 4), (200, 0, 0)).save(tmp_path / name)
    assert (read_mammogram(tmp_path / name).pixels == 60).all()


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (DEEP.astype(np.int16) - 2000, DEEP - DEEP.min()),
        (DEEP.astype(np.int32), DEEP),
        (DEEP.astype(np.uint32) * 1000, DEEP.astype(np.float32) * 1000),
        (DEEP / 4096, DEEP.astype(np.float32) / 4096),
        (DEEP > 2000, (DEEP > 2000).astype(np.uint8)),
    ],
)
def test_other_sample_types_keep_their_depth(tmp_path, stored, expected):
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="minisblack")
    assert_array_equal(read_mammogram(tmp_path / "a.tif").pixels, expected, strict=True)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_exif_orientation_is_never_applied(tmp_path, name):
    ramp = np.tile(np.arange(0, 256, 8, dtype=np.uint8), (48, 1))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(ramp).save(tmp_path / name, exif=exif)
    assert read_size(tmp_path / name) == (32, 48)
    assert read_header(tmp_path / name).orientation == 6
    np.testing.assert_allclose(read_mammogram(tmp_path / name).pixels, ramp, atol=3)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_pixels_that_are_no_numbers_are_refused(tmp_path, value):
    tifffile.imwrite(tmp_path / "a.tif", np.where(DEEP > 4000, value, DEEP))
    with pytest.raises(InputError, match=r"a\.tif holds pixels that are NaN or infinite"):
        read_mammogram(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_several_frames_are_refused(tmp_path, name):
    first, second = Image.fromarray(SHALLOW), Image.fromarray(~SHALLOW)
    first.save(tmp_path / name, save_all=True, append_images=[second])
    with pytest.raises(InputError, match="holds 2 frames"):
        read_size(tmp_path / name)


def test_a_thumbnail_is_no_frame(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(DEEP[::4, ::4], subfiletype=1)
        file.write(DEEP)
    assert_array_equal(read_mammogram(tmp_path / "a.tif").pixels, DEEP)


@pytest.mark.parametrize("side", [9000, 50000])
def test_the_pixel_limit_is_checked_from_the_header(tmp_path, side):
    (tmp_path / "a.pgm").write_bytes(b"P5 %d %d 255\n" % (side, side))
    write_dicom(tmp_path / "a.dcm", DEEP, Rows=side, Columns=side)
    tifffile.imwrite(tmp_path / "a.tif", DEEP)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(side)
    for name in ("a.pgm", "a.dcm", "a.tif"):
        with pytest.raises(InputError, match="above the limit of 80,000,000 pixels"):
            read_mammogram(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", b"P2 is the second patient"),
        ("report.pdf", b"%PDF-1.7"),
        ("LOCKFILE", b""),
        ("._a.png", b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X"),
    ],
)
def test_other_files_are_no_images(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(NotAnImageError):
        read_mammogram(tmp_path / name)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_our_own_pictures_are_no_images(tmp_path, name):
    save_picture(tmp_path / name, SHALLOW)
    with pytest.raises(NotAnImageError, match="drawn by mammo-retina"):
        read_mammogram(tmp_path / name)


@pytest.mark.parametrize("kept", [0, 3, 20, 140, 300, -200])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.pgm", "a.dcm"])
@pytest.mark.filterwarnings("ignore")
def test_an_image_cut_short_is_an_error_and_not_passed_over(tmp_path, name, kept):
    path = tmp_path / name
    write_dicom(path, DEEP) if name == "a.dcm" else cv2.imwrite(str(path), SHALLOW)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{name} is damaged or cut short") as caught:
        read_mammogram(path)
    assert not isinstance(caught.value, NotAnImageError)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["a.webp", "a.gif"])
def test_pictures_from_the_web_are_read(tmp_path, name):
    grey = np.arange(240, dtype=np.uint8).reshape(20, 12)
    Image.fromarray(grey).save(tmp_path / name, lossless=True)
    assert_array_equal(read_mammogram(tmp_path / name).pixels, grey)


def test_an_image_in_a_format_that_is_not_read_is_not_passed_over(tmp_path):
    (tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(InputError, match="format that is not read") as raised:
        read_header(tmp_path / "a.HEIC")
    assert not isinstance(raised.value, NotAnImageError)


def test_a_missing_file_is_an_error_and_not_passed_over(tmp_path):
    with pytest.raises(InputError, match="gone cannot be read: No such file") as caught:
        read_mammogram(tmp_path / "gone")
    assert not isinstance(caught.value, NotAnImageError)


def test_threads_read_side_by_side(tmp_path):
    for kind, write in LOSSLESS.items():
        write(tmp_path / kind, DEEP)
    with ThreadPoolExecutor(8) as pool:
        images = list(pool.map(read_mammogram, [tmp_path / kind for kind in LOSSLESS] * 4))
    assert all(np.array_equal(image.pixels, DEEP) for image in images)


def test_a_png_is_read_without_pydicom(tmp_path):
    png(tmp_path / "a.png", DEEP)
    script = (
        "import sys; from mammo_retina.imaging.reading import read_mammogram;"
        "read_mammogram(sys.argv[1]); assert 'pydicom' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.png"], check=True)


def test_the_digest_is_of_the_pixels_alone(tmp_path):
    for kind, write in LOSSLESS.items():
        write(tmp_path / kind, SHALLOW)
    write_dicom(tmp_path / "wider", SHALLOW.astype(np.uint16), WindowCenter=90, WindowWidth=50)
    [digest] = {image_digest(path) for path in tmp_path.iterdir()}
    changed = SHALLOW.copy()
    changed[7, 7] ^= 1
    for other in (changed, SHALLOW.reshape(32, 48)):
        assert image_digest(write_dicom(tmp_path / "other", other)) != digest


def test_the_digest_never_changes(tmp_path):
    """Models and saved reviews hold digests."""
    png(tmp_path / "a.png", np.array([[1, 2, 3]], np.uint8))
    assert image_digest(tmp_path / "a.png") == hashlib.sha256(b"1 3 \1\0\2\0\3\0").hexdigest()[:32]


def test_a_saved_picture_keeps_its_colours(tmp_path):
    picture = np.dstack([SHALLOW, ~SHALLOW, SHALLOW // 2])
    save_picture(tmp_path / "a.png", picture)
    assert_array_equal(imagecodecs.png_decode((tmp_path / "a.png").read_bytes()), picture)
