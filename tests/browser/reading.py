"""Reads and works the parts of an open report."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from browser import drawn
from playwright.sync_api import Page

REPORT = "report.html"


def column(page: Page, name: str) -> list[str]:
    at = page.locator("thead th").all_text_contents().index(name)
    return page.locator(f"tbody td:nth-child({at + 1})").all_text_contents()


def sort_by(page: Page, name: str) -> None:
    page.locator("thead").get_by_role("button", name=re.compile(f"^{re.escape(name)}( [↑↓])?$")).press("Enter")


def filter_by(page: Page, text: str) -> None:
    page.locator("#filter").fill(text)
    page.locator("#filter").blur()


def ticks(page: Page, figure: str, side: str, plot: int = 0) -> list[str]:
    drawn(page)
    return page.locator(f"#{figure} .plot").nth(plot).locator(f".{side}tick text").all_text_contents()


def marks(page: Page) -> int:
    """How many the first plot of the metric against a key has, the star included and the dashes not."""
    drawn(page)
    return page.locator("#by-key .plot").first.locator(".scatterlayer .point[d$=Z]").count()


def cells(page: Page) -> list[str]:
    drawn(page)
    return sorted(page.locator("#heat .textpoint text").all_text_contents())


def rank_single_runs(page: Page) -> None:
    page.get_by_label("Rank by").select_option("single runs")


def facts(page: Page) -> dict[str, str]:
    labels, texts = (page.locator(f"#facts {tag}").all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(labels, texts, strict=True))


def boxes(page: Page, selector: str) -> list[dict[str, float]]:
    return page.locator(selector).evaluate_all("nodes => nodes.map(node => node.getBoundingClientRect().toJSON())")


def edit_data(edit: Callable[[dict], None]) -> None:
    """Changes what the report was made from."""
    page = Path(REPORT).read_text()
    before, data, after = re.fullmatch(r'(.*?id="data">)(.*?)(</script>.*)', page, re.DOTALL).groups()
    report = json.loads(data)
    edit(report)
    Path(REPORT).write_text(before + json.dumps(report, separators=(",", ":")) + after)
