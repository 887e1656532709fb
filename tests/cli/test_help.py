"""Help, and what all commands have in common."""

import re

import pytest

from tests.cli.command import underway
from tests.support.pages import underway_commands
from underway import __version__
from underway.cli.catalogue import COMMANDS, split
from underway.cli.overview import PAGES, command_help
from underway.cli.parser import arguments, flags, parser, parser_of
from underway.cli.usage import examples, pages


@pytest.mark.parametrize("words", [["--help"], ["status", "--help"]])
def test_help_imports_nothing_heavy(words):
    done = underway(*words, flags=["-X", "importtime"])
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.returncode == 0 and "underway" in imported
    assert not imported & {"asyncio", "cyclopts", "rich", "msgspec", "lightkube", "aiohttp", "yaml"}


def test_the_overview_has_every_command():
    said = underway("--help").stdout
    assert [name for name in COMMANDS if f"\n  {name}  " not in said] == []


def test_the_generated_help_is_current():
    assert PAGES.read_text(encoding="utf-8") == pages(), "run `make generate`"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_takes_the_common_options_explains_its_own_and_has_examples_that_parse(name):
    app = parser_of(name)
    placed, options = arguments(app)
    assert {"--context", "-n", "-o"} <= {flag for each in options for flag in flags(each)}
    assert all(each.parameter.help for each in (*placed, *options))
    assert examples(app)
    for example in examples(app):
        assert example.startswith(name) and f"\n  kubectl underway {example}\n" in command_help(
            "kubectl underway", name
        )
        parser().parse_args(next(underway_commands(f"underway {example}")))


def test_help_and_version_may_come_first():
    assert underway("--help", "status").stdout == underway("status", "--help").stdout
    assert underway("--version", "-o", "json").stdout.strip() == __version__


def test_help_after_two_dashes_is_for_the_command_there():
    assert "Usage:" in underway("lab", "exec", "-h", "--", "true").stdout
    assert "Usage:" not in underway("completion", "--", "-h").stdout


@pytest.mark.parametrize(
    ("words", "command", "rest"),
    [
        ("-n data status s1", "status", "-n data s1"),
        ("--context=a release -o json wait", "release wait", "--context=a -o json"),
        ("-n status why", "why", "-n status"),
        ("lab exec -- status -n x", "lab exec", "-- status -n x"),
        ("-n data statsu", "", "statsu"),
    ],
)
def test_common_options_may_come_first(words, command, rest):
    assert split(words.split()) == (command, rest.split())


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["statsu"], "Did you mean `status`? See `underway --help`."),
        (["inspect"], "Did you mean `release inspect`?"),
        (["lab", "upp"], "Did you mean `lab up`? See `underway lab --help`."),
        (["\x1b[2J\nx"], r"'\x1b[2J\nx'"),
        (["completion", "bash", "--foo"], "--foo. See `underway completion --help`."),
    ],
)
def test_a_mistyped_word_gets_one_line(words, said):
    done = underway(*words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and said in done.stderr


def test_the_version():
    assert underway("--version").stdout == f"{__version__}\n"
