"""A smoke test in Firefox: the one that `SWEEP_TEST_FIREFOX` names, or `firefox-esr` on PATH.

Playwright needs commands that Debian's Firefox lacks, so Mozilla's own driver is used.
"""

import os
import shutil
import socket
from pathlib import Path

from marionette_driver import By, Keys, Wait
from marionette_driver.marionette import Marionette

# Firefox neither reports nor updates, and it can look up no host.
PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.server": "",
    "toolkit.telemetry.unified": False,
}
# This only ends a test that has already failed.
PATIENCE_S = 180


def start() -> Marionette:
    path = shutil.which(os.environ.get("SWEEP_TEST_FIREFOX", "firefox-esr"))
    assert path, "install firefox-esr, or name it in SWEEP_TEST_FIREFOX"
    # The usual port may belong to another Firefox.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    os.environ.update(MOZ_CRASHREPORTER_DISABLE="1", MOZ_HEADLESS_WIDTH="1200", MOZ_HEADLESS_HEIGHT="5000")
    return Marionette(
        app="fxdesktop", bin=path, port=port, headless=True, prefs=PREFERENCES, startup_timeout=PATIENCE_S
    )


def smoke() -> None:
    firefox = start()

    def texts(selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return firefox.execute_script(script, [selector])

    def wait_for_plots() -> None:
        Wait(firefox, timeout=PATIENCE_S).until(lambda _: not texts("[aria-busy=true]"))

    try:
        firefox.start_session()
        firefox.set_window_rect(width=1200, height=5000)
        firefox.navigate(Path("report.html").resolve().as_uri())
        assert texts("#winner .note") == ["Lowest mean loss over seed, n = 1"]
        assert texts("td.pinned") == ["0.02", "0.2 ± 0.14", "0.8 ± 0.14", "NaN"]
        wait_for_plots()
        assert len(texts(".plot .main-svg:first-child")) == 6
        assert texts("#by-key .frame:first-child .xtick text") == ["0.001", "0.01", "0.1", "1.0"]

        firefox.find_element(By.ID, "filter").send_keys("rank<=2, lr<0.1", Keys.TAB)
        assert texts("td.pinned") == ["0.2 ± 0.14"]
        wait_for_plots()
        assert texts("#by-key .frame:first-child .xtick text") == ["0.01"]
    finally:
        firefox.cleanup()
