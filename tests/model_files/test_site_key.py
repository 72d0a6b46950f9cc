from concurrent.futures import ThreadPoolExecutor

import pytest

from mammo_retina.errors import InputError
from mammo_retina.model_files.site_key import held_keys, own_key


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MAMMO_RETINA_KEYS", str(tmp_path / "keys"))
    return tmp_path / "keys"


def test_jobs_that_start_together_get_one_private_key(folder):
    assert held_keys() == []
    assert not folder.exists()
    with ThreadPoolExecutor(8) as pool:
        (key,) = set(pool.map(lambda _: own_key(), range(8)))
    assert held_keys() == [key]
    assert [file.stat().st_mode & 0o077 for file in (folder, *folder.iterdir())] == [0, 0]


def test_a_damaged_key_is_named_and_never_replaced(folder):
    folder.mkdir()
    (folder / "site.key").write_text("abcd")
    with pytest.raises(InputError, match=r"site\.key is damaged"):
        own_key()
    assert (folder / "site.key").read_text() == "abcd"


def test_a_folder_that_cannot_be_made_names_the_variable(folder):
    folder.write_text("a file")
    with pytest.raises(InputError, match="set MAMMO_RETINA_KEYS"):
        own_key()
