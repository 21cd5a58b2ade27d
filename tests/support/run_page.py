"""Runs the fenced blocks of one Markdown page.

A block with title="NAME" is written to that file. `python` blocks share a namespace with `pycon`
blocks, which are doctests. In a `console` block each `$ ` line must succeed.
"""

import doctest
import re
import subprocess
import sys
import types
from pathlib import Path

page = Path(sys.argv[1])
sys.path.insert(0, str(Path.cwd()))
module = sys.modules["page"] = types.ModuleType("page")
namespace = vars(module)

for language, info, body in re.findall(r"(?ms)^```(\w*)([^\n]*)\n(.*?)^```", page.read_text()):
    if title := re.search(r'title="(.+?)"', info):
        Path(title[1]).write_text(body)
    elif language == "python":
        exec(compile(body, page.name, "exec"), namespace)
    elif language == "pycon":
        test = doctest.DocTestParser().get_doctest(body, {}, page.name, page.name, 0)
        test.globs = namespace
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        if runner.run(test, clear_globs=False).failed:
            sys.exit(1)
    elif language == "console":
        for command in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)", body):
            subprocess.run(command, shell=True, check=True, stdin=subprocess.DEVNULL)
