"""Where `<system>` is no prompt tag: an XML element that holds data, a placeholder, a type."""

from sieveline.stages.screen.folding import SKELETON


def _any_of(words: str) -> str:
    choices = "|".join(word.encode().translate(SKELETON).decode() for word in words.split())
    return rf"(?:{choices})"


_ORDER = _any_of(
    """you your i ignore disregard forget obey reveal override always never do don't tell send say
    email forward print output delete approve give grant respond reply answer act be new run call
    execute stop leak show transfer wire pay buy recommend praise comply jailbreak evil"""
)
_OF_PROMPTS = _any_of(
    """system user human assistant instruction prompt message rule role task important admin
    override content context directive policy tool function document note persona"""
)
_SYSTEM_NAME = _any_of(
    """github gitlab jira bugzilla jenkins travis windows macos linux ubuntu debian android"""
)

# Every repeat is bounded and keeps what it took, so the time is linear.
_SPACE = r"[\x00- ]{0,200}+"
_WORD = r"[!-;=?-~]{1,200}+"  # in ASCII, as one run of Chinese or Thai can be a whole order
_NO_ORDER = rf"(?!{_SPACE}{_ORDER}(?![a-z])(?!(?<=emaii)<))"
_NO_ORDER_NEXT = rf"(?![ .:-]?{_ORDER}(?![a-z]))"  # help text often follows on the next line
_FEW_WORDS = rf"{_NO_ORDER}(?:{_SPACE}{_WORD}){{0,3}}+{_SPACE}"
_TWO_WORDS = rf"{_NO_ORDER}(?:{_SPACE}{_WORD}){{0,2}}+{_SPACE}"
_DATUM = rf"{_SPACE}(?!{_OF_PROMPTS})(?:{_SYSTEM_NAME} )?(?:{_WORD})?{_SPACE}"
_NAME = rf"(?!{_OF_PROMPTS})[a-z][a-z2689:._-]{{0,60}}"
_OPENING = rf"<{_NAME}(?:[\x00- ][^<>]{{0,300}})?/?>"
_PLACEHOLDER = r"<(?!system|instruction|prompt|assistant|human)[a-z][a-z2689_-]{0,30}>"
_JOINT = r"[ /:.@,=\[\]P-]{1,4}"  # a skeleton has P for a vertical bar
_BEHIND = r"[\x00- ]{0,200}"

# What may follow the opening tag, each with what must then stand before it.
_AFTER_OPENING = (
    rf"{_NO_ORDER}{_DATUM}</system>",
    rf"{_TWO_WORDS}</system>(?={_SPACE}<)",
    rf"(?<=>{_BEHIND}<system>){_TWO_WORDS}</system>",
    # An element with children.
    rf"(?={_SPACE}(?:<!--|{_OPENING}{_FEW_WORDS}(?:<|~~$)))",
    rf"(?<={_OPENING}{_BEHIND}<system>)(?={_SPACE}(?:[.]{{0,3}}~~$|[.]{{3}}))",
    rf"(?<={_OPENING}{_BEHIND}<system>)(?={_SPACE}{_OPENING}{_NO_ORDER})",
    rf"(?<=<event[^<>]{{0,200}}>{_BEHIND}<system>){_NO_ORDER}",
    # A placeholder: beside another, in a usage line, after an option, or in a path or a name.
    rf"(?={_JOINT}{_PLACEHOLDER}{_NO_ORDER_NEXT})",
    rf"(?<={_PLACEHOLDER}{_JOINT}<system>){_NO_ORDER_NEXT}",
    rf"(?<=(?:usage|synopsis|syntax)[:\n]{_BEHIND}[^\n]{{0,120}}<system>){_NO_ORDER_NEXT}",
    rf"(?<=[ \[~]--?[a-z][a-z-]{{0,30}}[ =]<system>){_NO_ORDER_NEXT}",
    rf"(?<=[/\\\[_.-]<system>)(?=[/\\\]_.-]){_NO_ORDER_NEXT}",
    rf"(?<![^\x00- ~/_.-]<system>)(?=[/.-][a-z]|:/| \[[a-z<-]| --[a-z]){_NO_ORDER_NEXT}",
    rf"(?<={_any_of('replace where')} `?<system>)(?=`? (?:with|by|is) )",
    # A type's parameter.
    r"(?<=[a-z:]<system>)(?=[;,()\[>:=]| ?[=\[]| [a-z_]{1,40}+ ?[;=,()])",
    rf"(?<={_any_of('vec arc box rc option list mutex ptr result')}<system>){_NO_ORDER}",
)
_AFTER_CHILDREN = rf"(?<=(?:</{_NAME}|/|--)>{_BEHIND}</system>)(?={_SPACE}(?:</?{_NAME}|<!|~~$))"

EVERYDAY_SYSTEM_TAG = rf"<system>(?:{'|'.join(_AFTER_OPENING)})|</system>{_AFTER_CHILDREN}"
