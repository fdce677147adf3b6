"""Which columns of a graph file are read, in which direction, and what the user is shown."""

import csv
import gzip
import io
import json
import random
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from fanbench.cli.main import app
from fanbench.core.errors import InputError
from fanbench.inputs.workloads import Adjustments, resolve_workload
from fanbench.systems.feed.graph.reading import read_graph
from fanbench.systems.registry import SYSTEMS


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := io.BytesIO())
    return sink.getvalue()


@pytest.fixture
def save(tmp_path):
    def save(content, name="graph.txt"):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def star(header, row, fans=(11, 12, 13)):
    """Three accounts follow account 19."""
    return header + "".join("\n" + row.format(key=key, fan=fan) for key, fan in enumerate(fans, 1)) + "\n"


def assert_is_star(graph):
    assert (graph.users, graph.follows, graph.reading.top_accounts) == (4, 3, [("19", 3)])
    assert graph.reading.sample == ("11", "19")


CLEAR = {
    "a key": star("follow_id,follower_id,followee_id", "{key},{fan},19"),
    "following and followed": star("following_user_id,followed_user_id,created_at", "{fan},19,2026-01-01"),
    "followed first": star("followed_id,following_id", "19,{fan}"),
    "follower and following": star("id,followingId,followerId", "{key},19,{fan}"),
    "followed by": star("user_id,followed_by_id", "19,{fan}"),
    "ids beside names": star("followee_name,followee_id,follower_name,follower_id", "Zed,19,n{key},{fan}"),
    "mastodon's table": star("id,created_at,account_id,target_account_id,show_reblogs", "{key},2026-01-01,{fan},19,t"),
    "django": star("id,to_user_id,from_user_id", "{key},19,{fan}"),
    "neo4j": star(":END_ID(User),since:int,fan:START_ID(User),:TYPE", "19,2020,{fan},FOLLOWS"),
    "gephi": star("Source,Target,Type,Id,Label,Weight", "{fan},19,Directed,{key},,1.0"),
    "sqlite": star("id|follower_id|followee_id", "{key}|{fan}|19"),
    "psql": star(" id | followee_id | follower_id\n----+----+----", " {key} | 19 | {fan}") + "(3 rows)\n",
    "mysql": star("+---+---+\n| followee | follower |\n+---+---+", "| 19 | {fan} |") + "+---+---+\n",
    "a key in a comment": star("# follow_id follower_id followee_id", "{key} {fan} 19"),
    "konect": star("% asym unweighted\n% 3 4 4", "{fan} 19 1 1200000000"),
    "snap": star("# Directed graph (each unordered pair of nodes is saved once)", "{fan}\t19"),
    "not undirected": star("# undirected: false", "{fan} 19"),
    "unix times": star("", "{fan} 19 170000000{key}"),
    "parquet": parquet(id=[1, 2, 3], followee=[19] * 3, follower=[11, 12, 13]),
    "parquet of floats": parquet(src=[11.0, 12.0, 13.0], dst=[19] * 3, at=pa.array([1] * 3, pa.timestamp("ns"))),
}


@pytest.mark.parametrize("form", CLEAR)
def test_clear_names_give_the_columns_and_the_direction(save, form):
    assert_is_star(read_graph(save(CLEAR[form])))


DOUBTFUL = {
    "unknown": (star("who,whom", "{fan},19"), "who,whom"),
    "half known": (star("star,follower", "19,{fan}"), "2,1"),
    "below a title": (star("Our follows,\nwho,whom", "{fan},19"), "WHO, Whom"),
    "over an index": (star(",a,b", "{key},{fan},19"), "a,b"),
    "pandas": (star(",0,1", "{key},{fan},19"), "2,3"),
    "with weights": (star("who,whom,weight", "{fan},19,1"), "1,whom"),
    "friends": (star("user_id,friend_id", "{fan},19"), "user_id,friend_id"),
    "a key or an account": (star("follow_id,user_id,other_id", "{key},{fan},19"), "2,3"),
    "a flag": (star("user,friend,following", "{fan},19,1"), "user,friend"),
    "two pairs": (star("source,target,follower,followee", "5,6,{fan},19"), "follower,followee"),
    "a key and no header": (star("", "{key},{fan},19,2026-01-01"), "2,3"),
    "keys in no order": ("5,11,19\n9,12,19\n2,13,19\n", "2,3"),
    "an app as the source": (star("user_id,source,target_user_id", "{fan},5,19"), "1,3"),
    "a time and no header": (star("", "{key},2026-01-01 10:00,{fan},19"), "3,4"),
    "reversed in a comment": (star("# star follower", "19 {fan}"), "follower,star"),
    "some weights": ("11 19\n12 19 5\n13 19\n", "1,2"),
    "parquet": (parquet(a=[19] * 3, b=[11, 12, 13]), "b,a"),
}


