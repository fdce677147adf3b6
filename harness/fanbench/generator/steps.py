"""One pass through a list of steps: it builds each request, and takes values and cookies from each reply. No I/O."""

from collections.abc import Collection

import msgspec

from fanbench.core.history import PASSED
from fanbench.core.script import Cookie, Script, ScriptStep, Value
from fanbench.core.units import NS_PER_S
from fanbench.generator.checks import ReplyCheck
from fanbench.generator.connection import Reply
from fanbench.generator.cookies import cookie_header, with_cookies
from fanbench.generator.target import Target
from fanbench.generator.templates import RequestTemplate, link_in, link_key, resolved_link, text_of

_decode_row = msgspec.msgpack.Decoder(tuple[int, int, list[Value]]).decode


def links_of(script: Script) -> set[str]:
    """Returns the names of the values that are the whole path of some step."""
    steps = [*script.setup, *(step for flow in script.flows for step in flow.steps)]
    return {name for each in steps if (name := link_in(each.step.path))}


class CompiledStep:
    def __init__(self, scripted: ScriptStep, target: Target, own_hosts: bool, links: Collection[str] = ()) -> None:
        step = scripted.step
        self.name, self.think_ns = step.name, round(step.think_s * NS_PER_S)
        self.check = ReplyCheck(step)
        self.links = [name for name in step.extract if name in links]
        self._template = RequestTemplate(step, scripted.file_body, target.prefix)
        self._target, self._own_hosts = target, own_hosts
        self.is_head = self._template.method == "HEAD"
        given = {name.lower(): (name, value) for name, value in step.headers.items()}
        self.closes = "connection" in given and "close" in given["connection"][1].lower()
        name, own_cookies = given.get("cookie", ("", ""))
        self._own_header = f"\r\n{name}: ".encode() if name else b""
        self._own_cookies = {each.partition("=")[0].strip().encode() for each in own_cookies.split(";")}

    def request(self, values: dict[str, Value], jar: list[Cookie]) -> bytes:
        request = self._target.addressed([self._template.encode(values)], self._own_hosts)[0]
        if not jar or not (cookies := cookie_header(jar, _path_of(request), self._own_cookies)):
            return request
        if self._own_header:
            return request.replace(self._own_header, b"%b%b; " % (self._own_header, cookies), 1)
        return request.replace(b"\r\n", b"\r\nCookie: %b\r\n" % cookies, 1)


def _path_of(request: bytes) -> bytes:
    return request[request.index(b" ") + 1 : request.index(b" HTTP/")].partition(b"?")[0]


class JourneyState:
    __slots__ = ("at", "jar", "steps", "values")

    def __init__(self, steps: list[CompiledStep], values: dict[str, Value], jar: list[Cookie]) -> None:
        self.steps, self.values, self.jar = steps, values, jar
        self.at = 0
        """The position of the step that is to be sent, or in flight."""

    def request(self) -> bytes:
        return self.steps[self.at].request(self.values, self.jar)

    def take_reply(self, request: bytes, reply: Reply) -> str | None:
        """Returns what `ReplyCheck.failure` does. If the reply passed, the journey moves on to its next step."""
        step = self.steps[self.at]
        cause = step.check.failure(reply, self.values)
        if cause == PASSED:
            self.at += 1
            for name in step.links:
                self.values[link_key(name)] = resolved_link(text_of(self.values[name]), request)
            if reply.headers and (set_cookies := reply.header(b"set-cookie")):
                self.jar = with_cookies(self.jar, set_cookies, _path_of(request))
        return cause


class Flows:
    def __init__(self, script: Script, target: Target, own_hosts: bool) -> None:
        self._script, links = script, links_of(script)
        self.steps = [[CompiledStep(step, target, own_hosts, links) for step in flow.steps] for flow in script.flows]

    def begin(self, row: bytes) -> JourneyState:
        script, (flow, session, drawn) = self._script, _decode_row(row)
        values = script.environment | script.sessions[session].values
        values.update(zip(script.flows[flow].drawn, drawn, strict=False))
        return JourneyState(self.steps[flow], values, script.sessions[session].cookies)
