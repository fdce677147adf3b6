import csv
import json
from urllib.parse import parse_qs, unquote

import pytest

from fanbench.core.errors import InputError
from fanbench.generator.steps import CompiledStep, Flows
from fanbench.generator.target import Target
from fanbench.inputs.rows import read_table
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.http.cells import CsvFile
from fanbench.systems.http.traffic import TemplateTraffic
from fanbench.systems.registry import SYSTEMS

HEAD = """
system = "http"
load = { rate = 20, duration = "1s", warmup = 0, arrivals = "constant" }
variables.row = { csv = "rows.csv", order = "sequential" }
"""
PLACES = {
    "request": "[[requests]]",
    "journey": '[[journeys]]\nname = "visit"\n[[journeys.steps]]',
    "set-up": '[[requests]]\npath = "/"\n[[setup]]',
}
DOCUMENT = '{"sku": 7,\n "tags": ["a", "\\"b"], "price": 1.10}'
NOT_JSON = ['{"a": 1}, "admin": true', '[1], "admin": [2]', '{"a": 1', "[NaN]", "{'a': 1}", "[draft] x", "[" * 50_000]


def traffic_of(folder, text):
    (folder / "api.toml").write_text(HEAD + text)
    return TemplateTraffic(resolve_workload(str(folder / "api.toml"), SYSTEMS, Adjustments([])))


@pytest.fixture(params=PLACES)
def send(request, tmp_path):
    """Returns the target, the headers and the body that each cell gives as `${row.v}`."""

    def sent(cells, keys, prefix=""):
        with (tmp_path / "rows.csv").open("w", newline="") as file:
            csv.writer(file).writerows([cell] for cell in ["v", *cells])
        traffic = traffic_of(tmp_path, f'{PLACES[request.param]}\nname = "it"\nmethod = "POST"\n{keys}')
        rows = [row for schedule in traffic.schedules() for row in schedule.requests][: len(cells)]
        target, script = Target("shop.test", 80, prefix=prefix), traffic.script
        if script is None:
            requests = target.addressed(rows, False)
        elif script.setup:
            step = CompiledStep(script.setup[0], target, False)
            requests = [step.request(session.values, []) for session in script.sessions]
        else:
            requests = [Flows(script, target, False).begin(row).request() for row in rows]
        return list(map(parts_of, requests))

    return sent


def parts_of(request):
    head, _, body = request.decode().partition("\r\n\r\n")
    line, *lines = head.split("\r\n")
    headers = dict(each.split(": ", 1) for each in lines)
    assert headers["Host"] == "shop.test"
    return line.split(" ")[1], headers, body


def test_an_empty_cell_is_a_value(send):
    keys = """path = "/find?q=${row.v}"\nheaders.Key = "${row.v}"\nbody = '[${row.v}, "${row.v}"]'"""
    target, headers, body = send(["Jo", ""], keys)[1]
    assert (target, headers["Key"], json.loads(body)) == ("/find?q=", "", ["", ""])


def test_a_cell_is_json_only_where_it_stands_for_a_whole_value(send):
    cells = [DOCUMENT, '["c"]', *NOT_JSON]
    sent = send(cells, """path = "/"\nbody = '{"whole": ${row.v}, "text": "${row.v}"}'""")
    wholes = [json.loads(DOCUMENT), ["c"], *NOT_JSON]
    assert [json.loads(body) for *_, body in sent] == [
        {"whole": whole, "text": cell} for whole, cell in zip(wholes, cells, strict=True)
    ]


def test_a_json_cell_is_text_in_a_path_a_header_and_a_form(send):
    cell = '{"a": "/b?c=d&e"}'
    [(target, headers, body)] = send([cell], 'path = "/${row.v}"\nheaders.Key = "${row.v}"\nbody = "a=${row.v}"')
    assert (unquote(target), target.count("/"), headers["Key"], parse_qs(body)) == (f"/{cell}", 1, cell, {"a": [cell]})


