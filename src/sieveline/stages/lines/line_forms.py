"""Patterns for the forms that lines take.

Each is matched at the start of a line, so a file that only speaks of errors has no failure.
"""

_LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL)"
_DATE = r"\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]\d "
_TIME = rf"(?:\[|<\d{{1,3}}>(?:1 )?)?(?:{_DATE})?\d\d:\d\d:\d\d[\d.,:+Z-]{{0,20}}\]?"
_JOB_AND_STEP = r"(?:[^\t\n]{1,100}\t[^\t\n]{1,100}\t)?"
_CONTAINER = r"[a-z][\w.-]{0,60}[_-]\d{1,2} {1,40}\||\[pod/\S{1,200}\]"
# What GitHub Actions, `kubectl logs`, Jenkins, syslog, BuildKit or Compose puts before each line.
STAMP = rf"(?:{_JOB_AND_STEP}{_TIME}|#\d+ \d+\.\d+|{_CONTAINER}) ?"
FAILURE = "|".join(
    [
        r"Traceback \(most recent call last\)|Exception in thread |panic: |thread '.*panicked",
        r"(?:[\w.]+(?:Error|Exception)|(?i:error|fatal(?: error)?)(?:\[\w+\])?): +[^\s=]",
        r"\s*(?:--- |\[)?(?:FAIL|FAILED|FAILURE|ERROR|FATAL)[:!\]]?[ \t]+[^\s=:]|not ok \d",
        r"[\w./\\-]+(?::\d+(?::\d+)?|\(\d+,\d+\)): (?:fatal )?(?:[Ee]rror|[Ww]arning|[A-Z]+\d+)\b",
        r"[\w./+-]+: (?:error[: ]|.*: (?:command not found|No such file or|Permission denied))",
        r"npm (?:ERR!|error) |g?make(?:\[\d+\])?: \*\*\*|\s*[✖✗✘✕] |Segmentation fault",
        r"[\w./\[][^\"'=#\n]* (?:FAILED|FAIL)\b[^\"',;\n]*$",
    ]
)
ROUTINE = "|".join(
    [
        rf"{STAMP}(?<= )|(?:[IWEF]\d{{4}} )?{_TIME}|##\[\w+\]",
        rf"(?:[\w:.,|/\[\]-]+ +){{0,4}}\[?{_LEVEL} *(?:[\]:]| [^\s=])|\[(?i:{_LEVEL})\]",
        r"\[ *\d+(?:%|/\d+|\.\d+)\]|\S+ \S+ \S+ \[\d\d/\w+/\d{4}:|#\d+ [\d\[A-Z]|Step \d+/\d+",
        r"(?:\w+=\S+ )*level=\w+ ",
        r"[\w./\[][^\"'=#]*(?: PASSED| SKIPPED|\.\.\. ?ok|\[ *\d+%\])(?:$| )|\s*[✓✔√] ",
        r"=== RUN |\s*--- PASS|ok\s+\S|PASS[: ]|npm (?i:warn|info|http) |> Task :|warning: ",
        r"\s+at \S.*:\d+\)?$|\s+File \".*\", line \d+|(?:gcc|g\+\+|cc|clang) .*-[co] ",
        r"\s*(?:Compiling|Downloading|Downloaded|Collecting|Installing|Unpacking) \S*[\d_:/-]",
    ]
)
JSON_ENTRY = r'\{.*"(?i:level|levelname|log\.level|lvl|severity|@l|@mt?|log)": ?["\d]'
VERDICT = "|".join(
    [
        r"[= ]*\d+ (?:passed|failed|errors?|passing|failing|examples,|tests,)|test result: ",
        r"Ran \d+ tests? in |Tests?:? +\d+ |(?:\[\w+\] )?BUILD (?:FAIL|SUCCESS)|[#ℹ] fail \d",
        r"(?:[A-Z#][^=;(]*)?(?i:exit(?:ed with| code| status))[a-z: ]* \d+\.?$|Found \d+ errors?",
    ]
)
# Among lines that are all alike, these words are enough, anywhere in a line.
TROUBLE = r"(?i)error|fail|fatal|panic|exception|denied|refused|timed out|cannot|could not|[✖✗✘❌]"
# The same, as a tool words it, and not in a name or deep in a long line.
COMPLAINT = (
    r"(?im)^(?:[\t -~]{0,200}[ \[])?"
    r"(?:(?:error|fatal|failure|exception)[:!\]]|failed\b|denied|refused|timed out"
    r"|could not |cannot |exited with [1-9])|[✖✗✘❌]"
    r"|(?-i: (?:ERROR|FAIL|FATAL)\b)|^\W{0,8}error\b[^=]"
)
# Weaker signs of a tool at work: a verb of progress, a path, a version or a duration.
PROGRESS = (
    r"\W*[A-Z][a-z]+(?:ing|ed)\b|(?:\*+ )?[a-z]{3,}ing "
    r"|(?:.*[ (])?(?:/\w+/\w|v?\d+\.\d+\.\d|[\d.]+ ?m?s\b)"
)
# Source code, settings, markup and prose.
WRITTEN = "|".join(
    [
        r"\s*(?:def|class|import|from|return|if|for|function|const|let|var|fn|pub|func|package) ",
        r"\s*(?:#+ |#include|#define|//|/\*|<[/\w!]|```|\"\"\"|>>> |[\w.\[\]]+ :?= |;;|\(def)",
        r"\s*(?:[-*] |-- |(?:end|fi|done|else)$|[a-z_]+:$)|\s+[a-z_-]+: |.*\]\(\S+\)",
        r"\s*\w+\(.*\)$|=(?:head\d|item|over) |\.\. [\w-]+::",
        r".*(?:[;{}。]|\):|[\"')],)$|\s*(?:[^\W\d_]+[,.']? +){8}",
    ]
)
# How a script or a page starts.
MARKUP = r"(?:\ufeff)?(?:#!|#{1,3} \w|<[!?h])"
DIFF_HEADER = r"(?m)^(?:diff --(?:git|cc) |--- .*\n\+\+\+ )"
DIFF_LINE = r"[-+ \\]|@@|diff |index |commit |(?:Author|Date|new|deleted|similarity|rename)\b"
TREE_LINE = r"\s*- (?:.*\[ref=\w+\]|/url: |text: )"
