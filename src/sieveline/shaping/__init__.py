"""Takes one tool result through one rule, from the tool's bytes to the model's."""