@pytest.mark.parametrize("form", DOUBTFUL)
def test_doubtful_columns_are_refused_until_they_are_named(save, form):
    content, columns = DOUBTFUL[form]
    with pytest.raises(InputError, match="--columns"):
        read_graph(save(content))
    assert_is_star(read_graph(save(content), columns=columns))


@pytest.mark.parametrize("header", ["who,whom", "Subscriber ID,Channel ID", "u,v", "abonnent,kanal"])
def test_an_unfamiliar_header_above_text_ids_is_not_a_follow(save, header):
    path = save(star(header, "{fan},zed", ["ant", "bee", "cat"]))
    with pytest.raises(InputError, match="--columns"):
        read_graph(path)
    assert read_graph(path, columns=header).users == 4


def test_two_columns_need_no_roles_if_rows_go_both_ways(save):
    assert read_graph(save(star("node_1,node_2", "{fan},19")), undirected=True).follows == 6


UNDIRECTED = {
    "gephi": (star("Source,Target,Type,Weight", "{fan},19,Undirected,1"), 6),
    "gephi, mixed": ("Source;Target;Type\n" + "1;2;Directed\n" * 200 + "3;2;undirected\n", 3),
    "a flag": (star("from,to,directed", "{fan},19,FALSE"), 6),
    "snap": (star("# Undirected graph: pals.txt\n# Nodes: 4 Edges: 3\n# FromNodeId\tToNodeId", "{fan}\t19"), 6),
    "konect": (star("% sym unweighted\n% 3 4 4", "{fan} 19"), 6),
    "below the header": (star("source,target\n# The graph is symmetric.", "{fan},19"), 6),
    "gephi without a header": (star("", "{fan},19,Undirected"), 6),
    "a setting": (star("# directed=False", "{fan} 19"), 6),
    "a title": (star("An undirected graph,\nsource,target", "{fan},19"), 6),
    "parquet": (parquet(source=[1, 2], target=[3, 3], type=["Undirected", "Directed"]), 3),
}


@pytest.mark.parametrize("form", UNDIRECTED)
def test_a_file_that_says_that_it_is_undirected_is_believed(save, form):
    content, follows = UNDIRECTED[form]
    graph = read_graph(save(content))
    assert graph.follows == follows
    assert graph.reading.direction.startswith("both ways")


