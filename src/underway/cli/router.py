"""This module implements `underway router template`, `render` and `migrate`."""

import asyncio
import sys
from pathlib import Path

import msgspec

from underway.cli.options import DEFAULTS, Options, Repeated
from underway.cli.text import printable, tell
from underway.core import NotText, Refused, read_up_to, text_of
from underway.ingress import templates
from underway.ingress.routes import Verdict, admit_all, lacks_authority, read_objects, without_unverifiable
from underway.ingress.templates import Setting, Template, migration, output_cautions, template_cautions

# A ConfigMap can hold no more than this.
_MAX_TEMPLATE_BYTES = 2**20


def template(*, options: Options = DEFAULTS) -> None:
    """Print the router's own template, as a base for yours.

    Example: `underway router template > haproxy-config.template`
    """
    text = templates.own_template().text
    _emit_template({"template": text}, text, options)


def render(
    *,
    objects: Path,
    out: Path,
    template: Path | None = None,
    env: Repeated = (),
    options: Options = DEFAULTS,
) -> None:
    """Write the files that the router would give HAProxy. The status is 1 if a route is rejected.

    Example: `underway router render --template haproxy-config.template --objects routes.yaml --out rendered`

    Args:
        objects: Routes, EndpointSlices and Secrets, as YAML or JSON.
        out: The folder for the files. The template sees it as .WorkingDir.
        template: Your template. The default is the router's own.
        env: A setting of the router, as NAME=VALUE. It can be given more than once.
    """
    settings = _settings(env)
    chosen = _read(template) if template else templates.own_template()
    given = read_objects(objects)
    routing, verdicts = admit_all(given, settings)
    setting = Setting(
        working_dir=_utf8(str(out.absolute()), "--out"),
        env=settings,
        default_certificate=settings.get("DEFAULT_CERTIFICATE_PATH", ""),
        default_destination_ca=settings.get("DEFAULT_DESTINATION_CA_PATH", ""),
    )
    warnings = [f"{objects}: kinds skipped: {given.skipped}"] if given.skipped else []
    if not setting.default_destination_ca:
        if template is None:
            routing, verdicts = without_unverifiable(routing, verdicts)
        warnings += [
            f"{each.namespace}/{each.name} has no destination CA, so the template may not verify its pods"
            for each in routing.routes.values()
            if lacks_authority(each)
        ]
    files = asyncio.run(templates.render(chosen, routing, setting))
    warnings += template_cautions(chosen) + output_cautions(files)
    try:
        templates.write_files(files, out)
    except OSError as error:
        raise Refused(f"cannot write {error.filename or out}: {error.strerror}") from None
    rejected = sum(not each.admitted for each in verdicts)
    lines = [line for each in verdicts for line in _remarks(each)]
    lines.append(
        f"routes: {len(verdicts) - rejected} admitted, {rejected} rejected; files in {out}: {len(files)}"
    )
    routes = [msgspec.to_builtins(each) for each in verdicts]
    _warn(warnings)
    result = {"out": str(out), "files": sorted(files), "routes": routes, "warnings": warnings}
    options.emit_lines(result, lines)
    if rejected:
        sys.exit(1)


def migrate(template: Path, /, *, options: Options = DEFAULTS) -> None:
    """Print a template of an OpenShift router, rewritten for the present model and for our HAProxy.

    The lines that need a person are named on standard error.

    Example: `underway router migrate old.template > haproxy-config.template`

    Args:
        template: The template. It is left as it is.
    """
    original = _read(template)
    result = migration.migrate(original)
    changed = result.text != original.text
    notes = [
        {"line": each.line, "originalLine": each.original_line, "note": each.text} for each in result.notes
    ]
    warnings = template_cautions(original)
    data = {"template": result.text, "changed": changed, "notes": notes, "warnings": warnings}
    _emit_template(data, result.text, options)
    _warn(warnings)
    for each in result.notes:
        tell(f"line {each.line} (was {each.original_line}): {each.text}")
    waiting = len({each.line for each in result.notes})
    tell(f"{template}: {'rewritten' if changed else 'unchanged'}; lines that need a person: {waiting}")


def _warn(warnings: list[str]) -> None:
    for each in warnings:
        tell(f"warning: {each}")


def _emit_template(data: object, text: str, options: Options) -> None:
    if options.output == "json":
        options.emit(data, text)
    else:
        # Write the template byte for byte, whatever the terminal's encoding is.
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def _read(file: Path) -> Template:
    content = read_up_to(file, _MAX_TEMPLATE_BYTES + 1, str(file))
    if len(content) > _MAX_TEMPLATE_BYTES:
        raise Refused(f"{file}: a template may have at most 1 MiB")
    try:
        return Template(printable(str(file)), text_of(content))
    except NotText as error:
        raise Refused(f"{file}: {error}") from None


def _settings(pairs: tuple[str, ...]) -> dict[str, str]:
    parts = [_utf8(pair, "--env").partition("=") for pair in pairs]
    if not all(name.isidentifier() and equals for name, equals, _ in parts):
        raise Refused("--env takes NAME=VALUE, such as ROUTER_THREADS=4")
    return {name: value for name, _, value in parts}


def _utf8(argument: str, option: str) -> str:
    try:
        argument.encode()
    except UnicodeEncodeError:
        raise Refused(f"{option} must be UTF-8") from None
    return argument


def _remarks(verdict: Verdict) -> list[str]:
    route = verdict.full_name
    if not verdict.admitted:
        return [f"{route}: rejected, {verdict.reason}: {verdict.message}"]
    ignored = ", ".join(verdict.ignored_annotations)
    return [f"{route}: ignored annotations: {ignored}"] if ignored else []
