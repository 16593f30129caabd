"""The web UI in Chromium, against a cluster of one worker with two slots."""

import http.server
import os
import re
import shutil
import tempfile
import threading
import unittest
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

import api
from api import COUNTS, ENDLESS, INSERT, wait_for

MARKUP = "<script>document.title=1</script><img src=x>"


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # No name resolves, so the page has no internet.
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "disable-dev-shm-usage", "no-proxy-server",
                 "window-size=1400,1000", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 *(["no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument("--" + flag)
    options.accept_insecure_certs = True
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class BrowserTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self):
        self.addCleanup(api.cancel_all)
        self.start_afresh(api.URL)
        self.sign_in(api.TOKEN)
        self.see("h1", "Jobs")

    def tearDown(self):
        # Refusals are logged as failed loads. Anything else is an exception, or against the content security policy.
        self.assertEqual([entry for entry in self.browser.get_log("browser") if entry["source"] != "network"], [])

    def start_afresh(self, url):
        self.browser.get(url + "/healthz")
        self.browser.execute_script("localStorage.clear(); sessionStorage.clear()")
        self.browser.get(url)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((element) => element.innerText)"
        return self.browser.execute_script(script, selector)

    def see(self, selector, pattern):
        return wait_for(f"'{pattern}' in {selector}",
                        lambda: next(filter(None, (re.search(pattern, text) for text in self.texts(selector))), None))

    def element(self, selector):
        return wait_for(selector, lambda: self.browser.find_elements(By.CSS_SELECTOR, selector))[0]

    def click(self, text):
        def try_to_click():
            try:
                for control in self.browser.find_elements(By.XPATH, f"(//button|//a)[text()='{text}']"):
                    return control.click() or True
            except (ElementClickInterceptedException, StaleElementReferenceException):
                return False
        wait_for(f"'{text}' to be clicked", try_to_click)

    def open_page(self, title):
        self.click(title)
        self.see("h1", f"^{title}$")

    def sign_in(self, token):
        field = self.element("input[name=token]")
        field.clear()
        field.send_keys(token, Keys.ENTER)

    def run_sql(self, script):
        self.open_page("SQL")
        editor = self.element(".CodeMirror")
        self.browser.execute_script("arguments[0].CodeMirror.setValue(arguments[1])", editor, script)
        self.click("Run")

    def test_a_query_shows_results_and_a_live_graph_until_it_is_cancelled(self):
        self.run_sql(ENDLESS + COUNTS)
        self.see(".card h2", "^3 rows$")
        first = self.texts(".grid tbody tr")
        wait_for("the rows to change", lambda: self.texts(".grid tbody tr") != first)
        self.assertEqual([row.split()[0] for row in self.texts(".grid tbody tr")], [row.split()[0] for row in first])
        self.click("Changelog")
        self.see(".grid .op", "-U")

        self.click("Open job")
        self.see(".operator", r"numbers\s+[1-9][\d.K]*/s")
        self.see(".vertex", r"×2\s+GroupAggregate")
        self.see(".edge-label", r"by key\s+[1-9]")
        self.see(".legend", r"numbers\s+[1-9][\d.K]*/s")
        self.element(".operator").send_keys(Keys.ENTER)
        self.see(".facts", r"Records out\s+[1-9]")

        job = self.see(".id", r"\w{32}")[0]
        self.click("Cancel")
        self.click("Cancel job")
        self.see(".page-head .state", "Canceled")
        self.assertEqual(api.state_of(job), "CANCELED")
        self.open_page("SQL")
        self.see(".notice", "was cancelled")

    def test_the_editor_completes_runs_marks_errors_and_stops(self):
        self.run_sql("SELECT 1;\nSELECT  nope")
        self.see(".notice", "line 2, column 9")
        self.see(".mistake", "^nope$")
        self.element(".CodeMirror").click()
        (ActionChains(self.browser).key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).send_keys("sess")
         .key_down(Keys.CONTROL).send_keys(" ").key_up(Keys.CONTROL).perform())
        self.see(".CodeMirror-line", "^SESSION$")
        (ActionChains(self.browser).key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL)
         .send_keys("SELECT 9007199254740993, 1.50, CAST(NULL AS INT)").key_down(Keys.CONTROL).send_keys(Keys.ENTER)
         .key_up(Keys.CONTROL).perform())
        self.see(".grid tbody tr", r"^9007199254740993\s+1\.50\s+NULL")

        self.run_sql(ENDLESS + "SELECT n FROM numbers WHERE n > 3")
        job = self.element("a.button").get_attribute("href").rpartition("/")[2]
        self.click("Open job")
        self.see(".diagnosis", "None has passed its condition")
        self.open_page("SQL")
        self.click("Stop")
        wait_for("the query to end", lambda: api.state_of(job) == "CANCELED")
        self.run_sql("DESCRIBE numbers")
        self.see(".grid td", "^INT$")
        self.click("New session")
        self.click("Run")
        self.see(".notice.error", "numbers")

    def test_a_flood_of_rows_leaves_the_page_usable(self):
        self.run_sql("""CREATE TEMPORARY TABLE flood (n BIGINT)
                        WITH ('connector' = 'datagen', 'rows-per-second' = '100000000'); SELECT * FROM flood""")
        self.see(".card h2", r"\d{3},\d{3} rows, of which the last 1,000")
        self.assertEqual(len(self.texts(".grid tbody tr")), 1000)
        self.click("Stop")
        self.see(".page-head .state", "Canceled")

    def test_names_and_values_stay_text(self):
        def assert_shown(selector):
            self.see(selector, re.escape(MARKUP))
            self.assertEqual(self.texts("#app script, #app img"), [])

        self.run_sql(f"""SET 'pipeline.name' = '{MARKUP}';
            CREATE TABLE `{MARKUP}` (`{MARKUP}` INT) WITH ('connector' = 'datagen', 'number-of-rows' = '1');
            SELECT '{MARKUP}' AS `{MARKUP}`;
            SELECT CAST('{MARKUP}' || CAST(`{MARKUP}` AS STRING) AS INT) FROM `{MARKUP}`""")
        for selector in (".grid th", ".grid td", ".notice.error"):
            assert_shown(selector)
        self.open_page("Catalog")
        for selector in (".browser nav", "td", "pre"):
            assert_shown(selector)
        self.open_page("Jobs")
        assert_shown("td a")
        self.click(MARKUP)
        for selector in ("h1", ".operator", ".diagnosis"):
            assert_shown(selector)
        self.click("Failures")
        assert_shown("td")
        self.assertEqual(self.browser.title, f"{MARKUP} · Millrace")

    def test_a_job_is_rescaled_saved_and_stopped(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.run_sql(INSERT)
        self.click("Open job")
        self.see(".vertex", r"×2\s+GroupAggregate")
        self.click("Rescale")
        self.element("dialog input").send_keys("1", Keys.ENTER)
        self.see(".vertex", r"×1\s+GroupAggregate")

        self.click("Savepoint")
        self.element("dialog input").send_keys("/proc/x", Keys.ENTER)
        self.see("dialog .notice", "closed to SQL")
        self.element("dialog input").clear()
        self.element("dialog input").send_keys(folder.name, Keys.ENTER)
        location = self.see(".notice.good code", ".+")[0]
        self.assertTrue(Path(location, "_metadata").exists())
        self.click("Checkpoints")
        self.see("td", re.escape(location))

        self.click("Stop")
        self.click("Stop job")
        self.see(".page-head .state", "Finished")

    def test_workers_and_connectors_are_listed(self):
        self.open_page("Workers")
        self.see("tbody tr", r"Ready\s+0 of 2")
        self.open_page("Connectors")
        self.element("input[type=search]").send_keys("sink.partition-commit")
        wait_for("the filter", lambda: self.texts(".browser nav a span") == ["filesystem"])
        self.element(".browser nav a").click()
        self.see("tbody tr", r"(?s)^path\s+string\s.*required")

    def test_the_login_link_works_once(self):
        self.click("Sign out")
        self.sign_in("guess")
        self.see(".notice", "neither the cluster's token")
        self.start_afresh(api.URL)
        self.browser.get(os.environ["TEST_LOGIN_LINK"])
        self.see("h1", "Jobs")
        self.assertNotIn("login", self.browser.current_url)
        self.click("Sign out")
        self.browser.get(os.environ["TEST_LOGIN_LINK"])
        self.see(".notice", "has been used")

    def test_the_browser_speaks_tls_to_the_self_signed_certificate(self):
        self.start_afresh(api.URL.replace("http:", "https:"))
        self.sign_in(api.TOKEN)
        self.run_sql("SELECT 6 * 7")
        self.see(".grid td", "^42$")

    def test_another_site_cannot_use_a_signed_in_browser(self):
        class Site(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_error(404)

            def log_message(self, *_):
                pass

        site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site)
        threading.Thread(target=site.serve_forever, daemon=True).start()
        self.addCleanup(site.server_close)
        self.addCleanup(site.shutdown)
        self.browser.get(f"http://127.0.0.1:{site.server_port}/")
        outcomes = self.browser.execute_async_script("""const [url, token, done] = arguments;
            const request = {method: "POST", body: "CREATE VIEW driven AS SELECT 1"};
            Promise.allSettled([fetch(url, {...request, mode: "no-cors", credentials: "include"}),
                                fetch(url, {...request, headers: {Authorization: "Bearer " + token}})])
                .then((results) => done(results.map((result) => result.status)));""", api.URL + "/sql", api.TOKEN)
        self.assertEqual(outcomes, ["fulfilled", "rejected"])
        self.assertFalse(any("row" in line for line in api.call("POST", "/sql", "SHOW VIEWS LIKE 'driven'")))
        self.assertTrue(any("CORS" in entry["message"] for entry in self.browser.get_log("browser")))


if __name__ == "__main__":
    unittest.main()
