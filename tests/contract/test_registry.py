"""A process imports only the system that it asks for."""

import json
import subprocess
import sys

SCRIPT = """
import json, sys
from fanbench_impls.registry import PROVIDERS

def providers():
    return sorted(name for name in sys.modules if name.startswith("fanbench_impls.") and name.endswith(".provider"))

answers = ["feed" in PROVIDERS, "http" in PROVIDERS, PROVIDERS.get("http"), list(PROVIDERS), len(PROVIDERS)]
after_looking = providers()
PROVIDERS["feed"]
after_feed = providers()
stores = [list(provider.stores()) for provider in PROVIDERS.values()]
print(json.dumps([answers, after_looking, after_feed, stores, list(sys.modules)]))
"""
HEAVY = {"aiohttp", "cassandra", "numpy", "obstore", "psycopg", "redis", "sklearn", "tantivy", "usearch"}


def test_a_provider_is_loaded_when_it_is_asked_for_and_brings_no_heavy_library():
    output = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True).stdout
    answers, after_looking, after_feed, stores, modules = json.loads(output)
    assert answers == [True, False, None, ["feed", "social", "shortener", "pastebin", "crawler"], 5]
    assert after_looking == []
    assert after_feed == ["fanbench_impls.feed.provider", "fanbench_impls.provider"]
    assert [each[0] for each in stores] == ["redis", "redis", "postgres", "postgres", "redis"]
    assert HEAVY & set(modules) == set()
