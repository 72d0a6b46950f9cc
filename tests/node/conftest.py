import subprocess
from contextlib import closing

import pytest

from tests.node.network import LOOPBACK, Archive
from tests.node.steps import analyst_of, opened
from tests.reporting.dicom.checkers import program


@pytest.fixture
def archive():
    with closing(Archive()) as listening:
        yield listening


@pytest.fixture
def spool(tmp_path):
    with opened(tmp_path / "spool") as empty:
        yield empty


@pytest.fixture(scope="module")
def analyst(tmp_path_factory):
    """With a model that marks nothing, and so clears whatever it can."""
    return analyst_of(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """Two self-signed certificates for loopback, each with its key."""
    folder = tmp_path_factory.mktemp("tls")
    for name in ("ours", "strangers"):
        request = f"""req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2
            -subj /CN={name} -addext subjectAltName=IP:{LOOPBACK}
            -keyout {name}.key -out {name}.pem"""
        command = [program("openssl"), *request.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder
