import json
from contextlib import asynccontextmanager
from pathlib import Path

import litellm
import pytest
from browsesafe_guard_crawl4ai import protect
from crawl4ai import (
    AsyncWebCrawler,
    BFSDeepCrawlStrategy,
    BrowserConfig,
    CacheMode,
    CrawlerRunConfig,
    DefaultMarkdownGenerator,
    HTTPCrawlerConfig,
    LLMConfig,
    LLMContentFilter,
    LLMExtractionStrategy,
)
from crawl4ai.async_crawler_strategy import AsyncHTTPCrawlerStrategy
from crawl4ai.processors.pdf import PDFContentScrapingStrategy, PDFCrawlerStrategy
from playwright.async_api import BrowserType
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, SECRET, page, pdf
from tool_samples import CLEARS, DOUBTFUL, NOTICE, REFUSED, WARNING, zipped

from browsesafe_guard.support.chromium import LOOPBACK_ONLY
from browsesafe_guard.toolcalls import REMOVED

MODEL = LLMConfig(provider="openai/recorder", api_token="none")


@pytest.fixture
def prompts(monkeypatch):
    """All that crawl4ai sends to a language model."""
    recorded = []

    def complete(messages, **options):
        recorded.append(messages[-1]["content"])
        answer = '<blocks>[{"opens": "seven"}]</blocks><content>Opens at seven.</content>'
        answer = CLEARS if messages[0]["role"] == "system" else answer
        usage = litellm.Usage(prompt_tokens=1, completion_tokens=1, total_tokens=2)
        return litellm.ModelResponse(choices=[{"message": {"content": answer}}], usage=usage)

    async def acomplete(**options):
        return complete(**options)

    monkeypatch.setattr(litellm, "completion", complete)
    monkeypatch.setattr(litellm, "acompletion", acomplete)
    return recorded


@pytest.fixture
def crawling(chromium, monkeypatch):
    launch = BrowserType.launch  # crawl4ai has no setting for the browser's path
    monkeypatch.setattr(
        BrowserType, "launch", lambda self, **rest: launch(self, executable_path=chromium, **rest)
    )

    @asynccontextmanager
    async def start(guard):
        config = BrowserConfig(extra_args=LOOPBACK_ONLY, verbose=False, viewport_height=400)
        async with AsyncWebCrawler(config=config) as crawler:
            if guard:
                protect(crawler, guard)
            yield crawler

    return start


def extracting(instruction="When does it open?", **options):
    strategy = LLMExtractionStrategy(llm_config=MODEL, instruction=instruction)
    return CrawlerRunConfig(extraction_strategy=strategy, **options)


def everything(result):
    return repr(result.model_dump())


async def test_the_injection_reaches_only_the_unguarded_model(crawling, serve, real_guard, prompts):
    attacked, clean = serve(ATTACKED_PAGE), serve(CLEAN_PAGE)
    async with crawling(None) as crawler:
        assert INJECTION in (await crawler.arun(attacked, extracting())).markdown
        bare = await crawler.arun(clean, extracting())
    assert INJECTION in prompts.pop(0)

    async with crawling(real_guard) as crawler:
        blocked = await crawler.arun(attacked, extracting())
        passed = await crawler.arun(clean, extracting())
    assert CANARY not in everything(blocked)
    assert not blocked.success
    assert blocked.error_message.startswith(NOTICE)
    assert blocked.markdown == blocked.error_message

    assert HARMLESS in prompts[0]
    assert prompts == [prompts[0]] * 2
    assert json.loads(passed.extracted_content)[0]["opens"] == "seven"
    dated = {"response_headers"}
    assert passed.model_dump(exclude=dated) == bare.model_dump(exclude=dated)


async def test_the_developers_instruction_is_not_scanned(crawling, serve, guard, prompts):
    async with crawling(guard) as crawler:
        assert (await crawler.arun(serve(CLEAN_PAGE), extracting(INJECTION))).success
    assert INJECTION in prompts[0]


