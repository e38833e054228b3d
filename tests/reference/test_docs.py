"""Every relative link in the manual leads to a file of the project, and to a heading that the file has."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them: lower case, no punctuation, hyphens for spaces, and repeats numbered from 1."""
    headings = re.findall(r"^#+ +(.*?) *$", prose(page), flags=re.M)
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{slug}-{slugs[:i].count(slug)}" if slug in slugs[:i] else slug for i, slug in enumerate(slugs)}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if not url.scheme and (not target.exists() or url.fragment and url.fragment not in anchors(target)):
            yield link


def test_links_resolve():
    assert len(PAGES) > 10
    assert [f"{page.name}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_broken_links_are_found(tmp_path):
    (tmp_path / "a.md").write_text("# The `sparse` preset\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    good = ["a.md", "a.md#the-sparse-preset", "a.md#twice-1", "#here", "https://example.org/b.md#x"]
    bad = ["b.md", "a.md#comment", "a.md#twice-2", "#twice"]
    links = " ".join(f"[`text`]({link})" for link in good + bad)
    (tmp_path / "page.md").write_text(f"# Here\n{links} `f[i](x)`\n")
    assert list(broken_links(tmp_path / "page.md")) == bad
