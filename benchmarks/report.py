"""Size, time and memory of the report with 1,256 diseases, for 1 and 21 cut-offs, from tables of random numbers.

python benchmarks/report.py FOLDER
"""

import shutil
import sys
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from lifecourse.assets.report.page import PAGE_NAME, write_report

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from made_up_results import made_up_results

N_DISEASES = 1256
ALL_DRAWN = "!document.querySelector('figure:not([data-state=drawn])')"


def seconds_in_browser(page_file: Path) -> tuple[float, float]:
    """Until the page answers, and until its last figure is drawn."""
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        page = playwright.chromium.launch(executable_path=program).new_page(offline=True)
        page.set_default_timeout(600_000)
        start = time.perf_counter()
        page.goto(page_file.resolve().as_uri())
        opened = time.perf_counter() - start
        page.wait_for_function(ALL_DRAWN)
        return opened, time.perf_counter() - start


def main(root: Path) -> None:
    print("| Cut-offs | CPU seconds to write | GB in memory | Page, MB | Seconds to open | To draw every figure |")
    print("|---|---|---|---|---|---|")
    for n_cutoffs in (1, 21):
        results = made_up_results(N_DISEASES, [f"{2000 + year}-01-01" for year in range(n_cutoffs)])
        folder, start = root / str(n_cutoffs), time.process_time()
        write_report(results, folder)
        seconds, memory_gb = time.process_time() - start, psutil.Process().memory_info().rss / 1e9
        opened, drawn = seconds_in_browser(folder / PAGE_NAME)
        size_mb = (folder / PAGE_NAME).stat().st_size / 1e6
        print(
            f"| {n_cutoffs} | {seconds:.1f} | {memory_gb:.1f} | {size_mb:.1f} | {opened:.1f} | {drawn:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
