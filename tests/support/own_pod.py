"""What an operator would read off its own pod, for tests that run it outside one."""

from underway.api import OwnPodSettings
from underway.core.kube import Container, Own


class GivenOwnPod:
    settings = OwnPodSettings()

    async def read(self):
        return Own(Container(image="underway:1"))
