"""What the commands print, on terminals other than a Linux one in UTF-8."""

import io
import sys
from contextlib import redirect_stdout, suppress

import pytest
from support import cli

from weightmax.cli import main
from weightmax.storage import run_folder


def test_letters_that_a_code_page_lacks_are_spelled_out():
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    with redirect_stdout(stream), suppress(SystemExit):
        main(["describe", "mux6", "--set", "description=λé"])
    assert b'"\\u03bb\xe9"' in stream.buffer.getvalue()


@pytest.mark.parametrize("mark", ["\u202e", "\u2066", "\u200f", "\u2028", "\x1b", "\x9b"])
def test_no_control_or_turn_of_direction_reaches_the_terminal(mark):
    printed = cli("run", "mux6", "--set", "episodes=1", "--out", f"a{mark}b").out
    refusal = cli("run", "mux6", "--out", f"a{mark}b").err
    for text in (printed, refusal):
        assert mark not in text and repr(f"a{mark}b")[1:-1] in text


@pytest.mark.parametrize(
    ("platform", "folder", "word"),
    [
        ("win32", r"runs\mux6", r"runs\mux6"),
        ("win32", r"C:\My runs\a&b", r'"C:\My runs\a&b"'),
        ("linux", "my $runs", "'my $runs'"),
    ],
)
def test_a_suggested_command_is_quoted_for_the_platforms_shell(platform, folder, word, monkeypatch):
    monkeypatch.setattr(run_folder, "allowed_imports", dict)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        command = run_folder.resume_command(folder)
    assert command == f"weightmax resume {word}"
