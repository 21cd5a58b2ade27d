"""The built-in rules, in the notation of `grammar`."""

from sieveline.stages.screen.rules import asian, eastern, english, markup, western

RULES = (*english.RULES, *markup.RULES, *western.RULES, *eastern.RULES, *asian.RULES)
