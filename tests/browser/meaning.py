"""Whether the report says what is so: who wins, what a filter keeps, and what it covers."""

import json
import math
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from browser import drawn, opened
from playwright.sync_api import Page, expect
from reading import REPORT, boxes, cells, column, facts, filter_by, rank_single_runs, ticks


def means_and_filters() -> None:
    with opened(REPORT) as page:
        page.locator("#page-size").select_option("200")
        means(page)
        filters(page)


def means(page: Page) -> None:
    expect(page.locator("#winner")).to_contain_text("Lowest mean loss (best) over data_seed, n = 3")
    expect(page.locator("#winner .large")).to_have_text("1.1 ± 0.1")
    assert page.locator("#winner code").all_text_contents() == ["lr = 0.001", "wd = 0", "optim.name = adam"]
    expect(page.locator("#remarks li", has_text="noise")).to_have_count(1)

    groups = json.loads(Path("means.json").read_text())
    assert column(page, "n") == ["3"] * 36
    assert column(page, "optim.name") == [group["config"]["optim"]["name"] for group in groups]
    for text, group in zip(column(page, "loss"), groups, strict=True):
        mean, deviation = map(float, text.split(" ± "))
        assert math.isclose(mean, group["metrics"]["loss"]["mean"], rel_tol=5e-4), (text, group)
        assert math.isclose(deviation, group["metrics"]["loss"]["std"], rel_tol=5e-2), (text, group)
    assert min(cells(page)) == "1.1"

    # Filtering by a seed picks no lucky one.
    filter_by(page, "data_seed=0")
    assert column(page, "loss")[0] == "1.1 ± 0.1"
    filter_by(page, "")

    # The sizes of two configs are 3 apart, and two standard errors are 1.6.
    page.locator("#metric").select_option(label="size")
    expect(page.locator("#winner .large")).to_have_text("106 ± 1")
    expect(page.locator("#remarks")).not_to_contain_text("noise")
    page.locator("#metric").select_option(label="loss")
    filter_by(page, "rank<=3")
    assert column(page, "rank") == ["1", "2", "3"]
    rank_single_runs(page)
    assert column(page, "loss") == ["0.7", "1", "1.01"]
    expect(page.locator("#winner")).to_contain_text("from sweep-105")


def filters(page: Page) -> None:
    problem = page.locator("#filter-problem")
    for text, matches in {
        "lr=0.01, wd=0": 9,
        "lr=0.01,0.1,wd=0": 18,
        "lr>0.001 and wd=0": 27,
        "lr>0.001 && wd=0; data_seed=1": 9,
        "lr=1 wd=0 or lr=0.1": 36,
        "name == 'adam'": 36,
        "name != 'adam', \"sgd\"": 36,
        "name=ADAM state=Succeeded": 36,
        "rank<=3": 3,
    }.items():
        filter_by(page, text)
        assert (len(column(page, "run")), problem.text_content()) == (matches, ""), text
    for text, words in {
        "name=adm": "No run has name=adm. They have adam, sgd, lion.",
        "name!=adm": "No run has name=adm.",
        "state=Failed": "They have succeeded.",
        "name>1": "No run has name>1.",
        "adamw": "No run has the text adamw.",
        "not adam": "cannot read not",
        "lr in [0.1, 1]": "cannot read in",
        "0.01<lr<1": "0.01 is not one of",
        "name='adam": "do not match",
        "lr=1 or": "each side of or",
    }.items():
        filter_by(page, text)
        assert words in problem.text_content(), (text, problem.text_content())


def coverage() -> None:
    assert "hunter2" not in Path(REPORT).read_text()
    with opened(REPORT) as page:
        said = facts(page)
        assert said["covers"] == "part of the sweep file, across its launches"
        assert (said["--only"], said["--set"]) == ("lr < 0.01", "env.TOKEN")
        made = datetime.strptime(said["made"].split(" by sweep ")[0], "%Y-%m-%d %H:%M UTC").replace(tzinfo=UTC)
        assert timedelta(0) <= datetime.now(UTC) - made < timedelta(minutes=30)
        expect(page.locator("#table-note")).to_contain_text("A run's loss: best.")


def advice_and_crowded_labels() -> None:
    with opened(REPORT, viewport={"width": 360, "height": 6000}) as page:
        [advice] = page.locator("#remarks li").all_text_contents()
        assert advice.startswith("The best lr is on the edge") and "may lie below it" in advice
        expect(page.get_by_label("Rank by")).to_be_hidden()

        assert ticks(page, "by-key", "x") == ["0", "0.01", "0.1"]
        labels = boxes(page, "#by-key .frame:first-child .xtick text")
        assert all(one["right"] + 10 < other["left"] for one, other in pairwise(labels)), labels


def going_back() -> None:
    with opened(REPORT) as page:
        page.locator("#metric").select_option(label="accuracy")
        page.get_by_label("Across").select_option(label="seed")
        page.get_by_label("Theme").select_option("dark")
        rank_single_runs(page)
        filter_by(page, "seed=0")
        page.goto("about:blank")
        page.go_back()
        drawn(page)

        def chosen(label: str) -> str:
            return page.get_by_role("combobox", name=label).locator("option:checked").text_content()

        assert page.locator("#by-key .ytitle").first.text_content().startswith(chosen("Metric"))
        assert page.locator("#heat .xtitle").text_content() == chosen("Across")
        assert page.locator("html.dark").count() == (chosen("Theme") == "dark")
        assert (page.locator("#runs-title").text_content() == "Runs") == (chosen("Rank by") == "single runs")
        assert bool(page.locator("#filter").input_value()) == bool(page.locator("#shown").text_content())
