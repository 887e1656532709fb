"""A person sends these commands to a sub-domain's roles. Each is declared once, and serves both layouts."""

from abc import abstractmethod
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar

from msgspec import Struct

from underway.api import Record
from underway.availability import HealthChecker
from underway.datasets.operator import DatasetOperators

Answer = TypeVar("Answer")
Addressee = Literal["operator", "health", "datasets"]


class Accepted(Struct, frozen=True):
    """This answer says that a request is in the record. The request's outcome will be there too."""

    revision: int
    target: str


class Operator(Protocol):
    async def switch_over(self, target: str | None) -> Record: ...

    async def fail_over(self, target: str | None, accept_loss: bool, site_down: bool) -> Record: ...

    async def rotate(self, user: str | None, grace_s: int | None) -> dict[str, int]: ...


class Command(Struct, Generic[Answer], frozen=True, tag=True):
    addressee: ClassVar[Addressee]
    answer: ClassVar[Any] = list[str]

    @abstractmethod
    async def perform(self, role: Any) -> Answer:
        """Carry out the command, in whichever process runs the role."""


class SwitchOver(Command[Accepted], frozen=True):
    addressee = "operator"
    answer = Accepted
    target: str | None

    async def perform(self, role: Operator) -> Accepted:
        record = await role.switch_over(self.target)
        assert record.handover is not None
        return Accepted(record.revision, record.handover)


class FailOver(Command[Accepted], frozen=True):
    addressee = "operator"
    answer = Accepted
    target: str | None
    accept_loss: bool
    site_down: bool

    async def perform(self, role: Operator) -> Accepted:
        record = await role.fail_over(self.target, self.accept_loss, self.site_down)
        return Accepted(record.revision, record.active.engine)


class Rotate(Command[dict[str, int]], frozen=True):
    addressee = "operator"
    answer = dict[str, int]
    user: str | None = None
    grace_s: int | None = None

    async def perform(self, role: Operator) -> dict[str, int]:
        return await role.rotate(self.user, self.grace_s)


class Reseed(Command[list[str]], frozen=True):
    addressee = "health"
    engine: str

    async def perform(self, role: HealthChecker) -> list[str]:
        await role.reseed(self.engine)
        return [self.engine]


class RetryEngines(Command[list[str]], frozen=True):
    addressee = "health"
    engine: str | None

    async def perform(self, role: HealthChecker) -> list[str]:
        return await role.retry(self.engine)


class RetryDatasets(Command[list[str]], frozen=True):
    addressee = "datasets"
    dataset: str | None

    async def perform(self, role: DatasetOperators) -> list[str]:
        return await role.retry(self.dataset)


AnyCommand = SwitchOver | FailOver | Rotate | Reseed | RetryEngines | RetryDatasets
