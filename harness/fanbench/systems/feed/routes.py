"""The feed's contract, as a routes file sees it."""

from msgspec.structs import replace

from fanbench.core.deployment import USER_HEADER
from fanbench.core.routes import ContractRoute, Listing
from fanbench.core.workload import Workload
from fanbench.systems.feed.api.settings import Settings

_USER = {"user": f"header.{USER_HEADER}"}
_PAGE = Listing(
    name="items", fields=["post_id", "author_id", "text"], unread={"created_at": 0}, cursor="next_cursor", limit="limit"
)


def contract_routes(workload: Workload) -> list[ContractRoute]:
    def write(name: str, method: str, path: str, needed_for: str = "", **values: str) -> ContractRoute:
        if not needed_for and workload.load.per_second.get(name):
            needed_for = f"because the workload sends it; --set load.per_second.{name}=0 leaves it out, unchecked"
        return ContractRoute(
            name=name,
            method=method,
            path=path,
            values=_USER | values,
            operations=[name],
            needed_for=needed_for,
            status=204,
        )

    first_page = ContractRoute(
        name="read_feed",
        path="/v1/feed",
        values=_USER | {"limit": "query.limit"},
        defaults={"limit": str(Settings().page_size)},
        operations=["read_feed"],
        needed_for="to read the feeds back",
        listing=_PAGE,
    )
    later_page = replace(
        first_page,
        name="read_more",
        values=first_page.values | {"cursor": "query.cursor"},
        operations=["read_more"],
        replies_like=first_page.name,
    )
    publish = write("publish", "POST", "/v1/posts", "to seed the service", text="json.text")
    return [
        later_page,
        first_page,
        replace(publish, status=201, fields=["post_id"]),
        write("delete", "DELETE", "/v1/posts/(?P<post_id>[^/]+)", post_id="path"),
        write("follow", "POST", "/v1/follow", "to seed the service", other="json.user_id"),
        write("unfollow", "DELETE", "/v1/follow/(?P<other>[^/]+)", other="path"),
        write("mute", "POST", "/v1/mute", other="json.user_id"),
        write("block", "POST", "/v1/block", other="json.user_id"),
    ]
