"""Opens a report in Chromium: the one that `SWEEP_TEST_CHROMIUM` names, or the one on PATH."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

# Without these, Chromium itself goes to the network. With no GPU and no software stand-in, there is no WebGL either.
FLAGS = [
    "--disable-3d-apis",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
# This only ends a test that has already failed.
PATIENCE_MS = 180_000
# Plots are drawn once they are in the window.
TALL = {"width": 1200, "height": 5000}

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def opened(file: str, **options: object) -> Iterator[Page]:
    """Fails at the end if the page has logged an error or a warning, or has asked for anything."""
    chromium = shutil.which(os.environ.get("SWEEP_TEST_CHROMIUM", "chromium"))
    assert chromium, "install chromium, or name it in SWEEP_TEST_CHROMIUM"
    address = Path(file).resolve().as_uri()
    faults: list[str] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_context(**{"viewport": TALL, "offline": True, **options}).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error.stack)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on(
            "request",
            lambda request: (
                request.url == address or request.url.startswith(("data:", "blob:")) or faults.append(request.url)
            ),
        )
        page.goto(address)
        try:
            assert not faults
            yield page
        finally:
            assert not faults, faults


def drawn(page: Page) -> None:
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
