"""This module says how each reason in a status is judged, and where the manual explains it."""

from typing import Literal, NamedTuple

Severity = Literal["failure", "warning", "held", "progress"]
"""A `held` cause waits for a person, as that person wanted."""


class Reason(NamedTuple):
    manual: str | None = None
    """This page and section under docs/ says what to do."""
    wait: Severity = "progress"
    """A wait for this reason has this severity, until it is overdue."""
    own_fault: bool = False
    """This is true if a lost node or cluster cannot be the explanation."""


REASONS = {
    "ActiveDown": Reason("runbooks.md#activedown"),
    "ActiveUnknown": Reason(wait="warning"),
    "AgentSilent": Reason("runbooks.md#agentsilent", wait="warning"),
    "AwaitingApproval": Reason("runbooks.md#awaitingapproval", wait="held", own_fault=True),
    "BindingUnseen": Reason("bindings.md#status"),
    "BudgetSpent": Reason("runbooks.md#health-checks", own_fault=True),
    "ChoiceNeeded": Reason("runbooks.md#choiceneeded", own_fault=True),
    "DatasetFailed": Reason("datasets.md#when-a-load-fails"),
    "DatasetRefused": Reason("datasets.md#when-a-load-fails", own_fault=True),
    "Disabled": Reason("runbooks.md#disabled", own_fault=True),
    "DiskFull": Reason("runbooks.md#diskfull-storagefailing", wait="warning", own_fault=True),
    "Diverged": Reason("runbooks.md#diverged", own_fault=True),
    "DrainBlocked": Reason("runbooks.md#drainblocked"),
    "Dropped": Reason("gitops.md#protect", own_fault=True),
    "EngineAiling": Reason("runbooks.md#health-checks"),
    "EngineBusy": Reason("runbooks.md#enginebusy", wait="warning"),
    "EngineDown": Reason("runbooks.md#enginestarting-enginedown", wait="warning"),
    "EngineFailed": Reason("runbooks.md#health-checks"),
    "EngineStarting": Reason("runbooks.md#enginestarting-enginedown"),
    "Failed": Reason("releases.md#steering"),
    "ForeignData": Reason("runbooks.md#foreigndata", own_fault=True),
    "InvalidSpec": Reason("runbooks.md#invalidspec", own_fault=True),
    "KeepsExiting": Reason("runbooks.md#keepsexiting", wait="warning", own_fault=True),
    "LoginFails": Reason("runbooks.md#loginfails-readonly", wait="warning", own_fault=True),
    "LongTransaction": Reason("pool.md#a-switchover"),
    "MastersSilent": Reason("runbooks.md#failures-that-need-nobody"),
    "MemoryFull": Reason("runbooks.md#memoryfull", wait="warning", own_fault=True),
    "NamespaceDeleted": Reason("upgrading-underway.md#uninstalling"),
    "NoCertificate": Reason("clusters.md#client-tls", wait="warning", own_fault=True),
    "NoLink": Reason("runbooks.md#health-checks"),
    "NoPartner": Reason("runbooks.md#nopartner"),
    "NoPlace": Reason("runbooks.md#noplace", wait="warning"),
    "NoPool": Reason("runbooks.md#nopool", wait="warning", own_fault=True),
    "NoRouter": Reason("runbooks.md#nocertificate-norouter", wait="warning"),
    "NoSpare": Reason("runbooks.md#nospare", own_fault=True),
    "NoWord": Reason("bindings.md#status"),
    "NoWorkload": Reason("bindings.md#status"),
    "NodeNotReady": Reason(wait="warning"),
    "NodeSilent": Reason("runbooks.md#nodesilent"),
    "NotBindable": Reason("bindings.md#status"),
    "OneWayDoor": Reason("runbooks.md#onewaydoor", wait="held", own_fault=True),
    "OtherFormat": Reason("runbooks.md#otherformat", own_fault=True),
    "OtherVersion": Reason("runbooks.md#otherversion", own_fault=True),
    "OutOfMemory": Reason("runbooks.md#outofmemory", wait="warning", own_fault=True),
    "OutOfSync": Reason("runbooks.md#health-checks"),
    "OutsideWindow": Reason(wait="held"),
    "Parked": Reason("runbooks.md#parked"),
    "PartnerUnknown": Reason(wait="warning"),
    "PartnerUnreachable": Reason("runbooks.md#partnerunreachable", wait="warning"),
    "PasswordRefused": Reason("security.md#the-credentials-secret", wait="warning", own_fault=True),
    "PasswordsBehind": Reason("users.md#who-is-behind"),
    "Paused": Reason("runbooks.md#paused", wait="held", own_fault=True),
    "PodRefused": Reason("runbooks.md#podrefused", wait="warning", own_fault=True),
    "ProjectionFailed": Reason("bindings.md#status"),
    "ReadOnly": Reason("runbooks.md#loginfails-readonly", wait="warning", own_fault=True),
    "RecordBehind": Reason("runbooks.md#recordbehind", wait="warning"),
    "RestartPending": Reason(own_fault=True),
    "RoleAbsent": Reason("runbooks.md#rolestarting-roleabsent", wait="warning"),
    "RoleStarting": Reason("runbooks.md#rolestarting-roleabsent"),
    "RouteRejected": Reason("routes.md#rejections"),
    "SecretFailed": Reason("bindings.md#status"),
    "SecretMissing": Reason("security.md#the-credentials-secret", wait="warning", own_fault=True),
    "Seeding": Reason("runbooks.md#seeding"),
    "SetAside": Reason("runbooks.md#setaside", own_fault=True),
    "SiteUnheard": Reason("runbooks.md#siteunheard", wait="warning"),
    "StepFailed": Reason("runbooks.md#stepfailed", wait="warning"),
    "StorageFailing": Reason("runbooks.md#diskfull-storagefailing", wait="warning", own_fault=True),
    "SwitchoverAborted": Reason("runbooks.md#switchoveraborted", wait="warning"),
    "SyncLoop": Reason("runbooks.md#syncloop"),
    "TooManyClients": Reason("runbooks.md#toomanyclients", wait="warning", own_fault=True),
    "UserSecretUnusable": Reason("users.md#who-is-behind", wait="warning", own_fault=True),
    "UsersFailed": Reason("users.md#who-is-behind", wait="warning", own_fault=True),
    "VolumeLost": Reason("runbooks.md#volumelost", wait="warning", own_fault=True),
    "WithdrawalFailed": Reason("bindings.md#status"),
    "Withdrawing": Reason("bindings.md#withdrawal"),
    "WouldRestart": Reason("runbooks.md#health-checks"),
}


def about(reason: str) -> Reason:
    return REASONS.get(reason, Reason())
