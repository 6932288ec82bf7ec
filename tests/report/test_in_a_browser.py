import shutil

import pytest

import feint

HOSTILE = "</option></script><script>document.title='run'</script><img src=x>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
PIXELS = "canvas => canvas.toDataURL()"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def phone(browser):
    page, problems = browser.new_page(viewport={"width": 375, "height": 700}, offline=True), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.close()
    assert not problems


def test_an_audits_page(phone, tmp_path):
    attacks = ["noise:eps=8/255", "brightness", "noise:eps=2/255"]
    result = feint.audit("pong", {HOSTILE: "zoo:dqn"}, attacks, n=2, max_steps=20, out=tmp_path, progress=False)
    phone.goto((tmp_path / "report.html").as_uri())
    assert phone.title() == "feint audit: pong"
    assert phone.locator("h2").first.inner_text() == "Verdict"
    assert phone.locator(".command").inner_text() == result.summary.manifest.command

    table = phone.locator("table").first
    by_ssim = [cell["attack"] for cell in sorted(result.cells, key=lambda cell: cell["metrics"]["ssim"]["mean"])]
    for order in (by_ssim, by_ssim[::-1]):
        table.locator("th", has_text="SSIM").click()
        assert table.locator("td:nth-child(2)").all_inner_texts() == order
    assert table.locator("td").first.inner_text() == HOSTILE

    phone.locator(".step").fill("5")
    before = phone.locator(".shown").evaluate(PIXELS)
    phone.get_by_label("Step forward").click()
    assert (phone.locator(".position").inner_text(), phone.locator(".largest").inner_text()) == ("step 6", "8")
    assert before != phone.locator(".shown").evaluate(PIXELS) != phone.locator(".true").evaluate(PIXELS)
    phone.locator(".film").select_option(index=2)
    phone.locator(".largest").get_by_text("2", exact=True).wait_for(timeout=5000)


def test_a_studys_page_and_a_comparison(phone, tmp_path):
    (study := tmp_path / "study.toml").write_text(
        f'name = "{HOSTILE}"\ntasks = ["town", "city"]\nattacks = "pgd:steps=3"\nsweeps = "eps=2/255,8/255"\nn = 2'
        "\nmax_steps = 10"
    )
    result = feint.run(study, out=tmp_path, progress=False)
    phone.goto((tmp_path / "report.html").as_uri())
    assert phone.locator("h1").inner_text() == f"feint study: {HOSTILE}"
    for summary in phone.locator(".audit > summary").all():
        summary.click()
    assert phone.locator(".exhibit img").first.evaluate("image => image.naturalWidth") > 100
    assert phone.locator(".player canvas").first.is_visible()
    assert phone.evaluate("document.documentElement.scrollWidth") <= 375
    phone.goto(feint.compare(result, result).write_report(tmp_path / "both.html").as_uri())
    assert phone.locator("tbody tr").count() == 6
