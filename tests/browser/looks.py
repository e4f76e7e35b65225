"""Whether the report can be read: in its plots, on a phone, on paper and in saved files."""

import math
import subprocess
from pathlib import Path

from browser import drawn, opened
from playwright.sync_api import Page, expect
from reading import REPORT, boxes, column, filter_by, ticks

PHONE = {"viewport": {"width": 360, "height": 8000}, "is_mobile": True, "has_touch": True}


def nan_and_zoom() -> None:
    with opened(REPORT) as page:
        page.get_by_label("Combine").select_option("mean")
        drawn(page)
        # The last rate and the first seed each have a run at NaN, so their means are NaN.
        for plot, values, in_band in (1, 4, 3), (2, 2, 0):
            frame = f"#by-key .frame:nth-child({plot})"
            [band] = boxes(page, f"{frame} .shapelayer path")
            dashes = boxes(page, f"{frame} .point:not([d$=Z])")
            assert len(dashes) == values and band["top"] < dashes[in_band]["top"] < band["bottom"], (band, dashes)

        page.get_by_label("Scale").first.select_option("log")
        whole = ticks(page, "curves", "y")
        [box] = boxes(page, "#curves .nsewdrag")
        page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 0.23 * box["height"])
        page.mouse.down()
        page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 0.35 * box["height"], steps=3)
        page.mouse.up()
        expect(page.locator("#curves .ytick text")).not_to_have_text(whole)
        expect(page.locator("#curves .ytick text").nth(2)).to_be_visible()
        page.locator("#curves .nsewdrag").dblclick(force=True)
        expect(page.locator("#curves .ytick text")).to_have_text(whole)


def saving() -> None:
    with opened(REPORT, color_scheme="dark", **PHONE) as page:
        drawn(page)
        names = []
        for button in [*page.get_by_label("Save as SVG").all(), page.get_by_label("Save as PNG").first]:
            assert button.evaluate("node => node.checkVisibility({ opacityProperty: true })")
            with page.expect_download() as download:
                button.tap()
            names.append(download.value.suggested_filename)
            saved = Path(download.value.path()).read_bytes()
            if names[-1].endswith(".svg"):
                # These are the colours of the dark theme's cards and text.
                assert b"rgb(255, 255, 255)" in saved
                assert b"rgb(25, 29, 36)" not in saved and b"rgb(231, 234, 240)" not in saved
        assert saved.startswith(b"\x89PNG")
        assert names[:2] == ["sweep-loss-by-optim.lr.svg", "sweep-loss-by-seed.svg"] and len(set(names)) == 7, names
        assert page.locator("html.dark").count() == 1


def random_search() -> None:
    with opened(REPORT, **PHONE) as page:
        on_a_phone(page)
        to_scale(page)
        on_paper(page)


def on_a_phone(page: Page) -> None:
    def is_in_view(position: int) -> bool:
        [box] = boxes(page, f"tbody tr:first-child td:nth-child({position})")
        return box["left"] >= 0 and box["right"] <= 360

    assert page.locator("th").all_text_contents()[1:4] == ["run", "loss", "setting_0"]
    assert all(len(text.lstrip("0.")) <= 4 for text in column(page, "setting_0"))
    assert all(map(is_in_view, [2, 3, 4]))
    page.locator(".scroller").evaluate("node => (node.scrollLeft = node.scrollWidth)")
    name, metric = boxes(page, "tbody tr:first-child .pinned")
    assert is_in_view(2) and is_in_view(3) and name["right"] <= metric["left"] + 1

    # A value is found as it is shown.
    shown = column(page, "setting_0")[0]
    filter_by(page, f"setting_0={shown}")
    assert column(page, "setting_0") == [shown]


def to_scale(page: Page) -> None:
    filter_by(page, "rank<=8")
    drawn(page)
    for key in range(8):
        values = sorted(map(float, column(page, f"setting_{key}")))
        frame = f"#by-key .frame:nth-child({key + 1})"
        if "log" in page.locator(f"{frame} .xtitle").text_content():
            values = [math.log(value) for value in values]
        places = sorted(box["left"] for box in boxes(page, f"{frame} .trace:first-child .point"))
        for value, place in zip(values, places, strict=True):
            share = (value - values[0]) / (values[-1] - values[0])
            assert abs(share - (place - places[0]) / (places[-1] - places[0])) < 0.01, (values, places)


def on_paper(page: Page) -> None:
    filter_by(page, "rank<=25")
    page.locator("#page-size").select_option("50")
    ids = column(page, "id")
    page.locator("#page-size").select_option("10")
    page.pdf(path="report.pdf", format="A4")
    text = subprocess.run(["pdftotext", "-raw", "report.pdf", "-"], capture_output=True, text=True, check=True).stdout
    # The id is the last column.
    assert all(words in text for words in [*ids, "Filter: rank<=25.", "Packing"]), text
    assert len(column(page, "id")) == 10

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    [body] = boxes(page, "body")
    assert body["width"] <= 190 / 25.4 * 96
    assert all(box["right"] <= body["right"] for box in boxes(page, "table, .plot"))
