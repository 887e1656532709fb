"""This module notices that Underway's own image cannot be pulled, where Helm would only time out."""

from collections.abc import Iterable

from underway.core.kube import Pod

_DETAIL = 160


def pull_failure(pods: Iterable[Pod]) -> str | None:
    """Describe the first failed pull among these pods, with its remedy."""
    for pod in pods:
        # An init container that a webhook has added does not run our image.
        if (waiting := pod.pull_failure) and waiting == pod.containers[-1].state.waiting:
            # The runtime wraps the cause in several layers that repeat the name.
            detail = waiting.message.rpartition('": ')[2][-_DETAIL:] or waiting.reason
            return (
                f"node {pod.spec.node_name} cannot pull {pod.spec.containers[0].image} ({detail})."
                " No image of Underway is published: build its Containerfile, push or load the result,"
                " and name it with `underway install --image REPOSITORY[:TAG]`"
            )
    return None