KEYS = [str(uuid.UUID(int=number * 7**40)) for number in range(1, 7)]
REFUSED = {
    "nodes": ("Id,Label\nred-ant,Red Ant\nbee,Big Bee\n", "table of accounts"),
    "nodes with counts": ("id,name,follower,following\n1,ant,5,6\n2,bee,6,5\n", "table of accounts"),
    "histogram": ("followers,accounts\n10,500\n100,20\n", "--histogram"),
    "counts": ("user_id,following\n1,50\n2,60\n", "--columns"),
    "nodes without a header": ("1,ant\n2,bee\n3,cat\n", "table of accounts"),
    "labels without a header": ("ant,Red Ant\nbee,Big Bee\n", "table of accounts"),
    "one word each": ("ant,Ant\nbee,Bee\ncat,Cat\n", "table of accounts"),
    "counts above the rows": ("4 3\n1 2\n1 3\n1 4\n", "may count the users"),
    "mastodon": ("Account address,Show boosts\nant@a.test,true\nbee@b.test,false\n", "one account's list"),
    "mastodon without a header": ("ant@a.test,true\nbee@b.test,false\n", "true or false"),
    "handles": ("ant@a.test\nbee@b.test\n", "one account's list"),
    "twitter": ('window.YTD.following.part0 = [\n{ "following" : {\n', "one account's list"),
    "adjacency": ("1 2 3\n2 1\n3 1 2 4\n", "adjacency list"),
    "adjacency, late": ("1 2\n" * 200 + "2 3 4\n", "line 201: .*adjacency list"),
    "adjacency of equal rows": ("1 2 3\n2 3 4\n3 4 1\n4 1 2\n", "adjacency list"),
    "adjacency of names": ("ant,bee,cat\nbee,ant\n", "adjacency list"),
    "adjacency with colons": ("ant: bee\nbee: ant\n", "adjacency list"),
    "adjacency in a cell": ('user,follows\nant,"bee,cat"\nbee,ant\n', "adjacency list"),
    "adjacency with a header": ("user,follows\n1,2,3\n2,1\n", "adjacency list"),
    "matrix": ("0,1,1\n1,0,0\n0,1,0\n", "matrix"),
    "triples": ("ant follows bee\ncat follows bee\n", "kind of each edge"),
    "uuid keys": (f"{KEYS[0]},{KEYS[1]},{KEYS[2]}\n{KEYS[3]},{KEYS[4]},{KEYS[5]}\n", "may be a key"),
    "periods": ("from,to\n2026-01-01,2026-02-01\n", "dates"),
    "sql": ("INSERT INTO follows VALUES (1,2),(3,2);\n", "SQL"),
    "null": ("follower,followee\nant,bee\ncat,\\N\n", "line 3: .*missing value"),
    "bipartite": ("% bip unweighted\n1 1\n1 2\n", "bipartite"),
    "contradiction": ("# directed\n# undirected\n1 2\n", "both directed and undirected"),
    "blocks": (":START_ID,:END_ID,:TYPE\n1,2,FOLLOWS\n3,2,BLOCKS\n", "line 3: .*mixes 'blocks' and 'follows'"),
    "parquet null": (parquet(follower=[1, None], followee=[2, 3]), "row 2: lacks"),
    "parquet lists": (parquet(follower=[1], followee=[[2, 3]]), "adjacency list"),
    "parquet float32": (parquet(follower=pa.array([1], pa.float32()), followee=[2]), "holds float"),
    "parquet cut short": (parquet(follower=[1], followee=[2])[:-20], "cut short"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_what_is_no_edge_list_is_refused_with_the_cause(save, form):
    content, cause = REFUSED[form]
    with pytest.raises(InputError, match=rf"graph\.txt.*{cause}"):
        read_graph(save(content))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("a", "two names"),
        ("a,c", "'c' is no column; the columns are 1 'a', 2 'b'"),
        ("1,3", "no col"),
        ("a,1", "twice"),
    ],
)
def test_columns_must_name_two_that_exist(save, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_graph(save("a,b\n1,2\n"), columns=columns)


def forms_of(pairs, chance):
    """Yields a file's content, and its --columns."""
    followers, followees = map(list, zip(*pairs, strict=True))
    yield parquet(id=list(range(len(pairs))), followee_id=followees, follower_id=followers), None
    yield parquet(b=pa.array(followees).dictionary_encode(), a=followers), "a,b"
    for separator in ",;\t |":
        for names in (("follower_id", "followee_id"), ("Source", "Target"), (":START_ID", ":END_ID"), ("p", "q"), ()):
            order = chance.sample(range(4), 4) if names else [0, 1]
            rows = [(*pair, key, "2026-01-01") for key, pair in enumerate(pairs)]
            text = io.StringIO()
            quoting, ending = chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), chance.choice(["\n", "\r\n"])
            writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
            header = [(*names, "follow_id", "created_at")] if names else []
            writer.writerows([row[column] for column in order] for row in header + rows)
            content = text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig"]))
            yield chance.choice([bytes, gzip.compress])(content), "p,q" if "p" in names else None
    if isinstance(followers[0], int):
        size, entries = max(followers + followees), "".join(f"{one} {other}\n" for one, other in pairs)
        yield f"%%MatrixMarket matrix coordinate pattern general\n{size} {size} {len(pairs)}\n{entries}", None


@pytest.mark.parametrize("seed", range(12))
def test_a_graph_reads_back_the_same_in_every_form(save, seed):
    chance = random.Random(seed)
    ids = [[number, f"é{number}", f"n{number}@a.test"][seed % 3] for number in range(1, chance.randint(5, 20))]
    pairs = [tuple(chance.choices(ids, k=2)) for _ in range(chance.randint(60, 150))]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(name for pair in pairs for name in pair))}
    expected = [(numbers[one], numbers[other]) for one, other in dict.fromkeys(pairs) if one != other]
    for content, columns in forms_of(pairs, chance):
        graph = read_graph(save(content), columns=columns)
        assert list(zip(graph.followers.tolist(), graph.followees.tolist(), strict=True)) == expected, content


