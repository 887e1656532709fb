"""This package decides which Routes are served, and how their traffic is split.

It knows of neither HAProxy nor an API server.
"""

from underway.ingress.routes.catalogue import Catalogue
from underway.ingress.routes.files import Document, documents_in, read_content
from underway.ingress.routes.impl.annotations import ANNOTATIONS
from underway.ingress.routes.impl.index import Index
from underway.ingress.routes.impl.policy import SETTINGS
from underway.ingress.routes.model import (
    ALLOWLISTS,
    NO_SERVICE,
    AdmittedRoute,
    Change,
    Endpoint,
    Routing,
    Termination,
    Verdict,
    is_true,
)
from underway.ingress.routes.objects import admit_all, is_meant_as_route, kinds_of, objects_in, read_objects
from underway.ingress.routes.review import review_routes
from underway.ingress.routes.unserved import NO_AUTHORITY, lacks_authority, stand_in, without_unverifiable
from underway.ingress.routes.weights import Endpoints, endpoints_for, server_weights, split

__all__ = [
    "ALLOWLISTS",
    "ANNOTATIONS",
    "NO_AUTHORITY",
    "NO_SERVICE",
    "SETTINGS",
    "AdmittedRoute",
    "Catalogue",
    "Change",
    "Document",
    "Endpoint",
    "Endpoints",
    "Index",
    "Routing",
    "Termination",
    "Verdict",
    "admit_all",
    "documents_in",
    "endpoints_for",
    "is_meant_as_route",
    "is_true",
    "kinds_of",
    "lacks_authority",
    "objects_in",
    "read_content",
    "read_objects",
    "review_routes",
    "server_weights",
    "split",
    "stand_in",
    "without_unverifiable",
]
