import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fanbench.core.errors import InputError
from fanbench.inputs.text import MAX_LINE_CHARS, numbered_lines
from fanbench.systems.feed.graph import reading as graphs
from fanbench.systems.feed.graph.reading import read_graph

FOLLOWS = [(0, 1), (2, 1), (1, 0)]
PATTERN = "%%MatrixMarket matrix coordinate pattern general\n"


@pytest.fixture
def save(tmp_path):
    def save(content, name="graph.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def follows(graph):
    return list(zip(graph.followers.tolist(), graph.followees.tolist(), strict=True))


SAME_GRAPH = {
    "spaces": "7 3\n12 3\n3 7\n",
    "no last newline": "7 3\n12 3\n3 7",
    "crlf": "7\t3\r\n12\t3\r\n3\t7\r\n",
    "cr": "7,3\r12,3\r3,7\r",
    "byte-order mark": "\ufeff7;3\n12;3\n3;7\n",
    "gzip": gzip.compress(b"7 3\n12 3\n3 7\n"),
    "tabs and spaces": "7\t3\n12 3\n3\t7\n",
    "padding": "  7 ,\t3 \n 12 , 3\n3,7\n",
    "blank rows": "\n,,\n7,3,\n\n,\n12,3,,\n \n3,7\n",
    "empty first column": ",7,3\n,12,3\n,3,7\n",
    "comments": '# from ant to bee\n% more\n7 3\n  # "open\n12 3\n3 7\n',
    "quoted comment": '"# follows, all",\n7,3\n12,3\n3,7\n',
    "floats": "7.0,3.0\n12.00,3\n3,7\n",
    "exponents": "7.000000e+00 3.000000e+00\n1.200000e+01 3\n3 7\n",
    "decimal commas": "7,0;3,0;0,5\n12,0;3,0;1,5\n3,0;7,0;2,5\n",
    "spaces and decimal commas": "7 3 0,5\n12 3 1,5\n3 7 2,5\n",
    "attribute dicts": "ant bee {'a': 1, 'b': 2}\ncat bee {'a': 1, 'b': 2}\nbee ant {}\n",
    "sep line": "sep=;\nant, a;bee, b\ncat, c;bee, b\nbee, b;ant, a\n",
    "text": "ant bee\ncat bee\nbee ant\n",
    "text with spaces": "red ant\tbig bee\nold cat\tbig bee\nbig bee\tred ant\n",
    "text and numbers": "ant,5\ncat,5.0\n5,ant\n",
    "quoted": '"ant, red" , "bee"\n"""cat""",bee\nbee,"ant, red"\n',
    "quoted with spaces": '"red ant"  bee\ncat bee\nbee "red ant"\n',
    "semicolons in notes": "ant,bee,a;b\ncat,bee,c;d\nbee,ant,e;f\n",
    "accents spelled two ways": "ant,b\u00e9e\ncat,be\u0301e\nb\u00e9e,ant\n",
    "numbered users": "user1,user2\nuser3,user2\nuser2,user1\n",
    "header": "FOLLOWER,Followee\nant,bee\ncat,bee\nbee,ant\n",
    "header reversed": "target source\nbee ant\nbee cat\nant bee\n",
    "header with spaces": "Followee ID;Follower ID\n3;7\n3;12\n7;3\n",
    "header elsewhere": "source,followee_id,at,follower_id\nweb,3,1,7\napp,3,2,12\nweb,7,3,3\n",
    "header with one role": "user_id,follower_id\nbee,ant\nbee,cat\nant,bee\n",
    "header in a comment": "# ToNodeId\tFromNodeId\n3\t7\n3\t12\n7\t3\n",
    "header repeated": "from,to\nant,bee\nfrom,to\ncat,bee\nbee,ant\n",
    "titles": "Follows from ant to bee\nMay, 2024\n\nsource,target\nant,bee\ncat,bee\nbee,ant\n",
    "title naming roles": "Follows from May to June\nfollowee follower\n3 7\n3 12\n7 3\n",
    "title without a header": "Follows from May to June\n7 3\n12 3\n3 7\n",
    "comment naming roles": "# sorted by target source\n7 3 1 1\n12 3 1 1\n3 7 1 1\n",
    "follower counts": "source,target,followers,following\n7,3,5,6\n12,3,5,6\n3,7,5,6\n",
    "title with a year": "Follows 2024\nfrom to\n7 3\n12 3\n3 7\n",
    "matrix": PATTERN + "% note\n\n3 3 3\n2 1\n3 1\n1 2\n",
    "matrix of reals": "%matrixmarket MATRIX Coordinate Real General\n3 3 3\n2 1 .5\n3 1 1\n1 2 2\n",
}


@pytest.mark.parametrize("form", SAME_GRAPH)
def test_every_form_gives_the_same_graph(save, form):
    graph = read_graph(save(SAME_GRAPH[form]))
    assert (graph.users, follows(graph), graph.self_loops) == (3, FOLLOWS, 0)
    assert graph.followers.dtype == graph.followees.dtype == np.int32


def test_self_loops_and_repeats_are_dropped_but_their_users_stay(save):
    graph = read_graph(save("9 9\n5 6\n1 5\n5 6\n6 6\n"))
    assert (graph.users, follows(graph), graph.self_loops) == (4, [(1, 2), (3, 1)], 2)


def test_undirected_gives_each_direction_once(save):
    graph = read_graph(save("1 2\n3 2\n2 1\n3 3\n"), undirected=True)
    assert (follows(graph), graph.self_loops) == ([(0, 1), (1, 0), (2, 1), (1, 2)], 1)


def test_a_symmetric_matrix_goes_both_ways_and_keeps_lone_users(save):
    graph = read_graph(save("%%MatrixMarket matrix coordinate integer symmetric\n9 9 2\n4 2 1\n5 5 1\n"))
    assert (graph.users, follows(graph), graph.self_loops) == (9, [(0, 1), (1, 0)], 1)


def test_long_ids_keep_every_digit(save):
    assert read_graph(save("9007199254740992.0 9007199254740993.0\n")).users == 2


FAULTS = {
    "empty": ("", "is empty"),
    "only comments": ("# nothing\n", "no follows"),
    "only a header": ("follower,followee\n", "no follows"),
    "only self loops": ("1 1\n", "no follows"),
    "one field": ("1 2\n3\n4 5\n", "line 2: '3' lacks"),
    "one field first": ("ant\nbee,cat\ncat,dog\n", "line 1: 'ant' lacks"),
    "empty cell": ("1\t2\t9\n3\t\t9\n4\t5\t9\n", "line 2: .* lacks"),
    "stray word": ("1 2\n3 oops\n", "line 2: 'oops' among numeric ids"),
    "stray word first": ("oops 2\n3 4\n5 6\n", "line 1: 'oops' among"),
    "stray word late": ("1 2\n" * 500 + "oops 3\n", "line 501: 'oops' among"),
    "failed formula": ("#N/A,2\n3,4\n", "line 1: '#N/A' among"),
    "failed formula in text": ("ant,bee\n#REF!,bee\n", "line 2: #REF! is a spreadsheet error"),
    "fraction": ("1 2\n3 4.5\n", "line 2: .* whole number"),
    "thousand or one": ("1;2\n3;1.000\n", "line 2: .* whole number"),
    "digits lost": ("1,2\n3,1.23457E+17\n", "line 2: .* whole number"),
    "open quote": ('ant,bee\ncat,"dog\neel,fox"\n', "line 2: .* quote open"),
    "many quotes": ('"#' + '""' * 30_000 + "x\n", "line 1: .* quote open"),
    "named column empty": ("at,follower,followee\n1,7,\n2,3,\n", "line 2: .* lacks"),
    "unquoted space": ("ant bee\nold cat bee\n", "adjacency list.* Quote ids"),
    "header or follow": ("node1,node2\nant,bee\n", "1 'node1', 2 'node2'; name the two with --columns"),
    "half a header": ("fan,target\nant,bee\n", "1 'fan', 2 'target'; name the two with --columns"),
    "late header": ("1,2\nsource,target\n3,4\n", "line 2: a header below"),
    "which columns": ("id,a,b\n1,7,3\n2,3,7\n", "1 'id', 2 'a', 3 'b'; name the two with --columns"),
    "row names": ('"from" "to"\n"1" 7 3\n"2" 3 7\n', "line 1: .* row numbers"),
    "which separator": ("ant, a;bee, b\ncat, c;bee, b\n", "line 1: .*sep=;"),
    "other format": ('<?xml version="1.0"?>\n<graphml a="b">\n', "line 1: neither"),
    "latin-1": (b"ant bee\r\ncaf\xe9 bee\r\n", "line 2: not UTF-8"),
    "utf-16": ("1 2\n".encode("utf-16"), "line 1: not UTF-8"),
    "binary": (b"1 2\n\x00\x01 \x02\n", "line 2: not UTF-8"),
    "gzip cut short": (gzip.compress(b"1 2\n3 4\n")[:-6], "cut short"),
    "gzip damaged": (b"\x1f\x8b\x08" + b"\xff" * 40, "damaged"),
    "gzip bomb": (gzip.compress((b" " * 999 + b"\n") * 10_000), "grows over 200 times"),
    "long line": ("1 2\n" + "3" * (MAX_LINE_CHARS + 1), "line 2: longer than"),
    "matrix cut short": (PATTERN + "3 3 2\n1 2\n", "line 3: ends after 1 of 2"),
    "matrix too long": (PATTERN + "3 3 1\n1 2\n2 3\n", "line 4: more entries"),
    "matrix index 0": (PATTERN + "3 3 1\n0 2\n", "line 3: '0' is not an index"),
    "matrix index high": (PATTERN + "3 3 1\n1 4\n", "line 3: '4' is not an index"),
    "matrix short entry": (PATTERN + "3 3 1\n1\n", "line 3: an entry needs 2"),
    "matrix without size": (PATTERN + "1 2\n", "line 2: no size line"),
    "matrix not square": (PATTERN + "3 4 1\n1 2\n", "line 2: .* square"),
    "matrix of many users": (PATTERN + "99999999999 99999999999 1\n", "line 2: .* users"),
    "matrix of many follows": (PATTERN + "3 3 99999999999\n", "line 2: .* follows"),
    "dense matrix": ("%%MatrixMarket matrix array real general\n1 1\n1\n", "line 1: .* coordinate"),
}


@pytest.mark.parametrize("damage", FAULTS)
def test_a_fault_names_the_file_the_line_and_the_cause(save, damage):
    content, message = FAULTS[damage]
    with pytest.raises(InputError, match=rf"graph\.txt.*{message}"):
        read_graph(save(content))


def test_a_matrix_without_its_banner_is_not_taken_for_an_edge_list(save):
    with pytest.raises(InputError, match="no Matrix Market banner"):
        read_graph(save("3 3 1\n1 2\n", "graph.mtx"))


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_a_path_must_be_a_file(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        read_graph(tmp_path / name)


@pytest.mark.parametrize(
    ("limit", "value", "undirected"),
    [("MAX_USERS", 3, False), ("MAX_FOLLOWS", 2, False), ("MAX_FOLLOWS", 4, True)],
)
def test_reading_stops_just_past_a_limit(save, monkeypatch, limit, value, undirected):
    monkeypatch.setattr(graphs, limit, value)
    with pytest.raises(InputError, match=f"line 3: more than {value}"):
        read_graph(save("1 2\n2 3\n3 4\n"), undirected=undirected)


def test_lines_keep_their_numbers_across_blocks(save):
    lines = [f"é{number}" for number in range(20_000)]
    assert list(numbered_lines(save("\r\n".join(lines)))) == list(enumerate(lines, 1))


PIECES = [*' \t,;"#\n\n\n12', "ant", "from", "to", "user", "weight", ".0", "e+9", "sep=", "\xa0", PATTERN]


@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_a_graph_or_an_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(text.encode())
    try:
        graph = read_graph(path)
    except InputError:
        return
    assert graph.follows == len(set(follows(graph))) > 0
