"""What the model knows of each line: its own traits, its neighbours' and its place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sieveline.stages.lines.log_lines import Flags, Floats, Indexes, LogLines
from sieveline.stages.lines.log_words import WORDS

Features = dict[str, NDArray[Any]]

_ALARMS = ("error", "failure", "crash", "exception")
_OWN_FLAGS = (
    *WORDS,
    *("blank", "prompt", "location", "colon", "zero", "red", "failure sign", "success sign"),
    *(f"{kind} stressed" for kind in (*_ALARMS, "comparison", "warning", "success")),
)
_WINDOWS = (4, 16)  # lines
_FAR = 200  # lines; anything further is as far
_LOG_SCALE = np.float32(0.25)  # brings logarithms of counts near the range of the flags


def features(lines: LogLines, later_tokens: float = 0) -> Features:
    """`later_tokens` is about how much of the log follows these lines."""
    traits: Features = lines.traits
    pattern_uses = np.bincount(traits["pattern"])[traits["pattern"]]
    opening_uses = np.bincount(traits["opening"])[traits["opening"]]
    novelty = ~traits["blank"] / np.sqrt(pattern_uses, dtype=np.float32)

    success = traits["success"] | traits["success sign"]
    alarm = _any(traits, *_ALARMS, "failure sign") & ~traits["success sign"]
    stressed = _any(traits, *(f"{kind} stressed" for kind in _ALARMS), "failure sign")
    strong = stressed & ~(traits["warning"] | traits["zero"] | success)
    bad_exit = traits["exit"] & ~traits["zero"] & (traits["digits"] > 0)
    doubt = _any(traits, "comparison", "denial", "defect", "timeout")

    signals = {
        "alarm": alarm * novelty,
        "strong": strong,
        "doubt": doubt * novelty,
        "red": traits["red"],
        "location": traits["location"],
        "routine": success | traits["routine"],
        "warning": traits["warning"],
        "novelty": novelty,
        "blank": traits["blank"],
        "prompt": traits["prompt"],
    }
    to_end = np.cumsum(lines.costs[::-1])[::-1] + np.float32(later_tokens)
    named = {
        **{name: traits[name] for name in _OWN_FLAGS},
        **{f"own {name}": signals[name] for name in ("alarm", "strong", "doubt", "novelty")},
        "first of its pattern": _is_first(traits["pattern"]),
        "bad exit": bad_exit,
        "alarm in a name": _any(traits, *(f"{kind} in a name" for kind in _ALARMS)),
        "indented": traits["indent"] > 0,
        "word rarity": traits["word rarity"],
        "digit share": traits["digits"] / (traits["length"] + 1),
        "pattern uses": _scaled(pattern_uses),
        "opening uses": _scaled(opening_uses),
        "cost": _scaled(lines.costs),
        "pieces": _scaled(traits["pieces"]),
        "to the end": _scaled(np.minimum(to_end, 20_000) / 100),
        **_neighbours(signals),
        **_distances("strong", strong),
        **_distances("alarm", alarm & (pattern_uses < 4)),
        **_distances("bad exit", bad_exit),
        **_distances("prompt", traits["prompt"]),
        **_heading(traits, alarm, strong),
        **_step(lines, bad_exit, novelty),
    }
    return named | _block(traits, named)


def as_matrix(named: Features) -> Floats:
    """A row for each feature."""
    return np.array(list(named.values()), np.float32)


def _any(traits: Features, *names: str) -> Flags:
    found: Flags = np.logical_or.reduce([traits[name] for name in names])
    return found


def _is_first(patterns: NDArray[Any]) -> Flags:
    lines = np.arange(len(patterns))
    first = np.full(patterns.max() + 1, len(patterns))
    np.minimum.at(first, patterns, lines)
    is_first: Flags = first[patterns] == lines
    return is_first


def _scaled(counts: NDArray[Any]) -> Floats:
    scaled: Floats = np.log(counts.astype(np.float32) + 1) * _LOG_SCALE
    return scaled


def _neighbours(signals: Features) -> Features:
    """How much of each signal there is in the lines just before a line, and just after it."""
    own = as_matrix(signals)
    count, reach = own.shape[1], max(_WINDOWS)
    sums = np.zeros((len(own), count + 2 * reach + 1), np.float32)
    sums[:, reach + 1 : reach + 1 + count] = own
    np.cumsum(sums, axis=1, out=sums)
    found = {}
    for window in _WINDOWS:
        totals = np.sqrt((sums[:, window:] - sums[:, :-window]) / np.float32(window))
        for name, row in zip(signals, totals, strict=True):
            found[f"{name} in {window} before"] = row[reach - window : reach - window + count]
            found[f"{name} in {window} after"] = row[reach + 1 : reach + 1 + count]
    return found


def _distances(name: str, flags: Flags) -> Features:
    """How far the nearest flagged lines are, and how many there are on each side."""
    lines = np.arange(len(flags))
    flagged = np.concatenate([[-_FAR], np.flatnonzero(flags), [len(flags) + _FAR]])
    so_far = np.cumsum(flags)
    earlier: NDArray[Any] = so_far - flags
    return {
        f"lines since {name}": _scaled(np.minimum(lines - flagged[so_far], _FAR)),
        f"lines until {name}": _scaled(np.minimum(flagged[earlier + 1] - lines, _FAR)),
        f"{name} earlier": _scaled(np.minimum(earlier, 20)),
        f"{name} later": _scaled(np.minimum(so_far[-1] - so_far, 20)),
    }


def _heading(traits: Features, alarm: Flags, strong: Flags) -> Features:
    """Traits of the line that an indented line hangs from, and of its paragraph's first line."""
    lines = np.arange(len(alarm))
    outdented = (traits["indent"] == 0) & ~traits["blank"]
    parent = np.maximum.accumulate(lines * outdented)
    opener = np.minimum(np.maximum.accumulate((lines + 1) * traits["blank"]), lines)
    return {
        "parent alarm": alarm[parent],
        "parent strong": strong[parent],
        "lines since parent": _scaled(np.minimum(lines - parent, _FAR)),
        "opener alarm": alarm[opener],
        "lines since opener": _scaled(np.minimum(lines - opener, _FAR)),
    }


