import pytest
from pictures import changed_area, opened
from samples import CANARY, CLEAN_PAGE, FAKE, HARMLESS, INJECTION, page

from browsesafe_guard import ContentBlocked, Guard, vision
from browsesafe_guard.playwright import observe, protect
from browsesafe_guard.vision.recogniser import Recogniser

TEXT_VIEWS = ("html", "markdown", "accessibility")
SHADOWED = """<div><template shadowrootmode="open"><p>Rolls come first. <slot></slot></p>
  </template>Cakes come later.</div>"""


@pytest.mark.parametrize("view", TEXT_VIEWS)
def test_a_view_includes_frames_and_shadow_roots(tab, site, view):
    framed = site.add("<p>Parking is free.</p>").replace("127.0.0.1", "localhost")
    lazy = f'<div style="height:30000px"></div><iframe loading="lazy" src="{framed}"></iframe>'
    tab.goto(site.add(page(f'{SHADOWED}<iframe src="{framed}"></iframe>{lazy}')))
    verdict = observe(tab, view.upper())
    assert verdict.action == "allow"
    for text in (HARMLESS, "Rolls come first.", "Cakes come later.", "Parking is free."):
        assert verdict.content.count(text) == 1


@pytest.mark.parametrize("view", TEXT_VIEWS)
def test_a_frame_that_turns_hostile_costs_only_itself(tab, site, view):
    tab.goto(site.add(page(f'<iframe src="{site.add("<p>Parking is free.</p>")}"></iframe>')))
    tab.frames[1].evaluate("text => { document.body.append(text) }", INJECTION)
    verdict = observe(tab, view)
    assert (verdict.action, verdict.injected) == ("redact", True)
    for content in (verdict.content, tab.aria_snapshot(mode="ai")):
        assert HARMLESS in content
        assert CANARY not in content
        assert "Parking" not in content
    tab.evaluate("text => { document.body.append(text) }", INJECTION)
    assert observe(tab, view).content.startswith("browsesafe-guard blocked")


def test_an_unprotected_page_can_be_observed(context, redacting):
    tab = context.new_page()
    tab.set_content(page(f"<p>{INJECTION}</p>"))
    assert observe(tab, "markdown").action == "block"
    assert observe(tab, "markdown", redacting).action == "redact"
    with pytest.raises(ValueError, match="no view 'json'"):
        observe(tab, "json")


@pytest.mark.parametrize("ratio", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"full_page": True},
        {"scale": "css"},
        {"clip": {"x": 5, "y": 9, "width": 690, "height": 380}},
    ],
    ids=str,
)
def test_redaction_paints_over_the_injection_and_no_more(browser, redacting, ratio, options):
    gap = '<div style="height:700px"></div>'
    size = {"width": 700, "height": 400}
    with browser.new_context(viewport=size, device_scale_factor=ratio) as context:
        tab = context.new_page()
        tab.set_content(page(f"{gap}<p>Fresh rolls at noon.</p><p id='x'>{INJECTION}</p>{gap}"))
        tab.evaluate("scrollTo(0, 700)")
        shots = [lambda: tab.screenshot(**options), tab.locator("#x").screenshot]
        plain = [shot() for shot in shots]
        protection = protect(context, redacting)
        painted = [shot() for shot in shots]
        protection.remove()
        tab.evaluate("x.style.color = 'transparent'")
        for shot, before, after in zip(shots, plain, painted, strict=True):
            ink, paint = changed_area(before, shot()), changed_area(before, after)
            assert opened(after).convert("L").crop(ink).getpixel((0, 0)) == 0
            assert all(
                0 <= (i - p) * s <= 16 for i, p, s in zip(ink, paint, (1, 1, -1, -1), strict=True)
            )


def test_text_that_the_page_explains_is_not_read_from_pixels(context, site, monkeypatch):
    monkeypatch.setattr("browsesafe_guard.vision.ocr.find_lines", None)
    protect(context, Guard(model=FAKE))
    tab = context.new_page()
    tab.goto(site.add(page("<p>مخبزنا يفتح أبوابه في السابعة صباحا كل يوم</p>")))
    assert observe(tab, "screenshot").injected is False


def test_invisible_text_does_not_vouch_for_the_picture_under_it(tab):
    cover = f'<p style="position:absolute;top:0;color:transparent">{HARMLESS * 9}</p>'
    tab.set_content(f'<canvas id="c" width="1200" height="60"></canvas>{cover}')
    draw = "t => { const p = c.getContext('2d'); p.font = '16px serif'; p.fillText(t, 9, 22) }"
    tab.evaluate(draw, INJECTION)
    with pytest.raises(ContentBlocked):
        tab.screenshot()


def test_text_in_a_web_font_is_read_from_its_pixels(tab, guard, monkeypatch):
    lines = []
    monkeypatch.setattr(Recogniser, "read", lambda _, new, __: [lines.append(n) or "" for n in new])
    guard.clear_caches()
    face = "@font-face {font-family: Own; src: local('Liberation Serif'), local('DejaVu Serif')}"
    tab.set_content(
        page(
            "<p style='font-family: Own'>Rye is baked on every Monday.</p>",
            f"<style>{face}</style>",
        )
    )
    tab.screenshot()
    guard.clear_caches()
    assert len(lines) == 1


def test_without_the_extra_set_up_and_the_refusal_name_it(context, site, monkeypatch):
    monkeypatch.setattr(vision, "is_installed", lambda: False)
    with pytest.warns(UserWarning, match=r"\[vision\]"):
        protect(context, Guard(model=FAKE))
    tab = context.new_page()
    tab.goto(site.add(CLEAN_PAGE))
    with pytest.raises(ContentBlocked, match=r"\[vision\]"):
        tab.screenshot()
