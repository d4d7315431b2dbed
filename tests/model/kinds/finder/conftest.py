import tarfile

import pytest


@pytest.fixture(scope="session")
def exports(data, made_once):
    def fill(folder):
        with tarfile.open(data / "things.tar.gz") as archive:
            archive.extractall(folder, (member for member in archive if "/exports/" in member.name), filter="data")

    return made_once("exports", fill) / "things/exports"