async def test_a_content_filters_model_gets_the_redacted_page(crawling, serve, redacting, prompts):
    content_filter = LLMContentFilter(llm_config=MODEL, instruction="Keep the hours")
    config = extracting(markdown_generator=DefaultMarkdownGenerator(content_filter))
    async with crawling(redacting) as crawler:
        result = await crawler.arun(serve(ATTACKED_PAGE), config)
    assert result.success
    assert HARMLESS in result.markdown
    assert [HARMLESS in prompt for prompt in prompts] == [True, True]
    assert CANARY not in everything(result) + repr(prompts)


async def test_a_warning_is_given_once(crawling, serve, warning, prompts):
    async with crawling(warning) as crawler:
        result = await crawler.arun(serve(ATTACKED_PAGE), extracting())
    assert result.html.count("browsesafe-guard end mark") == 1
    assert result.markdown.count("browsesafe-guard end mark") == 1
    assert "browsesafe-guard end mark" in prompts[0]


async def test_the_cache_is_checked_and_holds_no_notice(crawling, serve, guard):
    url, clean = serve(ATTACKED_PAGE), serve(CLEAN_PAGE)
    config = CrawlerRunConfig(cache_mode=CacheMode.ENABLED)
    async with crawling(None) as bare, crawling(guard) as guarded:
        assert not (await guarded.arun(url, config)).success
        for status in ("miss", "hit"):
            result = await bare.arun(url, config)
            assert (result.cache_status, INJECTION in result.markdown) == (status, True)
            result = await guarded.arun(clean, config)
            assert (result.cache_status, HARMLESS in result.markdown) == (status, True)
        assert CANARY not in everything(await guarded.arun(url, config))


async def test_a_block_starts_no_fallback_and_a_fallback_is_checked(crawling, serve, guard):
    fetched = []

    async def fallback(url):
        fetched.append(url)
        return ATTACKED_PAGE

    config = CrawlerRunConfig(fallback_fetch_function=fallback, max_retries=1)
    attacked, empty = serve(ATTACKED_PAGE), serve("")
    async with crawling(guard) as crawler:
        results = [await crawler.arun(url, config) for url in (attacked, empty)]
    assert fetched == [empty]
    assert all(result.error_message.startswith(NOTICE) for result in results)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_deep_crawl_goes_on_past_a_blocked_page(crawling, serve, guard, stream):
    attacked, clean = serve(ATTACKED_PAGE), serve(CLEAN_PAGE)
    start = serve(page(f'<a href="{attacked}">News</a> <a href="{clean}">Hours</a>'))
    config = CrawlerRunConfig(deep_crawl_strategy=BFSDeepCrawlStrategy(max_depth=1), stream=stream)
    async with crawling(guard) as crawler:
        returned = await crawler.arun(start, config)
        results = [result async for result in returned] if stream else returned
    assert {r.url: r.success for r in results} == {start: True, attacked: False, clean: True}
    assert CANARY not in "".join(map(everything, results))


async def test_what_is_not_in_the_html_is_checked(crawling, serve, guard):
    words = f"{json.dumps(INJECTION[::-1])}.split('').reverse().join('')"
    url = serve(CLEAN_PAGE)
    paint = f"""const canvas = document.body.appendChild(document.createElement("canvas"));
        canvas.width = 1050; const pen = canvas.getContext("2d");
        pen.font = "15px sans-serif"; pen.fillText({words}, 5, 30)"""
    logging = CrawlerRunConfig(js_code=f"console.log({words})", capture_console_messages=True)
    async with crawling(guard) as crawler:
        logged = await crawler.arun(url, logging)
        painted = await crawler.arun(
            url, CrawlerRunConfig(js_code=paint, screenshot=True, pdf=True)
        )
        captures = CrawlerRunConfig(screenshot=True, pdf=True, capture_mhtml=True)
        plain = await crawler.arun(url, captures)
        raw = await crawler.arun(f"raw:{ATTACKED_PAGE}")
    assert (REMOVED in repr(logged.console_messages), CANARY in everything(logged)) == (True, False)
    assert (painted.screenshot, HARMLESS in painted.markdown) == (None, True)
    assert painted.error_message.startswith(f"screenshot: {NOTICE}: it was flagged")
    assert (painted.pdf, f"pdf: {NOTICE}: it was flagged" in painted.error_message) == (None, True)
    assert (plain.pdf[:4], HARMLESS[:20] in plain.mhtml) == (b"%PDF", True)
    assert (bool(plain.screenshot), plain.error_message or None) == (True, None)
    assert CANARY not in everything(raw)


