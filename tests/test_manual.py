import inspect
import re

import pytest
from run_pages import DOCS, PAGES, run

import ordinalis as od

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
@pytest.mark.filterwarnings("error:Checks FAILED")
def test_the_code_runs_and_draws_the_pictures_shown(page, tmp_path):
    for picture in run(page, tmp_path):
        assert picture.exists()


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("name", od.__all__)
def test_every_public_name_is_documented(name):
    value = getattr(od, name)
    assert value.__doc__
    assert not value.__doc__.startswith(f"{name}(")  # what a dataclass writes for itself
    assert re.search(rf"\b{name}\b", (DOCS / "python.md").read_text(encoding="utf-8"))
    members = vars(value).items() if inspect.isclass(value) else []
    methods = [key for key, member in members if hasattr(member, "__get__") and key[0] != "_"]
    # A method that answers for an interface is documented there.
    documented = [key for base in getattr(value, "__mro__", ()) for key in documented_in(base)]
    assert [key for key in methods if key not in documented] == []


def documented_in(kind):
    return [key for key, member in vars(kind).items() if member.__doc__]
