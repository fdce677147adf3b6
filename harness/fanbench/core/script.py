"""What the generator needs to build requests while it runs, because they depend on replies or on secrets.

A script goes to the generators and is never saved.
"""

from collections.abc import Mapping

from msgspec import Struct

from fanbench.core.requests import Step


class Typed(Struct, frozen=True, gc=False):
    """A value whose text would be taken for another type in JSON, such as the string "7", or an object."""

    text: str
    json: str


Value = str | Typed
Values = Mapping[str, Value]
"""By the name that a template uses: `n`, `account.user` or `env.TOKEN`."""
Cookie = tuple[bytes, bytes, bytes]
"""Its name, path and value."""


class ScriptStep(Struct, frozen=True):
    step: Step
    operation: int = -1
    file_body: bytes = b""


class Flow(Struct, frozen=True):
    """A journey, or a request that stands alone. In the latter, the flow and its step are the same operation."""

    operation: int
    steps: list[ScriptStep]
    drawn: list[str]
    """The names of the values that each row of the trace holds."""

    @property
    def is_journey(self) -> bool:
        return self.operation != self.steps[0].operation


class Session(Struct, frozen=True):
    """What one run through the set-up starts from, or ends with."""

    values: dict[str, Value] = {}
    cookies: list[Cookie] = []


class Script(Struct, frozen=True, kw_only=True):
    flows: list[Flow]
    """A row of the trace is a MessagePack array of a flow's position, a session's, and the drawn values."""
    setup: list[ScriptStep] = []
    sessions: list[Session] = []
    """There is one for each row of the file of accounts, or else just one."""
    accounts_file: str = ""
    environment: dict[str, Value] = {}
    setup_environment: dict[str, Value] = {}
    """This is kept apart, so that a password for logging in does not travel to load workers."""