def test_graph_shows_the_reading_and_ids_stay_text(save):
    path = str(save("key,a,b\n1,ant,\x1b[2Jzed\n2,bee,\x1b[2Jzed\n"))
    shown = CliRunner().invoke(app, ["graph", path, "--columns", "a,b"]).stdout
    for words in ("column 'a' follows column 'b'", "one way", "zed', with 2 followers", "'ant' follows '\\x1b[2Jzed'"):
        assert words in shown
    assert "\x1b" not in shown
    document = json.loads(CliRunner().invoke(app, ["graph", path, "--columns", "3,2", "--json"]).stdout)
    assert (document["columns"], document["top_account"]) == (["b", "a"], "ant")


def test_a_command_that_takes_a_graph_says_how_it_read_it(save):
    path = save(star("a,b", "19,{fan}", range(20, 60)))
    result = CliRunner().invoke(app, ["model", "--graph", str(path), "--columns", "b,a", "--impl", "pull", "--json"])
    assert result.stderr.count("column 'b' follows column 'a', one way; the top account is '19', with 40") == 1
    assert json.loads(result.stdout)


def test_a_workload_holds_columns_only_if_they_are_given():
    def dataset(*assignments):
        return resolve_workload("feed/steady", SYSTEMS, Adjustments(assignments)).dataset

    assert "columns" not in dataset("dataset.graph=g.csv")
    assert dataset("dataset.graph=g.csv", "dataset.columns=2,1")["columns"] == "2,1"
    with pytest.raises(InputError, match="add --graph"):
        dataset("dataset.columns=2,1")


def with_third_column(name, *cells):
    rows = [f"{fan},19,{cell}\n" for fan, cell in zip((11, 12, 13), cells, strict=True)]
    return f"follower_id,followee_id,{name}\n" * bool(name) + "".join(rows)


NOT_ALL_FOLLOWS = {
    "status": (with_third_column("status", "accepted", "pending", "accepted"), "line 3: column 'status' says"),
    "all pending": (with_third_column("State", *["PENDING"] * 3), "line 2: column 'State'"),
    "codes": (with_third_column("status", 1, 1, 0), "line 4: column 'status' holds both '1' and '0'"),
    "deleted": (with_third_column("deleted_at", "", "2026-01-01", ""), "'deleted_at' holds both an empty cell"),
    "not yet accepted": (with_third_column("acceptedAt", "2026-01-01", "2026-01-02", "NULL"), "line 4"),
    "a flag": (with_third_column("is_blocked", "f", "f", "t"), "'is_blocked'"),
    "events": (with_third_column("action", "follow", "follow", "unfollow"), "'action'"),
    "topics": (with_third_column("target_type", "User", "Topic", "User"), "'target_type'"),
    "kinds": (with_third_column("type", "friend", "block", "friend"), "'type' says 'block'"),
    "no header": (with_third_column("", "accepted", "accepted", "blocked"), "column 3 says 'blocked'"),
    "late": ("from,to,state\n" + "11,19,1\n12,19,1\n" * 100 + "13,19,2\n", "line 202"),
    "parquet": (parquet(src=[11, 12, 13], dst=[19] * 3, deleted=[False, True, False]), "row 2: column 'deleted'"),
}


@pytest.mark.parametrize("form", NOT_ALL_FOLLOWS)
def test_rows_that_may_not_be_follows_are_refused_until_the_columns_are_named(save, form):
    content, cause = NOT_ALL_FOLLOWS[form]
    with pytest.raises(InputError, match=f"{cause}.*--columns 1,2 "):
        read_graph(save(content))
    assert_is_star(read_graph(save(content), columns="1,2"))


@pytest.mark.parametrize(
    "content",
    [
        with_third_column("status", "accepted", "Accepted", "accepted"),
        with_third_column("deleted_at", "", "NULL", "\\N"),
        with_third_column("accepted_at", "2026-01-01", "2026-01-02", "2026-01-03"),
        with_third_column("muted", "t", "f", "f"),
        with_third_column("follower_name", "ant", "blocked", "cat"),
        star("id,followable_type,followable_id,follower_type,follower_id,blocked", "{key},User,19,User,{fan},f"),
        parquet(src=[11, 12, 13], dst=[19] * 3, type=["follow"] * 3, deleted_at=[None] * 3),
    ],
    ids=range(7),
)
def test_a_table_whose_rows_are_all_follows_is_read(save, content):
    assert_is_star(read_graph(save(content)))


def test_a_mutual_row_goes_both_ways(save):
    assert read_graph(save(with_third_column("is_mutual", "true", "false", "false"))).follows == 4
