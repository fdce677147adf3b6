import pytest

from fanbench.advisor.inputs import question_from
from fanbench.cli.question_flags import QuestionFlags
from fanbench.core.errors import InputError
from fanbench.systems.feed.graph.follower_ranges import Range, parse_range
from fanbench.systems.feed.graph.histograms import read_histogram

CLEAN = "followers,accounts\n0,5000\n10,2000\n1500,3\n"


def read(tmp_path, text, users=None):
    (path := tmp_path / "followers.csv").write_bytes(text.encode())
    found = read_histogram(path, users).histogram
    return [row for row in zip(found.followers.tolist(), found.accounts.tolist(), strict=True) if row[1]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Our users\n\nFollower count;Users\n0;5,000\n;\n10;2 000\n1.5k;3\nTotal;7003\n",
        'count\tshare\tFOLLOWERS\n5e3\t71%\t0\n2000.0\t29%\t10\n3\t0%\t"1,500+"\n0\t0%\t1M\n',
    ],
)
def test_a_histogram_reads_the_same_however_it_was_saved(text, tmp_path):
    assert read(tmp_path, text) == [(0, 5000), (10, 2000), (1500, 3)]


@pytest.mark.parametrize("span", ["9-999", "9 \N{EN DASH} 999", "9 to 999", "9..999"])
def test_a_range_stands_for_its_geometric_middle(span, tmp_path):
    assert read(tmp_path, f"followers,accounts\n{span},500\n") == [(99, 500)]


def test_users_beyond_the_file_have_no_followers(tmp_path):
    assert read(tmp_path, "followers,accounts\n900,2\n", users=1000) == [(900, 2), (0, 998)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("10,1.500", "thousands or a fraction"),
        ("10,2.5", "not a whole number"),
        ("-5,100", "-5"),
        ("many,100", "many"),
        ("90-10,100", "backwards"),
        ("0,100", "no account has a follower"),
        ("900,2", "give --users"),
        ("1,9B\n2,9B", "the limit"),
        ("1,1e99", "at most"),
        ("10,", "no accounts"),
    ],
)
def test_a_histogram_that_cannot_be_right_is_refused_with_the_cause(rows, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, f"followers,accounts\n{rows}\n")


@pytest.mark.parametrize(
    ("low", "high", "texts"),
    [
        (None, 99, ["<100", "< 100", "under 100", "<=99", "\u226499", "99 or fewer", "(-inf, 99]", "(,100)"]),
        (1001, None, [">1000", "over 1k", "more than 1,000 followers", "(1000.0, inf]", "(1e+03,Inf]"]),
        (1000, None, [">=1000", "1k+", "1 000 or more", "[1000,)", "[1000, inf)"]),
        (1, 100, ["(0, 100]", "(0,100]", "(0.999, 100.0]", "[1, 101)", "]0;100]", "1 to <101"]),
        (0, 100, ["(-0.001, 100.0]", "[0,100]", "0 \N{EM DASH} 100"]),
        (1001, 10_000, ["(1e+03,1e+04]", "(1,000, 10,000]", "1,001-10,000", "1001-10k"]),
        (1_500_000, 2_000_000, ["1.5-2M", "1,5 - 2 Mio", "1.5M-2M", "1.5 to 2 million"]),
        (1_200_000, 1_200_000, ["1.200.000", "12,00,000", "1\u2019200\u2019000", "1\u202f200\u202f000", "1,2E+06"]),
        (5000, 5000, ["5,000.00", "5.000,00", "5000,0", "5_000"]),
    ],
)
def test_ranges_and_counts_as_people_and_programs_write_them(low, high, texts):
    assert {text: parse_range(text) for text in texts} == dict.fromkeys(texts, Range(low, high))


