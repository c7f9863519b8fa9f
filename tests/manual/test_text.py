import re

import ozonekit as ok
from ozonekit.cli.app import app
from tests.manual.pages import BLOCK, GUIDES, PAGES, ROOT, TUTORIALS, name_of, pictures


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def test_the_reference_lists_every_call_and_no_other():
    listed = set(re.findall(r"`ok\.([\w.]+)`", prose(ROOT / "docs/reference/api.md")))
    assert listed == {*ok.__all__, *(f"plot.{name}" for name in ok.plot.__all__)}


def test_the_reference_lists_every_command_and_no_other():
    listed = set(re.findall(r"`ozonekit ([\w ]+)`", prose(ROOT / "docs/reference/commands.md")))
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert listed == commands | {"demo emulate", "demo fuse"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_in_the_plain_files():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = (page.parent / name).resolve() if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name_of(page)}: {name}#{anchor}")
    assert not broken, "\n".join(broken)


def test_the_index_lists_every_page():
    index = ROOT / "docs/index.md"
    listed = {(index.parent / name).resolve() for name in re.findall(r"\]\((.+?)\)", prose(index))}
    assert [name_of(page) for page in PAGES if page not in {index, *listed}] == []


def test_every_picture_is_shown_and_small():
    kept = set(ROOT.glob("docs/**/*.png"))
    assert kept == {picture for page in PAGES for picture in pictures(page)}
    assert [picture.name for picture in kept if picture.stat().st_size > 200_000] == []


def test_the_tutorials_and_guides_can_be_read_in_half_an_hour():
    words = {name_of(page): len(page.read_text("utf-8").split()) for page in TUTORIALS + GUIDES}
    assert sum(words.values()) < 6700, words
