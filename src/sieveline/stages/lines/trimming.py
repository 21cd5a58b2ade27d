"""`trim_text`: the one way in which a text is shrunk to a budget."""

from sieveline.stages.clipping import ELLIPSIS, clipper
from sieveline.stages.lines import layouts
from sieveline.stages.lines.boundaries import head_stop
from sieveline.stages.lines.excerpt import Excerpt, NumberedText, complement, merged
from sieveline.stages.lines.fitting import Draft, characters_within, largest_draft
from sieveline.stages.lines.kinds import TextKind, kind_of
from sieveline.stages.lines.terminal import as_displayed
from sieveline.tokens.counting import Tokenizer

_MOST_SIZE = 8  # times the text's length: layouts only estimate what lines and marks take up


def trim_text(text: str, max_tokens: int, count: Tokenizer, query: str | None = None) -> Excerpt:
    """What matters most in `text`, within `max_tokens`; the text itself if it fits.

    If `count` prices even the empty string over the budget, the result is the empty string.
    """
    numbered = NumberedText(text)
    size = characters_within(text, max_tokens, count)
    if size is None or not text:
        return numbered.excerpt(text, merged([(0, len(text))]), [])

    draft = None
    if count(numbered.with_gaps([])) < max_tokens:
        draft = _by_kind(numbered, size, max_tokens, count, query)
        draft = draft or _start_only(numbered, size, max_tokens, count)
    sent, kept = draft or _clipped(text, max_tokens, count)
    return numbered.excerpt(sent, kept, complement(kept, len(text)))


def _by_kind(
    numbered: NumberedText, size: int, max_tokens: int, count: Tokenizer, query: str | None
) -> Draft | None:
    text = numbered.text
    kind = kind_of(text)
    layout = _layout(text, kind, size)
    if query:
        from sieveline.stages.lines.matches import with_matches

        layout = with_matches(text, query, layout)
    is_from_terminal = kind is TextKind.LOG or text.startswith("\x1b[")
    display = as_displayed if is_from_terminal else str

    def draft_of(size: int) -> Draft:
        kept = merged(layout(size))
        return Draft(numbered.with_gaps(kept, display), kept)

    return largest_draft(draft_of, size, _MOST_SIZE * len(text), max_tokens, count)


def _layout(text: str, kind: TextKind, size: int) -> layouts.Layout:
    match kind:
        case TextKind.LOG:
            from sieveline.stages.lines.logs import log_layout  # only logs need NumPy

            return log_layout(text, size)
        case TextKind.DIFF:
            return layouts.diff(text, most_files=size)
        case TextKind.TABLE:
            return layouts.table(text)
        case TextKind.SNAPSHOT:
            return layouts.snapshot(text)
        case TextKind.DOCUMENT:
            return layouts.document(text)


def _start_only(
    numbered: NumberedText, size: int, max_tokens: int, count: Tokenizer
) -> Draft | None:
    """For a budget too small for a whole line."""

    def draft_of(size: int) -> Draft:
        kept = merged([(0, head_stop(numbered.text, 0, size, huge=0))])
        return Draft(numbered.with_gaps(kept), kept)

    return largest_draft(draft_of, size, len(numbered.text), max_tokens, count)


def _clipped(text: str, max_tokens: int, count: Tokenizer) -> Draft:
    """For a budget too small for a gap mark."""
    sent = clipper(max_tokens, count)(text)
    if count(sent) > max_tokens:
        sent = ""
    return Draft(sent, merged([(0, len(sent.removesuffix(ELLIPSIS)))]))
