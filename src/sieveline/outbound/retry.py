"""Which failures are worth another try, and how long to wait for it."""

import random

FIRST_DELAY = 0.25
LONGEST_ASKED = 300.0  # the most that a receiver can ask for


def is_passing(status: int) -> bool:
    """For plain HTTP. OTLP's specification has a shorter list."""
    return status >= 500 or status in (408, 429)


def retry_delay(failures: int, asked: float = 0.0, longest: float = 15.0) -> float:
    """Uneven, so that a fleet does not return to a recovering receiver all at once."""
    doubled = min(FIRST_DELAY * 2.0 ** min(failures - 1, 10), longest)
    share = random.SystemRandom().uniform(0.5, 1)  # the shared generator is the user's
    return max(doubled * share, min(asked, LONGEST_ASKED))
