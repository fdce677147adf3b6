"""A comparison as JUnit XML, with a test case for each check."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fanbench.analysis.regression.wording import headline, sentence
from fanbench.core.comparison import Comparison
from fanbench.core.printable import printable

_ELEMENTS = {"regressed": "failure", "invalid": "error", "inconclusive": "skipped"}


def as_junit(comparison: Comparison) -> bytes:
    verdicts = Counter(check.verdict for check in comparison.checks)
    totals = {
        "tests": str(len(comparison.checks)),
        "failures": str(verdicts["regressed"]),
        "errors": str(verdicts["invalid"]),
    }
    root = Element("testsuites", totals, name="fanbench")
    # Jenkins's junit-10.xsd allows `skipped` on a suite, and not on the root.
    suite = SubElement(root, "testsuite", totals, skipped=str(verdicts["inconclusive"]), name=comparison.name)
    for check in comparison.checks:
        case = SubElement(suite, "testcase", classname=f"{comparison.name}.{check.contender}", name=check.metric)
        if check.verdict == "pass":
            SubElement(case, "system-out").text = sentence(check)
        else:
            SubElement(case, _ELEMENTS[check.verdict], message=sentence(check)).text = sentence(check)
    SubElement(suite, "system-out").text = "\n".join([headline(comparison), *comparison.warnings, comparison.method])
    indent(root)
    text = printable(tostring(root, encoding="unicode"), lines=True)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()
