"""How `replay` and `compare` print a record on which two policies differ."""

from typing import TYPE_CHECKING, Any

from sieveline.cli.audit import display
from sieveline.engine.run import Fate

if TYPE_CHECKING:
    from sieveline.audit.differences import Difference


def difference_as_json(
    difference: "Difference", sides: tuple[str, str] = ("was", "now")
) -> dict[str, Any]:
    return {
        "position": difference.position,
        "id": difference.id,
        sides[0]: difference.was._asdict(),
        sides[1]: difference.now._asdict(),
        "change": difference.change,
    }


def difference_as_line(difference: "Difference", sides: tuple[str, str] = ("was", "now")) -> str:
    position, record_id, was, now = difference
    name = f"position {position}" if record_id is None else display.cell(record_id)
    change = difference.change.replace("_", " ")
    return f"  {change:<10}{name}: {sides[0]} {_fate(was)}; {sides[1]} {_fate(now)}"


def _fate(fate: Fate) -> str:
    facts = ", ".join(filter(None, (fate.stage, fate.reason, *fate.changes)))
    return display.cell(f"{fate.fate} ({facts})" if facts else fate.fate)
