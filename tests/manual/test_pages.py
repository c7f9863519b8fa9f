"""The check on the manual must itself be able to fail."""

import pytest

from tests.manual.pages import run_page


def run(text, folder, examples):
    page = folder / "page.md"
    page.write_text(text)
    run_page(page, folder, examples)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\nx = 1\n```\n\n```python\nassert x == 2, 'second'\n```", "second"),
        ("1. Step\n\n   ```python\n   assert False, 'indented'\n   ```", "indented"),
        ("```bash\nozonekit inspect absent.nc\n```", "status 2"),
        ("```bash\n./run python -m benchmarks absent\n```", "absent"),
        ("```bash\n./run pytest --absent\n```", "does not run"),
        ("```\nozonekit --help\n```", "mark it"),
        ("![A map](images/map.png)", "no code saves map.png"),
    ],
)
def test_a_wrong_page_fails(text, error, tmp_path, examples):
    with pytest.raises(AssertionError, match=error):
        run(text, tmp_path, examples)


def test_a_page_gets_only_the_example_files_that_it_names(tmp_path, examples):
    run("```bash\ncp inventory.csv copy.csv\n```", tmp_path, examples)
    assert {file.name for file in tmp_path.iterdir()} == {"page.md", "inventory.csv", "copy.csv"}
