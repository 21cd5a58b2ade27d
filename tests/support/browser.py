"""Headless Chromium, kept off the network."""

from contextlib import closing, contextmanager

from tests.support.servers import program

OTHER_HOST = "reports.test"  # this machine, by a name that a browser does not trust as local
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    f"--host-resolver-rules=MAP {OTHER_HOST} 127.0.0.1",
    "--no-proxy-server",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=FLAGS)) as browser,
    ):
        yield browser


@contextmanager
def watched_page(browser, width=1200):
    """A page that must raise no error, log nothing, and ask for nothing but what it opens."""
    page, complaints = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("request", lambda sent: sent.is_navigation_request() or complaints.append(sent.url))
    with closing(page):
        yield page
    assert complaints == []


def out_of_view(page):
    """The texts of the elements that reach past the window's right edge."""
    return page.evaluate(
        """() => [...document.querySelectorAll("main *, header *")]
            .filter((element) => element.getBoundingClientRect().right > innerWidth + 0.5)
            .map((element) => element.textContent.slice(0, 80))"""
    )


def printed(page):
    """The text on the A4 sheets of a page, with no white space, since long names wrap."""
    import pypdfium2

    with closing(pypdfium2.PdfDocument(page.pdf(format="A4"))) as sheets:
        texts = [sheet.get_textpage().get_text_bounded() for sheet in sheets]
    # A line that breaks at a hyphen has this in the hyphen's place.
    return "".join("".join(texts).replace("\x02", "-").split())
