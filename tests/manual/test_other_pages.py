import pytest

from tests.manual.pages import OTHERS, name_of, run_page


@pytest.mark.parametrize("page", OTHERS, ids=name_of)
def test_a_page_runs_as_written(page, tmp_path, examples):
    run_page(page, tmp_path, examples)
