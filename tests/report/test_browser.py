import numpy as np

import gainsafe as gs
from gainsafe.report import write_report

ODD = "<b>\"x\"</b> & 'y' %{z}"
SCRIPT = "</script><img src=x onerror=alert(1)><!--"


def test_a_full_report_draws_offline_and_fits_a_phone(tuned, visit, tmp_path):
    page = visit(write_report(tuned, tmp_path / "report.html"))
    assert page.locator("h2").all_inner_texts() == [
        *("Recommended gains", "Wiring", "Responses", "Robustness", "Steps, loads and noise", "Progress"),
        *("Limits", "Plant model", "Safe region", "Trials"),
    ]
    drawn = page.eval_on_selector_all(
        ".chart", "all => all.map(c => c.querySelectorAll('.trace path').length)"
    )
    assert len(drawn) == 17
    assert min(drawn) > 0
    assert f"Recommended (trial {tuned.best().number})" in page.locator(".legendtext").all_text_contents()
    page.set_viewport_size({"width": 380, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 380", timeout=60_000)


def test_names_and_notes_stay_text(rig, visit, tmp_path):
    parameters = {name: {"start": 1, "low": 0.1, "high": 10} for name in (ODD, SCRIPT)}
    study = gs.Study.create(
        {"minimize": f"cost {ODD}", "parameters": parameters, "loops": [{"name": f"loop {ODD}"}]}
    )
    log = rig.run(rig.start, np.random.default_rng(0))
    study.tell(study.ask(worker=SCRIPT), {f"cost {ODD}": 2.0}, log=log, note=f"note {SCRIPT}")
    page = visit(write_report(study, tmp_path / "odd.html", title=SCRIPT))

    assert page.title() == page.inner_text("h1") == SCRIPT
    assert f"note {SCRIPT}" in page.inner_text("main")
    assert f"Loop loop {ODD}: Output" in page.locator("figcaption").all_text_contents()
    assert {ODD, SCRIPT} <= set(page.locator(".legendtext").all_text_contents())
    assert page.locator(".xtitle").last.text_content() == ODD
    assert page.locator("body img, main b").count() == 0

    chart = page.locator(".chart").last
    chart.scroll_into_view_if_needed()
    chart.evaluate("c => Plotly.Fx.hover(c, {xval: 0.1, yval: 0.1})")
    assert f"{ODD} = " in chart.locator(".hovertext").text_content()
