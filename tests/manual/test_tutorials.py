import pytest

from tests.manual.pages import TUTORIALS, name_of, run_page


@pytest.mark.parametrize("page", TUTORIALS, ids=name_of)
def test_a_tutorial_runs_as_written(page, tmp_path, examples):
    run_page(page, tmp_path, examples)
