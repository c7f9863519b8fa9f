import pytest

from tests.manual.example_files import ExampleFiles


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    return ExampleFiles(tmp_path_factory.mktemp("examples"))
