"""This module migrates a template that was written for an older router.

The package does not export its contents, since importing it loads the template engine.
"""

from collections.abc import Sequence

from underway.ingress.routes import Routing
from underway.ingress.templates.impl.checking import is_peers, mistakes, require_a_define
from underway.ingress.templates.impl.data import template_data
from underway.ingress.templates.impl.helpers import Helpers
from underway.ingress.templates.impl.inference import Inferred
from underway.ingress.templates.impl.language import parse
from underway.ingress.templates.impl.older_model import (
    OlderData,
    infer_each,
    infix_comparisons,
    moved_folders,
)
from underway.ingress.templates.impl.rewrites import directives, expressions, identifiers, loops, places
from underway.ingress.templates.impl.rewrites.draft import Draft
from underway.ingress.templates.impl.tree import Fault, Node
from underway.ingress.templates.types import Migration, Setting, Template, TemplateError


def migrate(template: Template) -> Migration:
    """Migrate the template, or raise TemplateError if it cannot be parsed.

    A template on the present model gains at most `no-alpn`.
    """
    functions = Helpers(template_data(Routing(), Setting()), {}).functions()
    try:
        defines = parse(template.text, functions)
        require_a_define(defines)
    except Fault as fault:
        raise TemplateError(fault.located(template.name, template.text)) from None
    each_define = infer_each(defines, functions)
    draft = Draft(template.text)
    dated = any(_is_dated(each, defines) for each in each_define)
    for inferred in each_define:
        directives.add_no_alpn(inferred.define, draft)
        if dated:
            _rewrite(inferred, defines, draft)
        for mistake in mistakes(inferred, defines, functions):
            draft.note(mistake.position or 0, str(mistake))
    return draft.finish()


def _is_dated(inferred: Inferred, defines: Sequence[Node]) -> bool:
    return (
        inferred.data is OlderData
        or inferred.define.text.startswith("/")
        or any(infix_comparisons(inferred.define))
        or any(moved_folders(inferred, defines))
        or any(map(is_peers, inferred.unknown_fields))
    )


def _rewrite(inferred: Inferred, defines: Sequence[Node], draft: Draft) -> None:
    places.make_names_relative(inferred.define, draft)
    places.follow_the_working_dir(inferred, defines, draft)
    expressions.put_comparisons_first(inferred, draft)
    expressions.empty_the_peers(inferred, draft)
    expressions.note_changed_weights(inferred, draft)
    identifiers.rewrite_route_keys(inferred, draft)
    identifiers.rewrite_endpoint_ids(inferred, draft)
    directives.update_directives(inferred.define, draft)
    if inferred.data is OlderData:
        loops.rewrite_loops(inferred, draft)
    else:
        directives.balance_weighted_routes(inferred, draft)