@pytest.mark.parametrize(
    ("rows", "in_full"),
    [
        ("0-999,8M\n1-5M,3", "0-999,8M\n1000000-5000000,3"),
        ("10-100k,2\n<1k,8M\n1-10k,70", "10000-100000,2\n0-999,8M\n1000-10000,70"),
        ("0-499,8M\n500-1k,70", "0-499,8M\n500-1000,70"),
        ("<100,8000\n100-999,700\n>1000,2", "0-99,8000\n100-999,700\n1001,2"),
        ("<10,8000\n<100,700\n<1000,2", "0-9,8000\n10-99,700\n100-999,2"),
        ('"(0, 100]",8000\n"(100, 1000]",70', "1-100,8000\n101-1000,70"),
        ("0,2.000.000\n1.500,1.200", "0,2000000\n1500,1200"),
        *(
            (f"5,800\n70,2\n{total},802", "5,800\n70,2")
            for total in ("Grand Total", "All", "Gesamtergebnis", "NULL", "")
        ),
        ("5,800\nSubtotal,800\n70,2\nSubtotal,2\n(blank),", "5,800\n70,2"),
    ],
)
def test_a_row_is_read_with_the_rows_around_it(rows, in_full, tmp_path):
    assert read(tmp_path, f"followers,accounts\n{rows}\n") == read(tmp_path, f"followers,accounts\n{in_full}\n")


@pytest.mark.parametrize(
    "text",
    [
        "Row Labels,Count of user_id\n5,800\n70,2\nGrand Total,802\n",
        '"","followers","Freq"\n"1","5",800\n"2","70",2\n',
        " follower_bucket | count\n-----------------+------\n 5 | 800\n 70 | 2\n(2 rows)\n",
        "followers,percent,cumulative,n\n5,99.8%,800,800\n70,0.2%,802,2\n",
    ],
)
def test_the_tables_of_pivots_r_and_sql(text, tmp_path):
    assert read(tmp_path, text) == [(5, 800), (70, 2)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,8M\n1-10k,70", "line 3: .*'1-10k'.*write 1-10000 or 1000-10000"),
        ("1-10k,8M\n10k-50k,70", "line 2: .*one end or of both"),
        *((f"0,80\n{date},7", "line 3: .*a date.*1 to 10") for date in ("10-Jan", "Oct-99", "1/10/2026", "2026-01-10")),
        ("0,80\n01.10.2026,7", "line 3: .*a date"),
        ("0,8M\n46032,70\n11-99,7\n100-999,2", "line 3: .*'46032'.*a date"),
        ("0,80%\n10,20%", "line 2: .*'80%'.*give numbers of accounts"),
        ("<10,800\n<100,870", "line 3: .*overlaps '<10'"),
        ("10+,800\n100+,70", "line 3: .*overlaps '10\\+'"),
        ("0-10,800\n0-100,870", "line 3: .*overlaps"),
        ("0,800\n1-9,870\n10-99,875\n100,875", "line 5: .*running total"),
        ("0,800\n1-9,870\nTotal,870", "line 4: .*add up to 1,670"),
        ("5,800\nNULL,30", "line 3: .*no number of followers"),
        ('"(1,000,5,000]",8000', "line 2: .*told apart"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line_and_a_fix(rows, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"followers,accounts\n{rows}\n")


def test_a_question_says_how_its_histogram_was_read(tmp_path, capsys):
    (path := tmp_path / "sizes.csv").write_text("followers,accounts\n10,8000\n\n500+,2\nTotal,8002\n")
    question_from(QuestionFlags(histogram=path).inputs())
    assert capsys.readouterr() == (
        "",
        "Read sizes.csv as 8,002 accounts with 81,000 follows; the top account has 500 followers, the low end of its "
        "range (line 4, '500+'); rows used: 2; skipped as totals or empty: 2.\n",
    )


def test_a_total_shows_that_rising_counts_are_not_cumulative(tmp_path):
    assert read(tmp_path, "followers,accounts\n1,5\n2,6\n3,7\n4,8\nTotal,26\n") == [(1, 5), (2, 6), (3, 7), (4, 8)]
