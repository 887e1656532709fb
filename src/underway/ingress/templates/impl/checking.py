"""This module finds faults without running the template, and so also where no route would reach them yet."""

import difflib
import inspect
from collections.abc import Iterator, Sequence

from underway.ingress.templates.impl.inference import Inferred, UnknownField, fields_of, plain
from underway.ingress.templates.impl.language import Functions
from underway.ingress.templates.impl.model import TemplateData
from underway.ingress.templates.impl.older_model import (
    OlderData,
    infer_each,
    infix_comparisons,
    moved_folders,
)
from underway.ingress.templates.impl.tree import Fault, Node

_MIGRATE = "`underway router migrate` rewrites it"
_OLDER_MODEL = f"the template is for the older model, in which .State held services; {_MIGRATE}"
_OLDER_ROUTER = f"the template is for an older router; {_MIGRATE}"


def check(defines: Sequence[Node], functions: Functions) -> None:
    """Raise the first Fault. Use of the older model comes before all else, since it explains the rest."""
    require_a_define(defines)
    each_define = infer_each(defines, functions)
    for inferred in each_define:
        if inferred.data is OlderData:
            for unknown in Inferred(inferred.define, TemplateData, functions).unknown_fields:
                raise Fault(f"{_no_such_field(unknown)}: {_OLDER_MODEL}", unknown.position)
    for inferred in each_define:
        faults = [*_dated(inferred, defines), *mistakes(inferred, defines, functions)]
        if faults:
            raise min(faults, key=lambda fault: fault.position or 0)


def require_a_define(defines: Sequence[Node]) -> None:
    if not defines:
        raise Fault('it has no define, such as {{ define "conf/haproxy.config" }}, and so writes no file')


def _dated(inferred: Inferred, defines: Sequence[Node]) -> Iterator[Fault]:
    for node in inferred.ranges_over_data:
        yield Fault(f"the top level is not a map: {_OLDER_MODEL}", node.start)
    for _, comparison, _ in infix_comparisons(inferred.define):
        yield Fault(f"{comparison.text} must come before its operands: {_OLDER_ROUTER}", comparison.start)
    for _, text in moved_folders(inferred, defines):
        yield Fault(f"certificates are under router/ in .WorkingDir: {_OLDER_ROUTER}", text.start)
    for unknown in inferred.unknown_fields:
        if is_peers(unknown):
            yield Fault(f"{_no_such_field(unknown)}: {_OLDER_ROUTER}", unknown.position)


def is_peers(unknown: UnknownField) -> bool:
    return unknown.name == "PeerEndpoints" and unknown.owner in (TemplateData, OlderData)


def mistakes(inferred: Inferred, defines: Sequence[Node], functions: Functions) -> Iterator[Fault]:
    """Yield the faults that no migration can mend."""
    for unknown in inferred.unknown_fields:
        if not is_peers(unknown):
            yield Fault(_no_such_field(unknown) + _advice(unknown), unknown.position)
    names = {define.text for define in defines}
    for node in inferred.define.walk():
        if node.kind == "template" and node.text not in names:
            yield Fault(f"there is no define {node.text!r}", node.start)
    yield from _miscounted_arguments(inferred.define, functions)


def _no_such_field(unknown: UnknownField) -> str:
    simple = {str: "a string", int: "a number", bool: "a boolean", list: "a list"}
    top = dict.fromkeys((TemplateData, OlderData), "the top level")
    owner = plain(unknown.owner)
    return f"{(simple | top).get(owner) or owner.__name__.removeprefix('Older')} has no field {unknown.name}"


def _advice(unknown: UnknownField) -> str:
    if unknown.name == "ServiceAliasConfigs":
        return "; routesForService gives the routes of a service"
    close = difflib.get_close_matches(unknown.name, fields_of(unknown.owner), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def _miscounted_arguments(define: Node, functions: Functions) -> Iterator[Fault]:
    pipelines = [node.pipeline for node in define.walk()] + [term.group for term in define.terms()]
    for pipeline in filter(None, pipelines):
        for place, (first, *arguments) in enumerate(pipeline.commands):
            if first.kind == "function" and first.text in functions:
                count = len(arguments) + (place > 0)
                try:
                    inspect.signature(functions[first.text]).bind(*range(count))
                except TypeError as error:
                    yield Fault(f"{first.text}: {error}", first.start)