def test_a_body_that_is_one_json_cell_is_sent_as_json(send):
    keys = 'path = "/"\nbody = "${row.v}"'
    sent = send([DOCUMENT, NOT_JSON[0]], keys)
    assert [(headers.get("Content-Type"), body) for _, headers, body in sent] == [
        ("application/json", DOCUMENT),
        (None, NOT_JSON[0]),
    ]
    for kind, expected in {"text/plain": DOCUMENT, "application/x-ndjson": DOCUMENT.replace("\n", " ")}.items():
        [(_, headers, body)] = send([DOCUMENT], f'{keys}\nheaders.Content-Type = "{kind}"')
        assert (headers["Content-Type"], body) == (kind, expected)


def test_a_cell_may_be_the_path_and_query(send):
    sent = send(["/items/7?colour=red&a=%40#top", "/a b/é", "/api/x"], 'path = "${row.v}"', prefix="/api")
    assert [target for target, *_ in sent] == ["/api/items/7?colour=red&a=%40", "/api/a%20b/%C3%A9", "/api/api/x"]


@pytest.mark.parametrize("cell", ["", "s3cret/7", "//s3cret.invalid/a", "https://s3cret.invalid/a", "/s3cret\tb"])
def test_a_cell_that_is_not_a_path_is_refused_by_line_and_not_shown(cell, send):
    with pytest.raises(InputError, match=r"rows\.csv, line 32: v .* not a path") as refusal:
        send(["/"] * 30 + [cell], 'path = "${row.v}"')
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("a,b\n1,x\n2,\n3\n,\n\n,y\n", ["x", "", "", "y"]),
        ("```csv\na,b\n1,x\n```\n", ["x"]),
        ('b\nx\n""\n\n  \ny\n\n', ["x", "", "y"]),
        ('b\n/a?ids=1,2\n{"a": 1, "b": 2}\n"x,\ny, z"\nx;y\n', ["/a?ids=1,2", '{"a": 1, "b": 2}', "x,\ny, z", "x;y"]),
    ],
)
def test_empty_cells_short_rows_and_files_of_one_column(text, cells, tmp_path):
    (tmp_path / "rows.csv").write_text(text)
    assert read_table(tmp_path / "rows.csv", ["b"]).columns == {"b": cells}


def test_a_second_cell_under_one_name_is_refused(tmp_path):
    (tmp_path / "rows.csv").write_text("b\n1,Kim\n")
    with pytest.raises(InputError, match="line 2: a comma"):
        read_table(tmp_path / "rows.csv", ["b"])


def test_the_facts_say_how_the_file_was_read_and_hold_no_cell(tmp_path):
    (tmp_path / "rows.csv").write_text("id;doc;note\n1;[1];x\n\n2;;x\n3;[2;x\n")
    assert traffic_of(tmp_path, '[[requests]]\npath = "/${row.id}/${row.doc}"').facts == {
        "Variable row": "rows.csv has 3 rows of 3 columns separated by semicolons; doc is column 2 "
        "(1 empty, 1 JSON, 1 not valid JSON, so text); id is column 1; skipped 1 line with no data"
    }


@pytest.mark.parametrize(
    ("text", "values", "has_total"),
    [
        ("v,spent\nant,5\nbee,6\nTotal,11\n", ["ant", "bee"], True),
        ('name,v,spent\nant,7,5\n\nGrand Total,,"$1,100.50"\n', ["7"], True),
        ("v\n7\n8\nTOTAL:\n", ["7", "8"], True),
        ("v\nsum\ntotal\n", ["sum", "total"], False),
        ("v,city\nant,Oslo\nTotal,Paris\n", ["ant", "Total"], False),
        ("v,spent\nTotal,5\nant,6\n", ["Total", "ant"], False),
        ("v,spent\nTotal,5\n", ["Total"], False),
    ],
)
def test_a_spreadsheets_total_is_not_sent(tmp_path, text, values, has_total):
    (tmp_path / "rows.csv").write_text(text)
    file = CsvFile(tmp_path / "rows.csv", ["v"])
    assert file.values == {"v": values}
    assert ("skipped the total on line 4" in file.describe()) == has_total
