"""What a stage is for. Other code asks for a stage's role, and never for its name."""

from enum import Flag, auto


class Role(Flag):
    """A stage may have several, as in `Role.BUDGET | Role.ORDER`."""

    NONE = 0
    # Decides by a record's values whether the model may see it, so no other road may carry it.
    GATE = auto()
    # Reads text and reports hits. It takes `fields`, and an `action` that can be "mask" or "flag".
    SCREEN = auto()
    # Takes secrets out of text. It takes `fields`.
    REDACTION = auto()
    # Removes fields.
    PROJECTION = auto()
    # Drops copies.
    DEDUPE = auto()
    # Writes a score to the field that `into` names.
    SCORE = auto()
    # Sorts the records.
    ORDER = auto()
    # Moves some records to the front.
    PIN = auto()
    # Shortens text, record by record.
    CLIP = auto()
    # Fits all of its output into `max_tokens`, as counted by `tokenizer`.
    BUDGET = auto()
