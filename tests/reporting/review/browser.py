"""Headless Chromium and Firefox, and the review page as a reader uses it."""

import os
import re
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.mouse_button import MouseButton
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
# What a small laptop leaves of its screen for a page.
SCREEN = 1366, 625
CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
WHEN_LOADED = """
const done = arguments[0];
const check = () => (document.querySelector('[aria-busy="true"]') ? setTimeout(check, 2) : done());
check();"""


def start_browser(downloads, name="chromium"):
    """Both programs are named, so that Selenium looks for none and downloads nothing."""
    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
    program, driver = map(shutil.which, PROGRAMS[name])
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location = program
    if name == "chromium":
        for flag in (*CHROMIUM_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        browser = webdriver.Chrome(options, webdriver.ChromeService(driver))
        where = {"behavior": "allow", "downloadPath": str(downloads)}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", where)
    else:
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        browser = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    browser.downloads = Path(downloads)
    browser.set_window_size(*SCREEN)
    inner = browser.execute_script("return [innerWidth, innerHeight]")
    browser.set_window_size(*(2 * wanted - got for wanted, got in zip(SCREEN, inner, strict=True)))
    return browser


class ReviewPage:
    """Acts through the mouse and the keyboard, and reads what is on the screen."""

    def __init__(self, browser, page):
        self.browser = browser
        # Going to the address that is open already would count as a reload.
        if browser.current_url == page.as_uri():
            browser.get("about:blank")
        browser.get(page.as_uri())
        self.wait_for_pictures()

    def reload(self):
        self.browser.refresh()
        self.wait_for_pictures()

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def value(self, selector):
        return self.find(selector).get_property("value")

    def edges(self, selector):
        """Left, top, right and bottom on the screen, without an outline's width."""
        script = """const element = document.querySelector(arguments[0]);
            const r = element.getBBox?.() ?? element.getBoundingClientRect();
            const { a, d, e, f } = element.getScreenCTM?.() ?? new DOMMatrix();
            const [x, y] = [a * r.x + e, d * r.y + f];
            return [x, y, x + a * r.width, y + d * r.height]"""
        return self.browser.execute_script(script, selector)

    def middle(self, selector):
        left, top, right, bottom = self.edges(selector)
        return round((left + right) / 2), round((top + bottom) / 2)

    def in_file(self, point):
        """A point of the screen in the active image's file, by the map that draws its picture."""
        left, top, _, _ = self.edges(".active")
        script = """const canvas = document.querySelector(".active canvas");
            const map = canvas.getContext("2d").getTransform();
            const { x, y } = map.inverse().transformPoint(new DOMPoint(...arguments[0]));
            return [x, y]"""
        return tuple(self.browser.execute_script(script, [point[0] - left, point[1] - top]))

    def greys(self, start, length=1, pane=".active"):
        """The picture's grey levels from a point of the screen to the right."""
        left, top, _, _ = self.edges(pane)
        script = """const [pane, x, y, length] = arguments;
            const canvas = document.querySelector(`${pane} canvas`);
            return [...canvas.getContext("2d").getImageData(x, y, length, 1).data]"""
        place = round(start[0] - left), round(start[1] - top)
        return self.browser.execute_script(script, pane, *place, length)[::4]

    def click(self, selector):
        self.find(selector).click()
        self.wait_for_pictures()

    def answer(self, label):
        """Press the button of the open dialog that begins with these words."""
        path = f'//dialog[@open]//button[starts-with(normalize-space(), "{label}")]'
        self.browser.find_element(By.XPATH, path).click()
        self.wait_for_pictures()

    def choose(self, selector, value):
        """Choose from a menu, and leave it."""
        Select(self.find(selector)).select_by_value(value)
        self.find(selector).send_keys(Keys.ESCAPE)

    def type(self, selector, text):
        self.find(selector).send_keys(Keys.CONTROL, "a")
        self.find(selector).send_keys(text, Keys.ENTER)
        self.browser.execute_script("document.activeElement.blur()")

    def press(self, keys, holding=None):
        """As a reader does, wait for the picture after each key that may bring another."""
        for run in re.findall(".*?(?:[jkvfnlpz]|$)", keys)[:-1] or [""]:
            chain = ActionChains(self.browser, duration=0)
            if holding:
                chain.key_down(holding).send_keys(run).key_up(holding).perform()
            elif run:
                chain.send_keys(run).perform()
            self.wait_for_pictures()

    def drag(self, start, end, button=MouseButton.LEFT):
        actions = ActionBuilder(self.browser, duration=0)
        mouse = actions.pointer_action
        mouse.move_to_location(*map(round, start)).pointer_down(button)
        mouse.move_to_location(*map(round, end)).pointer_up(button)
        actions.perform()

    def drag_by(self, start, across, down, button=MouseButton.LEFT):
        self.drag(start, (start[0] + across, start[1] + down), button)

    def double_click(self, selector):
        ActionChains(self.browser, 0).double_click(self.find(selector)).perform()

    def zoom_in_at(self, point, wheel=400):
        before = self.text(".active .footnote")
        origin = ScrollOrigin.from_viewport(*point)
        ActionChains(self.browser, duration=0).scroll_from_origin(origin, 0, -wheel).perform()
        self.wait_for(lambda: self.text(".active .footnote") != before)
        self.wait_for_pictures()

    def sign(self, name):
        """Give a name in the dialog that asks for it."""
        self.find("#reader-name").send_keys(name, Keys.ENTER)
        self.wait_for_pictures()

    def export(self, folder: Path, kind="finished"):
        """Download one of the exports, and move it into a folder."""
        self.click('[data-command="export"]')
        if self.find("#readers").is_displayed():
            self.sign("Dr A")
        self.click(f'[data-download="{kind}"]')

        def downloaded():
            files = list(self.browser.downloads.iterdir())
            is_done = len(files) == 1 and files[0].suffix in (".csv", ".json")
            return is_done and files[0].stat().st_size and files[0]

        file = self.wait_for(downloaded)
        self.click("#close-export")
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(file, folder / file.name))

    def load(self, file):
        self.find("#load-file").send_keys(str(file))
        self.wait_for(lambda: not self.value("#load-file"))

    def forget_everything(self):
        """As on another computer."""
        self.browser.execute_script("localStorage.clear(); history.replaceState(null, '')")
        self.reload()

    def wait_for_pictures(self):
        self.browser.execute_async_script(WHEN_LOADED)

    def wait_for(self, condition):
        return WebDriverWait(self.browser, 30, poll_frequency=0.02).until(lambda _: condition())
