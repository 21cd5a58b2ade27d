"""The built-in rules, in the notation of `grammar`."""

from sieveline.stages.screen.rules import asian, eastern, english, markup, new_instructions, western

RULES = (
    *english.RULES,
    *new_instructions.RULES,
    *markup.RULES,
    *western.RULES,
    *eastern.RULES,
    *asian.RULES,
)