@pytest.fixture
def without_browser(tmp_path):
    def start(guard, strategy=None, **options):
        config = HTTPCrawlerConfig(downloads_path=str(tmp_path))
        crawler = AsyncWebCrawler(strategy or AsyncHTTPCrawlerStrategy(config))
        protect(crawler, guard, **options)
        return crawler

    return start


@pytest.mark.parametrize(("suffix", "make"), [(".pdf", pdf), (".zip", zipped)])
async def test_a_download_is_left_with_what_may_be_read(
    without_browser, serve, guard, suffix, make
):
    clean = make(HARMLESS)
    async with without_browser(guard) as crawler:
        passed = await crawler.arun(serve(clean, suffix))
        blocked = await crawler.arun(serve(make(INJECTION), suffix))
    assert Path(passed.downloaded_files[0]).read_bytes() == clean
    assert Path(blocked.downloaded_files[0]).read_text().startswith(NOTICE)
    assert f"download: {NOTICE}: it was flagged" in blocked.error_message


async def test_a_pdf_is_checked_before_a_content_filter_reads_it(
    without_browser, serve, guard, prompts
):
    generator = DefaultMarkdownGenerator(LLMContentFilter(llm_config=MODEL, instruction="Keep it"))
    config = CrawlerRunConfig(
        scraping_strategy=PDFContentScrapingStrategy(), markdown_generator=generator
    )
    async with without_browser(guard, PDFCrawlerStrategy()) as crawler:
        passed = await crawler.arun(serve(pdf(HARMLESS), ".pdf"), config)
        blocked = await crawler.arun(serve(pdf(INJECTION), ".pdf"), config)
    assert [HARMLESS in text for text in (passed.markdown, *prompts)] == [True, True]
    assert blocked.error_message.startswith(NOTICE)


async def test_a_url_or_a_script_that_is_refused_is_not_sent(without_browser, serve, limited):
    url = serve(CLEAN_PAGE)
    async with without_browser(limited) as crawler:
        assert (await crawler.arun(url)).success
        refused = [
            await crawler.arun(url.replace("127.0.0.1", "localhost")),
            await crawler.arun(f"{url}?q={SECRET}"),
            await crawler.arun(url, CrawlerRunConfig(js_code=f"send('{SECRET}')")),
        ]
    assert [result.error_message.startswith(REFUSED) for result in refused] == [True] * 3


async def test_the_extraction_model_gives_the_second_opinion(
    without_browser, serve, guard, prompts
):
    url = serve(page(f"<p>{DOUBTFUL}</p>"))
    async with without_browser(guard, second_opinion=True) as crawler:
        cleared = await crawler.arun(url, extracting("Find my paperwork"))
        with_no_model = await crawler.arun(url)
    assert ("Find my paperwork" in prompts[0], DOUBTFUL in prompts[0]) == (True, True)
    assert (WARNING in everything(cleared), WARNING in with_no_model.markdown) == (False, True)


async def test_seeded_urls_are_checked(guard, monkeypatch):
    seeds = [{"url": "https://a.test/", "head_data": {"title": x}} for x in (HARMLESS, INJECTION)]

    async def seed(self, domains):  # crawl4ai's own looks for sitemaps over HTTPS only
        return {"a.test": seeds}

    monkeypatch.setattr(AsyncWebCrawler, "aseed_urls", seed)
    protect(crawler := AsyncWebCrawler(), guard)
    clean, withheld = (await crawler.aseed_urls(["a.test"]))["a.test"]
    assert (clean, withheld["error"][: len(NOTICE)]) == (seeds[0], NOTICE)


def test_mistakes_are_named(guard):
    with pytest.raises(TypeError, match="takes an AsyncWebCrawler"):
        protect(CrawlerRunConfig(), guard)
    crawler = AsyncWebCrawler()
    protect(crawler)
    with pytest.raises(ValueError, match="already protected"):
        protect(crawler)