def _step(lines: LogLines, bad_exit: Flags, novelty: NDArray[Any]) -> Features:
    """How the command that printed a line ended, and how much it printed after the line."""
    traits = lines.traits
    next_bad = _next(bad_exit)
    next_good = _next(traits["exit"] & traits["zero"])
    next_prompt = _next(traits["prompt"])
    tokens = np.concatenate([[0], np.cumsum(lines.costs)])
    patterns = np.concatenate([[0], np.cumsum(novelty**2)])
    return {
        "in a failed step": next_bad < np.minimum(next_good, next_prompt),
        "in a passed step": next_good < np.minimum(next_bad, next_prompt),
        "after the last bad exit": (next_bad == len(bad_exit)) & bad_exit.any(),
        "tokens until bad exit": _scaled(np.minimum(tokens[next_bad] - tokens[:-1], 20_000) / 50),
        "patterns until bad exit": _scaled(np.minimum(patterns[next_bad] - patterns[:-1], 300)),
        "patterns to the end": _scaled(np.minimum(patterns[-1] - patterns[:-1], 500)),
    }


def _next(flags: Flags) -> Indexes:
    """The first flagged line from each line on, or else the number of lines."""
    places = np.where(flags, np.arange(len(flags)), len(flags))
    found: Indexes = np.minimum.accumulate(places[::-1])[::-1]
    return found


def _block(traits: Features, named: Features) -> Features:
    """Lines that start alike, such as the frames of a stack, share what came before the first."""
    indent, opening = traits["indent"], traits["opening"]
    is_alike = (indent[1:] == indent[:-1]) & (indent[1:] > 0) | (opening[1:] == opening[:-1])
    continues = np.append(False, is_alike)
    lines = np.arange(len(continues))
    first = np.maximum.accumulate(lines * ~continues)
    shared = ("strong in 4 before", "alarm in 4 before", "doubt in 4 before", "lines since strong")
    return {
        "continues a block": continues,
        "place in block": _scaled(lines - first),
        **{f"block's {name}": named[name][first] for name in shared},
    }
