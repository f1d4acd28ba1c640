"""Runs the demo and the page from an installed wheel: python .ci/from_wheel.py PATH_TO_THE_COMMAND"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener


def check_demo(command: str, folder: str) -> None:
    demo = json.loads(subprocess.check_output([command, "demo", "quadrotor", "--json"], cwd=folder))
    assert demo["unsafe"] == 0 and Path(folder, demo["report"]).is_file(), demo


def check_page(command: str, folder: str) -> None:
    """The page, and each script and style sheet that it names, are in the wheel."""
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    with subprocess.Popen([command, "ui", "--no-browser"], cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            address = server.stdout.readline().decode().strip()
            page = browser.open(address).read().decode()
            files = re.findall(r'(?:src|href)="([^"]+\.(?:js|css)[^"]*)"', page)
            assert files and all(browser.open(urljoin(address, name)).read() for name in files), files
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as outside:
        check_demo(sys.argv[1], outside)
        check_page(sys.argv[1], outside)
