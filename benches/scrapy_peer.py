"""The benchmark's scenarios as a Scrapy user would write them, with the same concurrency and policies."""

import json
from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.utils.sitemap import Sitemap

Results = Iterator[Any]


def number(text: str) -> float:
    return float(text.lstrip("$").replace(",", ""))


def text_of(selection: Any) -> str:
    return " ".join(" ".join(selection.xpath(".//text()").getall()).split())


class Peer(scrapy.Spider):
    name = "peer"
    custom_settings = {  # noqa: RUF012
        "CONCURRENT_REQUESTS": 64,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 64,
        "ROBOTSTXT_OBEY": True,
        "METAREFRESH_ENABLED": False,
        "FEED_EXPORT_ENCODING": "utf-8",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    list_links = LinkExtractor(allow="/list/")
    item_links = LinkExtractor(allow="/item/")

    async def start(self) -> AsyncIterator[Any]:
        if self.work == "hosts":
            port = self.origin.split(":")[2]
            for n in range(int(self.size)):
                yield scrapy.Request(f"http://127.1.{n // 4 // 250}.{n // 4 % 250 + 1}:{port}/item/{n}.html", self.item)
        else:
            path = {"sitemap": "sitemap.xml", "api": "api.json"}.get(self.work, "index.html")
            yield scrapy.Request(f"{self.origin}/{path}", getattr(self, self.work))

    def closed(self, reason: str) -> None:
        Path("stats.json").write_text(json.dumps(self.crawler.stats.get_stats(), default=str))

    def shop(self, response: Any) -> Results:
        yield from response.follow_all(css="a.list", callback=self.shop)
        yield from response.follow_all(css="a.card-link", callback=self.item)

    def item(self, response: Any) -> Results:
        yield {
            "url": response.url,
            "title": response.css("h1::text").get(),
            "sku": response.css(".sku::text").get(),
            "price": number(response.css("#product .price::text").get()),
            "description": text_of(response.css(".description")),
            "finish": response.css(".facts tr:nth-child(2) td::text").get(),
        }

    def xpath(self, response: Any) -> Results:
        yield from response.follow_all(xpath="//a[@class='list']", callback=self.xpath)
        yield from response.follow_all(xpath="//a[@class='card-link']", callback=self.xpath_item)

    def xpath_item(self, response: Any) -> Results:
        yield {
            "url": response.url,
            "title": response.xpath("//h1/text()").get(),
            "sku": response.xpath("//span[@class='sku']/text()").get(),
            "price": number(response.xpath("//article//span[contains(@class, 'price')]/text()").get()),
            "description": text_of(response.xpath("//div[@class='description']")),
            "finish": response.xpath("//th[.='steel']/following-sibling::td[1]/text()").get(),
        }

    def rules(self, response: Any) -> Results:
        if "/item/" in response.url:
            yield from self.item(response)
        for extractor in (self.list_links, self.item_links):
            yield from (scrapy.Request(link.url, self.rules) for link in extractor.extract_links(response))

    def sitemap(self, response: Any) -> Results:
        yield from (scrapy.Request(entry["loc"], self.item) for entry in Sitemap(response.body))

    def records(self, response: Any) -> Results:
        yield from response.follow_all(css="a.list", callback=self.records)
        for card in response.css("li.card"):
            yield {
                "url": response.urljoin(card.css("a::attr(href)").get()),
                "title": card.css("h3::text").get(),
                "text": card.css(".card-text::text").get(),
                "price": number(card.css(".price::text").get()),
            }

    def templates(self, response: Any) -> Results:
        yield from response.follow_all(css="a.list", callback=self.templates)
        for card in response.css("li.card"):
            title, price = card.css("h3::text").get().upper(), number(card.css(".price::text").get()) * 1.2
            band = "dear" if price > 1000 else "cheap"
            yield {"title": title, "slug": "-".join(title.lower().split()), "price": price, "band": band}

    def dates(self, response: Any) -> Results:
        yield from response.follow_all(css="a.list", callback=self.dates)
        for card in response.css("li.card"):
            yield {"day": datetime.strptime(card.css("time::text").get(), "%B %d, %Y").date()}

    def files(self, response: Any) -> Results:
        yield from response.follow_all(css="a.list", callback=self.files)
        for card in response.css("li.card"):
            yield {"file_urls": [response.urljoin(card.css("img::attr(src)").get())]}

    def api(self, response: Any) -> Results:
        for row in response.json()["rows"]:
            yield {"id": row["id"], "name": row["name"], "price": row["offer"]["price"]}

    def saved(self, response: Any) -> Results:
        yield from response.follow_all(css="a.list", callback=self.saved_page)

    def saved_page(self, response: Any) -> Results:
        yield {
            "title": response.css("title::text").get(),
            "headings": [text_of(heading) for heading in response.css("h1, h2")],
            "links": response.css("a::attr(href)").getall(),
        }
