import pytest

from tests.manual.pages import GUIDES, name_of, run_page


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_a_guide_runs_as_written(page, tmp_path, examples):
    run_page(page, tmp_path, examples)
