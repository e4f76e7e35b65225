"""Makes the README's picture from a report: `picture.py report.html docs/report.png`."""

import sys

from browser import TALL, drawn, opened

with opened(sys.argv[1]) as page:
    drawn(page)
    last = page.locator("#heat").bounding_box()
    page.screenshot(
        path=sys.argv[2], clip={"x": 0, "y": 0, "width": TALL["width"], "height": last["y"] + last["height"] + 14}
    )
