"""Explains the terms in a metric's name, for someone who did not run the benchmark."""

from collections.abc import Iterable

from fanbench.core.summary import Metric

_PERCENTILES = {
    "p50": "p50 is the median.",
    "p99": "p99 is the time that 99 in 100 stay within.",
    "p999": "p99.9 is the time that 999 in 1,000 stay within.",
}
_KINDS = {
    "latency": "Latency runs from when a request was due until its reply.",
    "freshness": "A write is visible once a reader who polls can see it.",
    "goodput": "Goodput is the rate of successful replies.",
    "work": "Work is counted, so it holds on other machines too.",
}


def explained(metrics: Iterable[Metric]) -> str:
    sentences = []
    for metric in metrics:
        sentences += [_KINDS.get(metric.kind), _PERCENTILES.get(metric.key.rpartition(".")[2])]
        sentences.append(
            "CPU is that of all the design's processes, its store included." * metric.key.startswith("cpu")
        )
    return " ".join(dict.fromkeys(filter(None, sentences)))
