"""One model of a tool result, and a codec for each form that a result comes in."""
