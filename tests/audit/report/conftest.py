import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from sieveline.cli.main import app
from tests.support.browser import chromium, watched_page

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened


@pytest.fixture
def log(tmp_path):
    return tmp_path / "default-audit.db"


@pytest.fixture
def report(page, tmp_path_factory):
    """Writes the log's report with these options, and opens it."""

    def open_(*options, status=0):
        path = tmp_path_factory.mktemp("report") / "report.html"
        done = CliRunner().invoke(app, ["audit", "report", "-o", str(path), *options])
        assert done.exit_code == status, done.exception
        assert path.stat().st_mode & 0o777 == 0o600
        page.goto(path.as_uri())
        return page

    return open_
