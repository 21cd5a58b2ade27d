"""The words that tools use for trouble and for routine. Their first eight letters count."""

WORDS = {
    "error": "error errors err erro errored fehler erreur",
    "failure": "fail failed failure failures failing fails",
    "crash": "fatal panic panicked abort aborted aborting segmentation segfault sigsegv sigabrt"
    " killed crash crashed dumped critical severe deadlock overflow oom oomkilled emerg",
    "exception": "exception traceback caused thrown threw raised uncaught unhandled backtrace"
    " stacktrace",
    "comparison": "assert assertion expected expect expecting actual got want wanted received"
    " mismatch differ differs diff equal but instead",
    "denial": "not no cannot couldn doesn didn isn wasn unable never nothing",
    "defect": "missing invalid undefined unknown unexpected denied refused unresolved illegal"
    " unsupported incompatible conflict conflicts bad wrong broken incorrect undeclared unused"
    " forbidden unauthorized unrecognized violation violations offense offenses problem problems"
    " rejected malformed corrupt unavailable unreachable insufficient unmet duplicate"
    " issues unsatisfied disallowed unhealthy evicted",
    "timeout": "timeout timed exceeded exceeds terminated stalled halted",
    "exit": "exit exited exiting",
    "advice": "please must should try hint help note fix did requires required",
    "warning": "warn warning warnings deprecated deprecation notice",
    "success": "ok pass passed passing success successful successfully succeeded skip skipped",
    "routine": "download downloading downloaded install installing installed compiling building"
    " fetching unpacking preparing selecting setting checking collecting resolving using"
    " generating creating copying extracting processing linking updating loading cached"
    " uploading removing adding added info debug",
    "frame": "at from line file",
    "test": "test tests spec specs example examples suite",
    "verdict": "total finished summary results ran done completed",
}

# Signs and words of other scripts. Each stands for a word of its kind.
FAILURE_SIGNS = ("✖", "✗", "✘", "✕", "×", "❌", "●", "⨯", "错误", "失败", "エラー", "失敗", "шибка")
SUCCESS_SIGNS = ("✓", "✔", "√", "✅")
