"""Engines that run under the script that is process 1 of their pod, for the suite."""

import signal


class ContainerSubject:
    def __init__(self, pod, connect):
        self._pod, self._connect = pod, connect
        self.driver, self.access, self.address = pod.driver, pod.access(), pod.address
        self.crash, self.set_aside, self.remove = pod.kill, pod.set_aside, pod.remove

    async def client(self):
        return await self._connect(self._pod)

    async def restart(self):
        await self._pod.stop()
        await self._pod.start()

    async def erase(self):
        await self._pod.stop()
        await self._pod.erase()
        await self._pod.start()

    def freeze(self):
        self._pod.signal_all(signal.SIGSTOP)

    def thaw(self):
        self._pod.signal_all(signal.SIGCONT)


class ContainerRig:
    def __init__(self, create, connect):
        """`create` makes a pod of a name, and `connect` an application's client of one."""
        self._create, self._connect = create, connect

    async def launch(self, name):
        pod = self._create(name)
        await pod.start()
        return ContainerSubject(pod, self._connect)
