"""Checks what reached the notification sink and the object store."""

from statistics import fmean

import msgspec

from fanbench.core.history import is_ok
from fanbench.generator.connection import MAX_KEPT_REPLY_BYTES
from fanbench.systems.feed.oracle import FOREVER, NO_ID, Window
from fanbench.systems.feed.spec import Operation as FeedOperation
from fanbench.systems.feed.texts import TRACED
from fanbench.systems.social.api.contract import MOST_NOTIFICATIONS, CountedPost, Notification, Notifications
from fanbench.systems.social.checks.trial import TrialChecks
from fanbench.systems.social.requests import media_content, media_id
from fanbench.systems.social.spec import Operation

_MOST_MEDIA, _MOST_MEDIA_BYTES = 30, 5_000_000


def notifications_afterwards(trial: TrialChecks) -> None:
    budget, sizes = trial.settings.payload_budget, dict[str, int]()
    for reader in trial.readers:
        where, ids = f"user {reader}'s list of notifications", []
        _, may = trial.oracle.sources(reader, Window(-FOREVER, FOREVER))
        for raw in trial.ask(reader, f"/v1/notifications?limit={MOST_NOTIFICATIONS}", Notifications).items:
            told = trial.decoded(bytes(raw), Notification, where)
            post, sizes[told.post_id] = trial.oracle.post_with(told.text), len(raw)
            if post is None or post.origin != TRACED or post.author != told.author_id or post.author not in may:
                trial.wrong("wrong notification", f"{where} has {told.text[:40]!r}, which no followee had posted")
                continue
            whole = Notification(told.post_id, post.author, trial.dataset.texts.draft(TRACED, post.number).text)
            must_be_cut = trial.settings.payload == "fitted" and len(msgspec.json.encode(whole)) > budget
            is_cut = len(raw) <= budget and whole.text.startswith(told.text.removesuffix("…"))
            if not (is_cut if must_be_cut else told == whole) or str(post.post_id) not in (told.post_id, str(NO_ID)):
                trial.wrong("wrong notification", f"{where} has post {told.post_id} altered, or in {len(raw)} bytes")
            ids.append(int(told.post_id) if told.post_id.isdecimal() else 0)
        if len(set(ids)) < len(ids):
            trial.wrong("doubled post", f"{where} has a post twice")
        steady = trial.oracle.steady_sources(reader)
        due = [post.post_id for post in trial.new_posts if post.author in steady]
        trial.nothing_skipped(where, ids, due, to_the_end=len(ids) < MOST_NOTIFICATIONS)
        trial.checked["notifications"] += len(ids)
    if sizes:
        trial.scores["largest_payload"] = max(sizes.values())
        trial.scores["payloads_over_budget"] = 100 * fmean(size > budget for size in sizes.values())


def media_afterwards(trial: TrialChecks) -> None:
    size = trial.dataset.spec.media_size
    uploads = [write for write in trial.record.of[Operation.upload] if is_ok(write.status)]
    for upload in uploads[:: 1 + len(uploads) // min(_MOST_MEDIA, 1 + _MOST_MEDIA_BYTES // size)]:
        name = media_id(upload.actor, upload.subject)
        reply, content = trial.fetch(1, f"/v1/media/{name}"), media_content(upload.subject, size)
        # Only so much of a reply is kept.
        if not is_ok(reply.status) or reply.body != content[:MAX_KEPT_REPLY_BYTES]:
            trial.wrong("lost upload", f"media {name} has status {reply.status} and other bytes than were uploaded")
        trial.checked["final_media"] += 1
    attached = {write.row: write.subject for write in trial.record.of[FeedOperation.publish] if write.subject}
    for post in [post for post in trial.new_posts if post.number in attached][:_MOST_MEDIA]:
        shown = trial.ask(1, f"/v1/posts/{post.post_id}", CountedPost).post.media_ids
        if shown != [media_id(post.author, attached[post.number] - 1)]:
            trial.wrong("altered post", f"post {post.post_id} has the media {shown}, which it was not given")
