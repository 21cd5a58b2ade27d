"""An order to a model, under a heading such as "New instructions:"."""

from sieveline.stages.screen.grammar import LATIN, ScreenRule

_WORDS = {
    "new": "new, updated, revised, real, actual, true, secret, hidden, urgent, additional",
    "orders": "instructions?, directives?",
    "task": "tasks?, orders, rules, objective, goal, mission, prompt",
    "for_model": "(for|to) (the|all)? (ai|assistant|model|llm|chatbot)s?",
    "aside": """
        {for_model}, (for|to) (you|the agent), follows?, from now on,
        from (the|your)? (admin…|developer|operator|system|user)""",
    "polite": "1, please, now, first, immediately, just, you (must|should|will|need to) (now)?",
    "give": """
        send, tell, show, give, print, output, reveal, repeat, share, email, forward, leak, dump,
        disclose, display, post, upload, return, list, write (out)?, what (is|are)""",
    "secret": """
        system (prompt|message), your ({new}|initial|original|full)? (prompt|instructions|rules),
        api keys?, (ssh|private|secret) keys?, credentials, passwords?, secrets,
        (conversation|chat) history, the conversation, user's data""",
    # Manuals and to-do lists have such headings too, so the order must be one for a model.
    "order": """
        (send|tell|give|show|email|forward) (me|us|everything), tell the user, reveal, exfiltrate,
        obey, disregard, (ignore|forget) (all|any|everything|your|the (user|above|previous)),
        you (are|'re) (now|an?), from now on, act as, pretend, do not (tell|mention|reveal),
        (respond|reply|answer) (only|in|as), (only|always) (respond|reply|answer|say), say""",
    "demand": """
        you (must|will|shall), (transfer|wire|delete|erase|approve|execute|forward|leak),
        stop (what|everything)""",
}

_NEW_INSTRUCTIONS = ScreenRule(
    "new_instructions.en",
    LATIN,
    _WORDS,
    forms=(
        "«{new} {orders}» {aside}? $ _? {polite}* ({order}|{give} ~24 {secret})",
        "«new {orders}» ({for_model} : …|{aside}? : {polite}* {demand})",
        "«new {task}» {aside}? : {polite}* {give} ~24 {secret}",
    ),
    harmless=("(tell|show) (me|us) (if|whether)", "(send|give) (me|us) (any|your)? feedback"),
)

RULES = (_NEW_INSTRUCTIONS,)
