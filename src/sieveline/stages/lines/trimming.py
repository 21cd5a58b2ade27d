"""`trim_text`: the one way in which a text is shrunk to a budget."""

from sieveline.stages.clipping import ELLIPSIS, clipper
from sieveline.stages.lines.boundaries import head_stop, tail_start
from sieveline.stages.lines.excerpt import Excerpt, NumberedText, complement, merged
from sieveline.stages.lines.fitting import Draft, characters_within, largest_draft
from sieveline.tokens.counting import Tokenizer


def trim_text(text: str, max_tokens: int, count: Tokenizer, query: str | None = None) -> Excerpt:
    """What matters most in `text`, within `max_tokens`; the text itself if it fits.

    If `count` prices even the empty string over the budget, the result is the empty string.
    """
    numbered = NumberedText(text)
    size = characters_within(text, max_tokens, count)
    if size is None or not text:
        return numbered.excerpt(text, merged([(0, len(text))]), [])

    def draft_of(size: int) -> Draft:
        head = head_stop(text, 0, size // 2, size)
        kept = merged([(0, head), (tail_start(text, len(text), size - head, size), len(text))])
        return Draft(numbered.with_gaps(kept), kept)

    draft = largest_draft(draft_of, size, len(text), max_tokens, count)
    sent, kept = draft or _clipped(text, max_tokens, count)
    return numbered.excerpt(sent, kept, complement(kept, len(text)))


def _clipped(text: str, max_tokens: int, count: Tokenizer) -> Draft:
    """For a budget too small for a gap mark."""
    sent = clipper(max_tokens, count)(text)
    if count(sent) > max_tokens:
        sent = ""
    return Draft(sent, merged([(0, len(sent.removesuffix(ELLIPSIS)))]))
