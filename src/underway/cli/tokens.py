"""This module replaces one cluster's tokens, so that any two of its pods have one in common throughout."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

import msgspec

from underway.api import GROUP, names, timestamp
from underway.cli.installation import Installation
from underway.cli.reach import ask_pod
from underway.core import Refused, Unavailable
from underway.core.kube import POD, SECRET, Forbidden, Kube, NotFound, Pod, Secret, if_unchanged
from underway.core.web import DIGESTS_PATH, for_onlookers, join_tokens, new_token, split_tokens, tokens_digest

_HOLDERS = "masters", "agent", "router", "role"
_NUDGE_ANNOTATION = f"{GROUP}/tokens-awaited"
_ANSWER_S = 5.0
_POLL_S = 0.5
_AT_ONCE = 16
_NAMED = 5


async def rotate_tokens(underway: Installation, tell: Callable[[str], None], timeout_s: float) -> None:
    """Add new tokens beside the old, and remove the old once every pod has the new.

    The Secret is the only state, so a second run goes on where a first has ended.
    """
    kube = underway.kube
    if (secret := await kube.get(SECRET, names.TOKENS)) is None:
        raise Refused(f"there is no Secret {names.TOKENS} in {kube.namespace}; are -n and --context right?")
    if missing := [each for each in names.TOKEN_PURPOSES if not split_tokens(secret.text().get(each, ""))]:
        raise Refused(f"Secret {names.TOKENS} has no token {missing[0]}; `helm upgrade` makes it again")
    delivery = _Delivery(kube, tell, timeout_s)
    await delivery.wait_for(secret)
    if (both := with_new_tokens(secret.text())) != secret.text():
        tell("adding new tokens beside the old")
        await delivery.wait_for(secret := await _store(kube, secret, both))
    tell("removing the old tokens")
    await delivery.wait_for(await _store(kube, secret, without_old_tokens(both)))


def with_new_tokens(entries: Mapping[str, str]) -> dict[str, str]:
    """Add a token for each purpose, unless a rotation that was cut short has done so."""
    held = {purpose: split_tokens(entries[purpose]) for purpose in names.TOKEN_PURPOSES}
    added = {purpose: join_tokens([*each, new_token()]) for purpose, each in held.items() if len(each) < 2}
    return {**entries, **added}


def without_old_tokens(entries: Mapping[str, str]) -> dict[str, str]:
    return {**entries, **{purpose: split_tokens(entries[purpose])[-1] for purpose in names.TOKEN_PURPOSES}}


async def _store(kube: Kube, secret: Secret, entries: Mapping[str, str]) -> Secret:
    return await kube.patch(SECRET, secret.name, if_unchanged(secret, {"stringData": entries}))


class _Delivery:
    def __init__(self, kube: Kube, tell: Callable[[str], None], timeout_s: float) -> None:
        self._kube = kube
        self._tell = tell
        self._timeout_s = timeout_s
        self._now = asyncio.get_running_loop().time
        self._deadline = self._now() + timeout_s
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def wait_for(self, secret: Secret) -> None:
        """Return once all who show or check the tokens have exactly those of `secret`."""
        served: set[str] = set()
        said = None
        while behind := await self._behind(secret, served):
            more = f" and {len(behind) - _NAMED} more" if len(behind) > _NAMED else ""
            if (why := f"waiting for {', '.join(behind[:_NAMED])}{more}") != said:
                self._tell(said := why)
            if self._now() >= self._deadline:
                raise Unavailable(
                    f"not done after {self._timeout_s:g} s, and the same command goes on from here: {why}"
                )
            await asyncio.sleep(_POLL_S)
            present = await self._kube.get(SECRET, secret.name)
            if present is None or present.data != secret.data:
                raise Unavailable(f"someone else has changed the Secret {secret.name}; run this again")

    async def _behind(self, secret: Secret, served: set[str]) -> list[str]:
        """Name those who lack the tokens. `served` gathers the pods that need not be asked again."""
        pods = await self._holders()
        asked = [pod for pod in pods if pod.metadata.uid not in served]
        answers = await asyncio.gather(*(self._lack(pod, secret) for pod in asked))
        served.update(pod.metadata.uid for pod, lack in zip(asked, answers, strict=True) if lack is None)
        behind = [lack for lack in answers if lack]
        if any(pod.metadata.labels[names.COMPONENT_LABEL] == "masters" for pod in pods):
            derived = await self._kube.get(SECRET, names.ONLOOKER)
            if derived and derived.text().get("api") != for_onlookers(secret.text()["api"]):
                behind.append(f"the Secret {names.ONLOOKER}")
        return behind

    async def _holders(self) -> Sequence[Pod]:
        """List the pods that have mounted the tokens. One that a dead node cannot end does not count."""
        now = timestamp(datetime.now(UTC))
        return [
            pod
            for component in _HOLDERS
            for pod in await self._kube.list(POD, {names.COMPONENT_LABEL: component})
            if pod.spec.node_name and not pod.ended and not pod.overdue(now)
        ]

    async def _lack(self, pod: Pod, secret: Secret) -> str | None:
        async with self._turns:
            if (held := await self._digests(pod)) is None:
                return f"{pod.name} (no answer)"
            if all(tokens_digest(secret.text().get(purpose, "")) == each for purpose, each in held.items()):
                return None
            # Any change to a pod makes its kubelet refresh the mounts. Without that it takes a minute or two.
            with contextlib.suppress(Forbidden, NotFound):
                nudge = {_NUDGE_ANNOTATION: timestamp(datetime.now(UTC))}
                await self._kube.patch(POD, pod.name, {"metadata": {"annotations": nudge}})
            return pod.name

    async def _digests(self, pod: Pod) -> dict[str, str] | None:
        try:
            async with asyncio.timeout(_ANSWER_S):
                code, content = await ask_pod(self._kube, pod.name, DIGESTS_PATH, {})
        except (Unavailable, TimeoutError):
            return None
        if code == 403:
            raise Refused(f"cannot ask {pod.name} which tokens it has: you may not get pods/proxy")
        # The API server's own answers are JSON, as for a pod that has just gone.
        if code == 404 and not content.startswith(b"{"):
            raise Refused(
                f"{pod.name} runs an Underway that knows one token at a time; upgrade this cluster first"
            )
        return msgspec.json.decode(content, type=dict[str, str]) if code == 200 else None
