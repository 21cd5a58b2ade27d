"""structlog events. They follow the application's set-up, or go to stderr if it has none."""

import sys
from typing import Any

from sieveline.engine.run import Receipt, Run


def logger() -> Any:
    import structlog

    if structlog.is_configured():
        return structlog.get_logger("sieveline")
    processors = [structlog.processors.add_log_level, structlog.processors.JSONRenderer()]
    return structlog.wrap_logger(structlog.PrintLogger(sys.stderr), processors)  # type: ignore[arg-type]


def log_warnings(run: Run, receipt: Receipt) -> None:
    for step in run.steps:
        for field in step.missing_fields:
            logger().warning(
                "sieveline.missing_field", stage=step.stage, field=field, run_id=run.id
            )
