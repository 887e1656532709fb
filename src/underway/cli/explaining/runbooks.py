"""This module maps each reason to the section of the manual that says what to do about it."""

_SECTIONS = (
    "ActiveDown",
    "PartnerUnreachable",
    "ChoiceNeeded",
    "SiteUnheard",
    "EngineBusy",
    "KeepsExiting",
    "DiskFull, StorageFailing",
    "MemoryFull",
    "LoginFails, ReadOnly",
    "TooManyClients",
    "VolumeLost",
    "ForeignData",
    "Disabled",
    "EngineStarting, EngineDown",
    "SyncLoop",
    "Paused",
    "AwaitingApproval",
    "OneWayDoor",
    "OtherFormat",
    "SwitchoverAborted",
    "NoPartner",
    "InvalidSpec",
    "StepFailed",
    "DrainBlocked",
    "AgentSilent",
    "NoPlace",
    "RoleStarting, RoleAbsent",
    "Diverged",
    "Parked",
    "OtherVersion",
    "RecordBehind",
    "SecretMissing",
    "NoCertificate, NoRouter",
    "SetAside",
)
_HEALTH = "EngineFailed", "OutOfSync", "BudgetSpent", "NoLink", "EngineAiling", "WouldRestart"
_OF_BINDINGS = (
    "BindingUnseen",
    "NotBindable",
    "NoWorkload",
    "NoWord",
    "SecretFailed",
    "ProjectionFailed",
    "WithdrawalFailed",
)

RUNBOOKS = {
    **{
        reason: f"docs/runbooks.md#{section.lower().replace(', ', '-')}"
        for section in _SECTIONS
        for reason in section.split(", ")
    },
    **dict.fromkeys(_HEALTH, "docs/runbooks.md#health-checks"),
    **dict.fromkeys(("DatasetFailed", "DatasetRefused"), "docs/datasets.md#when-a-load-fails"),
    **dict.fromkeys(_OF_BINDINGS, "docs/bindings.md#status"),
    **dict.fromkeys(("SecretMissing", "PasswordRefused"), "docs/security.md#the-credentials-secret"),
    "NoCertificate": "docs/clusters.md#client-tls",
    "Withdrawing": "docs/bindings.md#withdrawal",
    "MastersSilent": "docs/runbooks.md#failures-that-need-nobody",
    "PasswordRefused": "docs/security.md#the-credentials-secret",
    "NamespaceDeleted": "docs/upgrading-underway.md#uninstalling",
    "Failed": "docs/releases.md#steering",
    "RouteRejected": "docs/routes.md#rejections",
}
