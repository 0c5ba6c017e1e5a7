"""The Dagster UI in a real browser."""

import re

from commands import wait_for

OFFLINE = [
    *("--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"),
    # Not by `page.route`, which turns off the cache, so that each page compiles the UI's scripts anew.
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
]
PATIENCE_MS = 240_000

# The fields from which the UI draws an asset's node.
_NODES = """{ assetNodes {
    assetKey { path } staleStatus partitionStats { numFailed } assetMaterializations(limit: 1) { timestamp }
    assetChecksOrError { ... on AssetChecks { checks {
        executionForLatestMaterialization { status evaluation { severity } } } } } } }"""


class DagsterUi:
    def __init__(self, browser, port):
        self.site = f"http://127.0.0.1:{port}"
        self.page = browser.new_page(viewport={"width": 1500, "height": 950})
        self.page.set_default_timeout(PATIENCE_MS)

    def ask(self, query):
        answer = self.page.request.post(f"{self.site}/graphql", data={"query": query}, timeout=PATIENCE_MS).json()
        assert "errors" not in answer, answer
        return answer["data"]

    def states(self):
        """Each asset's state by its check, in the words of `lifecourse status`; and the assets that are unsynced."""
        nodes = {"/".join(node["assetKey"]["path"]): node for node in self.ask(_NODES)["assetNodes"]}
        states = {}
        for name, node in nodes.items():
            for check in node["assetChecksOrError"]["checks"]:
                result = check["executionForLatestMaterialization"] or {"status": None}
                severity = result["status"] == "FAILED" and result["evaluation"]["severity"]
                is_built = node["assetMaterializations"] and not (node["partitionStats"] or {}).get("numFailed")
                is_fresh = result["status"] == "SUCCEEDED" and is_built
                states[name] = "fresh" if is_fresh else {"WARN": "stale", "ERROR": "failed"}.get(severity)
        return states, {name for name, node in nodes.items() if node["staleStatus"] != "FRESH"}

    def open(self, path, *texts):
        self.page.goto(self.site + path)
        for text in texts:
            self.page.get_by_text(text).first.wait_for()

    def press(self, *names):
        for name in names:
            self.page.get_by_role("button", name=re.compile(name)).first.click()

    def leave_when(self, condition):
        """An open page keeps the server busy."""
        wait_for(lambda: self.page.wait_for_timeout(50) or condition())
        self.page.goto("about:blank")

    def open_unsynced(self, *texts):
        """The dialogue behind "Materialize unsynced", for all assets."""
        self.open("/asset-groups")
        self.page.get_by_role("button", name="Materialize all").locator("xpath=following::button[1]").click()
        self.page.get_by_text("Materialize unsynced").click()
        for text in texts:
            self.page.get_by_role("dialog").get_by_text(text).first.wait_for()
