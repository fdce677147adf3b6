import pytest

from fanbench.core.requests import Step
from fanbench.core.script import ScriptStep
from fanbench.generator.cookies import cookie_header, with_cookies
from fanbench.generator.steps import CompiledStep
from fanbench.generator.target import Target

JAR = [(b"sid", b"/", b"old")]


@pytest.mark.parametrize(
    ("path", "header"),
    [
        (b"/", b"all=1"),
        (b"/cart", b"all=2; here=3; all=1"),
        (b"/cart/7", b"all=2; here=3; all=1"),
        (b"/cartoon", b"all=1"),
    ],
)
def test_a_cookie_goes_to_its_path_and_the_longest_path_comes_first(path, header):
    given = [b"all=1; Path=/; Secure; Domain=elsewhere.invalid", b" all = 2 ;PATH=/cart", b"here=3"]
    assert cookie_header(with_cookies([], given, b"/cart/add"), path, ()) == header


@pytest.mark.parametrize(
    "attributes",
    [
        b"Max-Age=0",
        b"max-age=-1; Expires=Fri, 31 Dec 9999 23:59:59 GMT",
        b"Expires=Thu, 01 Jan 1970 00:00:00 GMT",
        b"expires=Thu, 01-Jan-1970 00:00:01 GMT",
        b"expires=Thu, 01 Jan 1970 00:00:00 -0000",
        b"Expires=Thursday, 01-Jan-70 00:00:01 GMT",
        b"Expires=Thu Jan  1 00:00:00 1970",
        b"Expires=Wed, 31 Dec 1969 23:59:59 GMT",
        b"expires=Mon, 01 Jan 0001 00:00:00 GMT",
        b"Max-Age=soon; Expires=Thu, 1 Jan 1970 00:00:00 UTC",
    ],
)
def test_a_reply_deletes_a_cookie(attributes):
    assert with_cookies(JAR, [b"sid=deleted; " + attributes], b"/logout") == []
    assert with_cookies(JAR, [b"sid=; Path=/other; " + attributes], b"/logout") == JAR


@pytest.mark.parametrize(
    "attributes",
    [
        b"Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
        b"Max-Age=" + b"9" * 5_000,
        b"Expires=Fri, 31-Dec-9999 23:59:59 GMT",
        b"Expires=Fri, 31 Dec 9999 23:59:59 -2300",
        b"Expires=Thu, 01 Jan 99999999999999999999 00:00:00 GMT",
        b"Expires=Thu, 41 Jan 1970 00:00:00 GMT",
        b"Expires=\xff",
        b"Expires",
    ],
    ids=lambda attributes: ascii(attributes[:40]),
)
def test_a_reply_replaces_a_cookie_and_leaves_the_shared_jar_alone(attributes):
    shared = list(JAR)
    assert with_cookies(shared, [b"sid=new; " + attributes], b"/") == [(b"sid", b"/", b"new")]
    assert shared == JAR


def test_the_jar_is_bounded_and_takes_nothing_that_would_break_a_request():
    assert with_cookies(JAR, [b"a=b\r\n X: y", b"a=\0", b"bare", b"=b", b"a=" + b"b" * 4_096], b"/") == JAR
    jar = with_cookies([], [b"c%d=1" % number for number in range(500)], b"/")
    assert (len(jar), jar[-1][0]) == (180, b"c499")


def test_a_steps_own_cookie_header_joins_the_jar_and_wins():
    step = Step(path="/cart?a=/b", headers={"cookie": "sid=${v}; theme=dark"})
    compiled = CompiledStep(ScriptStep(step), Target("shop.test", 80, prefix="/api"), False)
    lines = compiled.request({"v": "mine"}, [(b"cart", b"/api/cart", b"7"), *JAR]).split(b"\r\n")
    assert [line for line in lines if line.lower().startswith(b"cookie")] == [b"cookie: cart=7; sid=mine; theme=dark"]
