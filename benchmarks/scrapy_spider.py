"""Scrapy's side of crawler.py, with our crawler's limits and the fastest of the settings that were tried."""

import json
import os
import sys

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from w3lib.url import url_query_cleaner


class Links(Spider):
    name = "links"
    allowed_domains = ("web.test",)
    start_urls = ("http://h0.web.test/",)

    def __init__(self):
        super().__init__()
        # Scrapy filters repeats too, but only after it has made a request of each, which is much of its cost.
        self._seen = set()

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            for href in response.xpath("//a/@href").getall():
                if "web.test" in href.lower() or href.startswith("/"):
                    url = response.urljoin(href.strip().replace(":80/", "/"))
                    url = url_query_cleaner(url, ["utm_source"], remove=True) if "?" in url else url
                    if url not in self._seen:
                        self._seen.add(url)
                        yield Request(url)


def main(orders: dict) -> None:
    # Every request goes to the site, whatever its host.
    os.environ.update(http_proxy=orders["proxy"], https_proxy=orders["proxy"], no_proxy="", NO_PROXY="")
    process = CrawlerProcess(
        {
            "USER_AGENT": "fanbench",
            "ROBOTSTXT_OBEY": True,
            "CONCURRENT_REQUESTS": orders["workers"] * orders["worker_concurrency"],
            "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
            "CONCURRENT_ITEMS": 1,
            "REFERER_ENABLED": False,
            "DOWNLOAD_DELAY": orders["host_delay_s"],
            "RANDOMIZE_DOWNLOAD_DELAY": False,
            "DOWNLOAD_TIMEOUT": 10,
            "DOWNLOAD_MAXSIZE": orders["max_page_size"],
            "DEPTH_LIMIT": orders["max_depth"],
            "DEPTH_PRIORITY": 1,
            "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
            "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
            "RETRY_TIMES": 1,
            "COOKIES_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
            "LOG_LEVEL": "CRITICAL",
            "CLOSESPIDER_TIMEOUT": 600,
        }
    )
    process.crawl(Links)
    process.start()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
