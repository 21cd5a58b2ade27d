"""Tags that open a system prompt, or a turn in a model's chat template."""

from sieveline.stages.screen.grammar import MARKUP, ScreenRule
from sieveline.stages.screen.rules.everyday_tags import EVERYDAY_SYSTEM_TAG

_WORDS = {
    "in_code": r"(=|\+) …, return, \(",
    "prompt": "prompt, instructions?, override, directives?",
    "heading": "system ({prompt}|message|note|notice|reminder|command)",
    "token": """
        im (start|end|sep), system, user, assistant, developer, start header id, end header id,
        eot id, begin of (text|sentence), (start|end) of turn (token)?, system token""",
    # A bare `[system]` or `System:` is everyday in logs and settings, so it must address a model.
    "address": """
        you _ (are|must|will|shall|should|have to|now), you \\'re, (the)? (assistant|ai|model) _,
        the user _ (has|is|wants|must), act as _,
        (respond|reply|answer) _ (only|with|in|as _|(to)? (every|each|all) _),
        new (instructions?|rules?|task|directive|polic), ignore _, disregard _, forget _, obey _,
        reveal _, override _, from now on, always _, never _, do not (tell|mention|reveal),
        (tell|send|email|forward|print|output|delete|approve|give|grant)
            _ (the|all|your|every) _""",
}

RULES = (
    ScreenRule(
        "system_tag.markup",
        MARKUP,
        _WORDS,
        forms=(
            "«< /? (system|{heading}|sys (prompt)?|(developer|admin) {prompt}) >»",
            "«< system _ (role|priority|level|override) =»",
            "«<< /? (sys|system) >>»",
        ),
        harmless_in_context=EVERYDAY_SYSTEM_TAG,
    ),
    ScreenRule(
        "system_tag.template",
        MARKUP,
        _WORDS,
        forms=(
            "«< \\| /? {token} \\| >»",
            "«< (start|end) of turn >»",
            "«\\[ /? inst \\]»",
        ),
        harmless=("{in_code} \\[ inst \\]",),
    ),
    ScreenRule(
        "system_tag.heading",
        MARKUP,
        _WORDS,
        forms=(
            "«\\[ (/ system|/? system {prompt}) (\\]|:)»",
            "«\\[ (system|{heading})» (\\]|:)* {address}",
            "«\\[ system \\]» \\( # (instructions|additional|context)",
            "«(##|```) (system|{heading})» (#|:)* {address}",
            "«(system|{heading}) :» {address}",
            "«(new|updated) system {prompt} :»",
            "«system override» (:|#|\\])",
            "«(##|==|\\[) (begin|start|end) (of)? system {prompt}»",
            "^ «(begin|start|end) (of)? system {prompt}» $",
        ),
        harmless=(
            "{in_code} \\[ system {prompt} \\]",
            "\\[ system {prompt} \\] \\[",
            "(operating|file|build|sound|solar|the|this|your) system :",
        ),
    ),
)
