"""A notebook in real JupyterLab, in a browser: papermill shows none of the faults that only appear there."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from shelflab.study import shelf

DRIVER = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not DRIVER and not os.environ.get("CI"), reason="needs Chromium and chromedriver")
NOTEBOOK = "01_data.ipynb"
BARS = "from shelflab.models.parallel import overlap\n\nfor n in range(5):\n    overlap(str, range(3), 'Counting')"


@pytest.fixture
def lab(tmp_path):
    """The address and token of a JupyterLab on loopback, which serves `tmp_path`."""
    token, home = secrets.token_hex(), tmp_path / ".jupyter"
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    options = ["--ip=127.0.0.1", "--port=0", "--no-browser", "--allow-root", "--expose-app-in-browser"]
    options += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly"]
    variables = os.environ | dict.fromkeys(places, str(home)) | {"JUPYTER_TOKEN": token}
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=variables)
    try:
        while not (files := [file for file in home.glob("jpserver-*.json") if file.stat().st_size]):
            assert server.poll() is None
            time.sleep(0.2)
        yield f"http://127.0.0.1:{json.loads(files[0].read_bytes())['port']}", token
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    for option in ("--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1400,6000"):
        options.add_argument(option)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
        browser.set_script_timeout(180)
        yield browser


def test_a_notebook_is_run_saved_and_reopened_with_its_answer_settings_and_no_broken_output(lab, browser, tmp_path):
    notebook = nbformat.read(shelf.HOME / NOTEBOOK, as_version=4)
    notebook.cells[1].source = f"test_episodes = 30\n{notebook.cells[1].source}"
    notebook.cells.append(nbformat.v4.new_code_cell(BARS))
    nbformat.write(notebook, tmp_path / NOTEBOOK)

    def opened():
        browser.get(f"{lab[0]}/lab/tree/{NOTEBOOK}?reset&token={lab[1]}")
        status = "return window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus"
        WebDriverWait(browser, 120).until(lambda _: browser.execute_script(status) == "idle")

    def command(name):
        browser.execute_async_script(f"jupyterapp.commands.execute('{name}').then(() => arguments[0]())")

    opened()
    command("notebook:run-all-cells")
    command("docmanager:save")
    browser.execute_async_script("jupyterapp.serviceManager.sessions.shutdownAll().then(() => arguments[0]())")
    saved = nbformat.read(tmp_path / NOTEBOOK, as_version=4)
    assert [output.data for output in saved.cells[-1].outputs] == [{}]  # five bars took one line, and left it empty

    opened()
    outputs = "return [...document.querySelectorAll('.jp-OutputArea')].map(area => area.textContent).join(' ')"
    WebDriverWait(browser, 60).until(lambda _: "groups_shared" in browser.execute_script(outputs))
    text = browser.execute_script(outputs).strip()
    assert text.startswith("Answer.") and "The test has 30 of them" in text and "test_episodes = 30" in text
    assert "Error" not in text and "widget" not in text
