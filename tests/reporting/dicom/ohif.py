"""The OHIF viewer in headless Chromium, in front of an Orthanc.

`MAMMO_RETINA_OHIF` names the `dist` folder of the npm package `@ohif/app`.
"""

import json
import os
import shutil
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pydicom import dcmread, uid
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from tests.reporting.dicom.checkers import lacking
from tests.reporting.dicom.orthanc import LOOPBACK, running_orthanc

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
CONFIGURATION = {
    "routerBasename": "/",
    "extensions": [],
    "modes": [],
    "showStudyList": False,
    "maxNumberOfWebWorkers": 1,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": {
                "qidoRoot": "/dicom-web",
                "wadoRoot": "/dicom-web",
                "imageRendering": "wadors",
                "thumbnailRendering": "wadors",
                "enableStudyLazyLoad": True,
                "bulkDataURI": {"enabled": True},
            },
        }
    ],
}
FLAGS = (
    "--headless",
    "--window-size=1400,900",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
    # OHIF's page asks for fonts on the internet.
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
    "--no-proxy-server",
)
BEFORE_EACH_PAGE = """
localStorage.setItem('shownTours', '["basicViewerTour"]');
window.thrown = [];
addEventListener('error', event => thrown.push(event.message));
addEventListener('unhandledrejection', event => thrown.push(String(event.reason)));
"""
LISTED_IMAGES = """return window.services?.displaySetService.getActiveDisplaySets()
    .filter(listed => listed.Modality == 'MG').length"""


class _Site(SimpleHTTPRequestHandler):
    """OHIF's files, with our configuration, and Orthanc's DICOMweb under the same origin.

    OHIF asks for all series at once. If it hears of a segmentation before its image, it takes the
    first image of that series instead, and never loads. So segmentations wait for `has_images`.
    """

    def __init__(self, orthanc, has_images, *args, **kwargs):
        self.orthanc, self.has_images = orthanc, has_images
        super().__init__(*args, **kwargs)

    def do_GET(self):
        with suppress(ConnectionError):
            if self.path.startswith("/dicom-web"):
                headers = {name: self.headers[name] for name in ("Accept", "Host")}
                status, kind, content = self.orthanc.fetch(self.path, headers=headers)
                if uid.SegmentationStorage.encode() in content:
                    self.has_images.wait(120)
                self._answer(status, kind, content)
            elif self.path == "/app-config.js":
                script = f"window.config = {json.dumps(CONFIGURATION)};"
                self._answer(200, "text/javascript", script.encode())
            else:
                if not os.path.isfile(self.translate_path(self.path)):
                    self.path = "/index.html"
                super().do_GET()

    def _answer(self, status, kind, content):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Viewer:
    def __init__(self, browser, orthanc, has_images, origin):
        self.browser, self.orthanc = browser, orthanc
        self._has_images, self._origin = has_images, origin
        self.evaluate = browser.execute_script

    def open(self, study, files, description):
        """Store the files, open their study, and double-click the series with this description."""
        for file in files:
            self.orthanc("/instances", file.read_bytes())
        images = sum(dcmread(file).Modality == "MG" for file in files)
        self._has_images.clear()
        self.browser.get(f"{self._origin}/viewer?StudyInstanceUIDs={study}")
        self.wait(lambda: self.evaluate(LISTED_IMAGES) == images)
        self._has_images.set()
        self.wait(lambda: self.find("canvas.cornerstone-canvas"))
        self.show(description)

    def show(self, description):
        def thumbnail():
            listed = self.find("[data-cy=study-browser-thumbnail-no-image]")
            return [item for item in listed if description in item.get_attribute("textContent")]

        ActionChains(self.browser).double_click(self.wait(thumbnail)[0]).perform()

    def load(self):
        """Answer yes to OHIF's question whether to load the measurements or the segmentation."""
        self.wait(lambda: self.find("[data-cy=yes-hydrate-btn]"))[0].click()

    def find(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def wait(self, condition):
        redrawn = [StaleElementReferenceException]
        return WebDriverWait(self.browser, 120, 0.5, redrawn).until(lambda _: condition())

    @property
    def text(self):
        return self.evaluate("return document.body.innerText")

    @property
    def errors(self):
        return self.evaluate("return thrown")


@contextmanager
def running_viewer(folder):
    site, chromium, driver = (
        os.environ.get("MAMMO_RETINA_OHIF"),
        shutil.which("chromium"),
        shutil.which("chromedriver"),
    )
    if not (site and chromium and driver and PLUGIN.exists()):
        lacking("this needs MAMMO_RETINA_OHIF, chromium, chromium-driver and orthanc-dicomweb")
    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    has_images = threading.Event()
    with (
        running_orthanc(folder, Plugins=[str(PLUGIN)]) as orthanc,
        ThreadingHTTPServer(
            (LOOPBACK, 0), partial(_Site, orthanc, has_images, directory=site)
        ) as server,
        webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser,
    ):
        threading.Thread(target=server.serve_forever).start()
        try:
            script = {"source": BEFORE_EACH_PAGE}
            browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", script)
            yield Viewer(browser, orthanc, has_images, f"http://{LOOPBACK}:{server.server_port}")
        finally:
            server.shutdown()
