import json
from urllib.parse import parse_qs, unquote

import numpy as np
import pytest

from fanbench.core.errors import InputError
from fanbench.generator.target import Target
from fanbench.inputs.rows import read_table
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.http.traffic import TemplateTraffic
from fanbench.systems.http.variables import zipf
from fanbench.systems.registry import SYSTEMS

HEAD = 'system = "http"\nload = { rate = 1000, duration = "2s", warmup = 0, arrivals = "constant" }\n'


def requests_of(folder, text, *assignments):
    (folder / "api.toml").write_text(HEAD + text)
    workload = resolve_workload(str(folder / "api.toml"), SYSTEMS, Adjustments(assignments))
    return [request.decode() for schedule in TemplateTraffic(workload).schedules() for request in schedule.requests]


@pytest.mark.parametrize("exponent", [0, 0.99, 1, 1.5])
def test_zipf_frequencies_match_the_law(exponent):
    counts = np.bincount(zipf(1_000, exponent, np.random.default_rng(1))(1_000_000), minlength=1_001)
    weights = np.arange(1, 1_001) ** -float(exponent)
    expected = weights / weights.sum() * 1_000_000
    assert counts[0] == 0
    assert (np.abs(counts[1:] - expected) < 5 * np.sqrt(expected)).all()
    if exponent == 0.99:
        assert (counts[1] / 1e6, counts[1:11].sum() / 1e6) == pytest.approx((0.129, 0.382), abs=0.002)


def test_weights_ranges_and_the_seed(tmp_path):
    text = """
        variables.id.uniform = [5, 7]
        requests = [{ path = "/a/${id}?again=${id}", weight = 3 }, { path = "/b/$${id}" }]
    """
    requests = requests_of(tmp_path, text)
    targets = [request.split()[1] for request in requests]
    assert set(targets) == {"/a/5?again=5", "/a/6?again=6", "/a/7?again=7", "/b/${id}"}
    assert targets.count("/b/${id}") == pytest.approx(500, abs=3)
    assert requests == requests_of(tmp_path, text) != requests_of(tmp_path, text, "seed=2")


def test_a_cell_stays_a_value_wherever_it_goes(tmp_path):
    nasty = 'a "b" &c=d/?#\\ é\nnext'
    (tmp_path / "rows.csv").write_text('name,count\n"' + nasty.replace('"', '""') + '",7\nplain,"1, ""admin"": true"\n')
    text = """
        variables.row = { csv = "rows.csv", order = "sequential" }
        [[requests]]
        method = "POST"
        path = "/${row.name}"
        body = '{"name": "say \\"${row.name}", "count": ${row.count}}'
    """
    first, second, third, *_ = requests_of(tmp_path, text)
    assert unquote(first.split(" ")[1]) == f"/{nasty}"
    assert json.loads(first.partition("\r\n\r\n")[2]) == {"name": f'say "{nasty}', "count": 7}
    assert json.loads(second.partition("\r\n\r\n")[2])["count"] == '1, "admin": true'
    assert third == first

    form = ["requests.0.body=q=${row.name}", "requests.0.headers.Content-Type=application/x-www-form-urlencoded"]
    assert parse_qs(requests_of(tmp_path, text, *form)[0].partition("\r\n\r\n")[2]) == {"q": [nasty]}
    with pytest.raises(InputError, match="header X-Name has a line break"):
        requests_of(tmp_path, text, "requests.0.headers.X-Name=${row.name}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('variables.user.uniform = [1, 2]\nrequests = [{ path = "/${usr}" }]', "did you mean 'user'"),
        ('variables.user.uniform = [2, 1]\nrequests = [{ path = "/" }]', "lowest, highest"),
        ('variables.row.csv = "rows.csv"\nrequests = [{ path = "/${row}" }]', "row.COLUMN"),
        ('variables.row.csv = "absent.csv"\nrequests = [{ path = "/${row.a}" }]', "absent.csv"),
        ('requests = [{ path = "/" }, { path = "/" }]', "two requests"),
        ('requests = [{ path = "no-slash" }]', "must begin with /"),
        ('requests = [{ path = "/", weight = 0 }]', "rate is 0"),
        ('requests = [{ name = "get", path = "/" }]\nlimits.got.p99 = "1s"', "did you mean 'get.p99'"),
        ("", "needs either"),
    ],
)
def test_a_bad_template_is_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        requests_of(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "user id,city\n1,Oslo\n2,Köln\n",
        "\ufeffUser_ID;City\r\n1;Oslo\r\n;\r\n\r\n2;Köln\r\n",
        "Export of users\n\nnote\tcity\tUSER ID\t\n\tOslo\t1\t\nx\t Köln \t2\t\n",
        'sep=,\n"user id", "city"\n"1", "Oslo"\n"user id", "city"\n"2", "Köln"',
    ],
)
def test_a_csv_file_as_people_save_it(text, tmp_path):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "rows.csv", ["user_id", "city"])
    assert table.columns == {"user_id": ["1", "2"], "city": ["Oslo", "Köln"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n1,2,3\n", "line 3: 3 cells"),
        ("a,b\n1,2\n\nExported today\n", "line 4: one cell below a blank row"),
        ('a,b\n1,"2\n', "bad quoting"),
        ("a,b\n", "no rows"),
        ("a,c\n1,2\n", "no header row names"),
        ("a,b,B\n1,2,3\n", "two columns"),
    ],
)
def test_a_damaged_csv_file_is_refused_by_line(text, message, tmp_path):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "rows.csv", ["a", "b"])


def test_targets():
    assert Target.parse("HTTPS://[::1]/api/") == Target("::1", 443, tls=True, prefix="/api")
    for url in ("127.0.0.1:8000", "ftp://host.test", "http://", "http://host.test:port", "me:s3cret@host.test"):
        with pytest.raises(InputError, match="is not a URL") as refusal:
            Target.parse(url)
        assert "s3cret" not in str(refusal.value)
