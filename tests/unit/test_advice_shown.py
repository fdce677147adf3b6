"""Advice on the terminal, on its page and as Markdown."""

import html
import io
import json
import re
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.console import Console

from fanbench.advisor.advice import Advice, CloseCall, Reason
from fanbench.advisor.answer import untrusted
from fanbench.archive.folder import read_document
from fanbench.cli.advice_markdown import advice_markdown, check_markdown, write_markdown
from fanbench.cli.advice_output import show_advice
from fanbench.core.errors import InputError
from fanbench.exports import kinds
from fanbench_dashboards.advice_page import render_advice
from fanbench_dashboards.charts.advice import cost_curve
from fanbench_dashboards.charts.choices import cpu_against_memory
from fanbench_dashboards.charts.winners import winners_map
from support.asking import advice_for
from support.summaries import HOSTILE

FIXTURES = Path(__file__).parents[1] / "fixtures"
REVIEW = {"users": "2M", "celebrity": "800k", "reads": "3000", "posts": "100", "store_rtt": "0.5ms"}
REVIEW |= {"latency": "100ms", "freshness": "5s"}
