"""Timings as a pyperf suite, in which a repeat stands for a worker process."""

import io
from collections.abc import Sequence

from fanbench.analysis.figures import SECONDS_IN, Figure
from fanbench.core.manifest import Manifest


def is_a_timing(figure: Figure) -> bool:
    """pyperf takes no value of 0."""
    return figure.metric.unit in SECONDS_IN and min(figure.repeats) > 0


def as_pyperf(manifest: Manifest, figures: Sequence[Figure]) -> bytes:
    import pyperf

    facts = {
        "unit": "second",
        "loops": 1,
        "commit_id": manifest.commit,
        "cpu_count": manifest.machine.cores,
        "cpu_model_name": manifest.machine.cpu,
        "platform": manifest.machine.os,
        "python_version": manifest.versions.get("python"),
    }
    benchmarks = {}
    for figure in figures:
        named = facts | {"name": f"{figure.contender}: {figure.metric.key}"}
        metadata = {key: " ".join(each.split()) if isinstance(each, str) else each for key, each in named.items()}
        metadata = {key: each for key, each in metadata.items() if each}
        seconds = [value * SECONDS_IN[figure.metric.unit] for value in figure.repeats]
        runs = [pyperf.Run([value], metadata=metadata, collect_metadata=False) for value in seconds]
        benchmarks[metadata["name"]] = pyperf.Benchmark(runs)
    text = io.StringIO()
    pyperf.BenchmarkSuite(list(benchmarks.values())).dump(text, compact=False)
    return text.getvalue().encode()
