from collections.abc import Sequence

from fanbench.model.summary import Run


def render_page(runs: Sequence[Run]) -> str:
    return ""
