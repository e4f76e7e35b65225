"""What the report says of a search: its cost, its pruned runs, and which keys matter."""

from browser import drawn, opened
from playwright.sync_api import Page, expect
from reading import REPORT, boxes, cells, column, filter_by, rank_single_runs, ticks


def traces(page: Page, figure: str) -> list[dict]:
    drawn(page)
    return page.locator(f"#{figure} .plot").first.evaluate("node => node.data")


def pruned_runs() -> None:
    with opened(REPORT, color_scheme="dark") as page:
        # The first four runs were pruned at 1.3.
        expect(page.locator("#winner")).to_contain_text("from t-004")
        expect(page.locator("#winner .large")).to_have_text("2.1")
        assert page.locator("#progress button").all_text_contents() == ["✓ 16 succeeded", "■ 8 pruned"]
        cost(page)
        importance(page)
        pruned_marks(page)

        page.get_by_role("button", name="8 pruned").click()
        assert column(page, "state")[0] == "■ pruned at step 2 with 1.3"
        assert set(column(page, "rank") + column(page, "loss")) == {"–"}
        drawn(page)
        expect(page.locator("#cost > .note")).to_contain_text("No run has finished with a number")
        expect(page.locator("#importance > .note")).to_contain_text("over 24 runs, whatever the filter")


def cost(page: Page) -> None:
    dots, line, star = traces(page, "cost")
    expect(page.locator("#cost > .note")).to_contain_text("The sweep has cost 20 full runs")
    expect(page.locator("#cost > .note")).to_contain_text("Pruning 8 runs saved 4 full runs")
    assert len(dots["x"]) == 16 and min(dots["x"]) >= 1
    assert line["x"] == sorted(line["x"]) and line["x"][-1] == 20
    assert line["y"] == sorted(line["y"], reverse=True) and line["y"][-1] == min(dots["y"])
    assert "loss = 2.1" in star["text"][0]


def importance(page: Page) -> None:
    assert ticks(page, "importance", "y") == ["x", "idle"]
    strong, idle = page.locator("#importance .annotation-text").all_text_contents()
    assert int(strong.rstrip("%")) > 50 and idle == "little or no effect"


def pruned_marks(page: Page) -> None:
    lines, squares, *finished = traces(page, "curves")
    assert (squares["x"], sorted(squares["y"])) == ([2] * 8, [1.3] * 4 + [6.3] * 4)
    assert lines["x"] == [1, 2, None] * 8
    assert len(finished) == 10 and lines["line"]["color"] not in [curve["line"]["color"] for curve in finished]

    assert ticks(page, "by-key", "y")[-1] == "pruned"
    [band] = boxes(page, "#by-key .frame:first-child .shapelayer path")
    points = boxes(page, "#by-key .frame:first-child .point")
    assert sum(band["top"] < (point["top"] + point["bottom"]) / 2 < band["bottom"] for point in points) == 8
    assert cells(page).count("■") == 8


def all_pruned() -> None:
    with opened(REPORT, viewport={"width": 360, "height": 6000}) as page:
        expect(page.locator("#winner")).to_contain_text("No results yet")
        assert len(traces(page, "curves")[1]["x"]) == 8
        expect(page.locator("#importance > .note")).to_contain_text("needs 12 runs that finished or were pruned")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def pruned_seed() -> None:
    with opened(REPORT) as page:
        assert page.locator("#winner code").all_text_contents() == ["x = 1"]
        assert (column(page, "x"), column(page, "rank")) == (["1", "2", "0"], ["1", "2", "–"])
        assert column(page, "loss")[-1] == "–"
        assert len(traces(page, "cost")[0]["x"]) == 2
        dashes = traces(page, "by-key")[1]
        assert [text.split("<br>")[0] for text in dashes["text"]] == ["x = 1", "x = 2"]
        filter_by(page, "loss<2")
        assert column(page, "x") == []
        rank_single_runs(page)
        assert column(page, "run") == ["t-000", "t-002", "t-003"]
