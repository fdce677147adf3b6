"""Scrapy's side of crawler.py, set up as its guide to broad crawls advises, and with our crawler's limits."""

import json
import os
import sys

from scrapy import Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from w3lib.url import url_query_cleaner


class Links(Spider):
    name = "links"
    allowed_domains = ("web.test",)
    start_urls = ("http://h0.web.test/",)

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            for href in response.xpath("//a/@href").getall():
                if "web.test" in href.lower() or href.startswith("/"):
                    href = href.strip().replace(":80/", "/")
                    yield response.follow(url_query_cleaner(href, ["utm_source"], remove=True) if "?" in href else href)


def main(orders: dict) -> None:
    # Every request goes to the site, whatever its host.
    os.environ.update(http_proxy=orders["proxy"], https_proxy=orders["proxy"], no_proxy="", NO_PROXY="")
    process = CrawlerProcess(
        {
            "USER_AGENT": "fanbench",
            "ROBOTSTXT_OBEY": True,
            "CONCURRENT_REQUESTS": orders["workers"] * orders["worker_concurrency"],
            "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
            "DOWNLOAD_DELAY": orders["host_delay_s"],
            "RANDOMIZE_DOWNLOAD_DELAY": False,
            "DOWNLOAD_TIMEOUT": 10,
            "DOWNLOAD_MAXSIZE": orders["max_page_size"],
            "DEPTH_LIMIT": orders["max_depth"],
            "DEPTH_PRIORITY": 1,
            "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
            "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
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
