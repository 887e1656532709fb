"""These types define what a template sees, under OpenShift's names. The static check reads them too."""

from typing import Any, TypedDict

from underway.ingress.templates.impl.language import GoMap


class Certificate(TypedDict):
    ID: str
    Contents: str
    PrivateKey: str


class Endpoint(TypedDict):
    ID: str
    IP: str
    Port: str
    TargetName: str
    PortName: str
    IdHash: str
    NoHealthCheck: bool
    AppProtocol: str


class HTTPHeader(TypedDict):
    Name: str
    Value: str
    Action: str


class CaptureHTTPHeader(TypedDict):
    Name: str
    MaxLength: int


class CaptureHTTPCookie(TypedDict):
    Name: str
    MaxLength: int
    MatchType: str


class HTTPHeaderNameCaseAdjustment(TypedDict):
    From: str
    To: str


class ServiceUnit(TypedDict):
    Name: str
    TemplateSafeName: str
    Hostname: str
    EndpointTable: list[Endpoint]
    ServiceAliasAssociations: GoMap[bool]


class ServiceAliasConfig(TypedDict):
    Name: str
    Namespace: str
    Host: str
    Path: str
    TLSTermination: str
    Certificates: GoMap[Certificate]
    VerifyServiceHostname: bool
    Status: str
    PreferPort: str
    InsecureEdgeTerminationPolicy: str
    RoutingKeyName: str
    IsWildcard: bool
    Annotations: GoMap[str]
    ServiceUnits: GoMap[int]
    ServiceUnitNames: GoMap[int]
    ActiveServiceUnits: int
    ActiveEndpoints: int
    EndpointTable: GoMap[list[Endpoint]]
    HTTPRequestHeaders: list[HTTPHeader]
    HTTPResponseHeaders: list[HTTPHeader]
    PrimaryServiceUnitKey: str


class RouterSettings(TypedDict):
    WorkingDir: str
    DefaultCertificate: str
    DefaultDestinationCA: str
    StatsUser: str
    StatsPassword: str
    StatsPort: int
    BindPorts: bool
    DynamicConfigManager: Any
    """This is always nil. What a template does with a manager is never run, and so is not checked."""
    DisableHTTP2: bool
    HaveClientCA: bool
    HaveCRLs: bool
    CaptureHTTPRequestHeaders: list[CaptureHTTPHeader]
    CaptureHTTPResponseHeaders: list[CaptureHTTPHeader]
    CaptureHTTPCookie: CaptureHTTPCookie | None
    HTTPHeaderNameCaseAdjustments: list[HTTPHeaderNameCaseAdjustment]
    HTTPRequestHeaders: list[HTTPHeader]
    HTTPResponseHeaders: list[HTTPHeader]


class TemplateData(RouterSettings):
    State: GoMap[ServiceAliasConfig]
    ServiceUnits: GoMap[ServiceUnit]
    CertificateIndex: GoMap[int]
