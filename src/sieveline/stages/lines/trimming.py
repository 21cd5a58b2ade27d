"""`trim_text`: the one way in which a text is shrunk to a budget."""

from sieveline.stages.clipping import clipper
from sieveline.stages.lines import diffs, layouts
from sieveline.stages.lines.boundaries import ORDINARY_LINE
from sieveline.stages.lines.excerpt import Excerpt, NumberedText, complement, fewest_spans
from sieveline.stages.lines.fitting import TrimmedText, characters_within, largest_draft
from sieveline.stages.lines.kinds import TextKind, display_for, kind_of
from sieveline.stages.marks import REST_OMITTED
from sieveline.tokens.counting import Tokenizer

_MOST_SIZE = 8  # times the text's length: layouts only estimate what lines and marks take up


def trim_text(text: str, max_tokens: int, count: Tokenizer, query: str | None = None) -> Excerpt:
    """What matters most in `text`, within `max_tokens`; the text itself if it fits.

    If `count` prices even the empty string over the budget, the result is the empty string.
    """
    numbered = NumberedText(text)
    size = characters_within(text, max_tokens, count)
    if size is None or not text:
        return numbered.excerpt(text, fewest_spans([(0, len(text))]), [])

    draft = None
    if count(numbered.with_gaps([])) < max_tokens:
        draft = _Drafter(numbered, size, max_tokens, count, query).best()
    sent, kept = draft or _clipped(text, max_tokens, count)
    return numbered.excerpt(sent, kept, complement(kept, len(text)))


class _Drafter:
    """Fills the budget for one text. `size` is about how many of its characters fit."""

    def __init__(
        self, text: NumberedText, size: int, max_tokens: int, count: Tokenizer, query: str | None
    ) -> None:
        self._numbered = text
        self._text = text.text
        self._size = size
        self._max_tokens = max_tokens
        self._count = count
        self._query = query
        self._kind = kind_of(self._text)
        self._display = display_for(self._text, self._kind)

    def best(self) -> TrimmedText | None:
        if self._kind is TextKind.DIFF:
            draft = self._of_diff()
        else:
            draft = self._largest(self._with_query(self._layout()))
        # The budget may be too small for a whole line.
        return draft or self._largest(layouts.start_only(self._text, huge=0))

    def _layout(self) -> layouts.Layout:
        match self._kind:
            case TextKind.LOG:
                return self._log_layout()
            case TextKind.UNSURE:
                return layouts.with_start(self._text, self._log_layout())
            case TextKind.TABLE:
                return layouts.table(self._text)
            case TextKind.SNAPSHOT:
                return layouts.snapshot(self._text)
            case _:
                return layouts.document(self._text)

    def _log_layout(self) -> layouts.Layout:
        from sieveline.stages.lines.logs import log_layout  # only logs need NumPy

        return log_layout(self._text, self._size)

    def _of_diff(self) -> TrimmedText | None:
        """If each file's own line and gap mark do not fit, one list names the files."""
        sections = diffs.sections_of(self._text, most=4 * self._size)
        draft = self._largest(self._with_query(diffs.diff(self._text, sections)))
        if draft and diffs.shows_all(sections, draft.kept):
            return draft
        all_omitted = self._numbered.with_gaps([]) + "\n"

        def fits(files: str) -> bool:
            return self._count(all_omitted + files) <= self._max_tokens

        files = diffs.fullest_list(self._text, sections, fits)
        if not files:
            return draft
        start = self._with_query(layouts.start_only(self._text, ORDINARY_LINE))
        return self._largest(start, ending="\n" + files) or TrimmedText(all_omitted + files, [])

    def _with_query(self, layout: layouts.Layout) -> layouts.Layout:
        if not self._query:
            return layout
        from sieveline.stages.lines.matches import with_matches

        return with_matches(self._text, self._query, layout)

    def _largest(self, layout: layouts.Layout, ending: str = "") -> TrimmedText | None:
        def draft_of(size: int) -> TrimmedText:
            kept = fewest_spans(layout(size))
            return TrimmedText(self._numbered.with_gaps(kept, self._display) + ending, kept)

        most = _MOST_SIZE * len(self._text)
        return largest_draft(draft_of, self._size, most, self._max_tokens, self._count)


def _clipped(text: str, max_tokens: int, count: Tokenizer) -> TrimmedText:
    """For a budget too small to say how much is gone. A cut is never sent without a mark."""
    sent = clipper(max_tokens, count, REST_OMITTED)(text)
    if count(sent) > max_tokens or not sent.endswith(REST_OMITTED):
        sent = ""
    return TrimmedText(sent, fewest_spans([(0, len(sent.removesuffix(REST_OMITTED)))]))
