"""The forms that all languages but English share. A language supplies only its words."""

from sieveline.stages.screen.grammar import ScreenRule, Script


def language(
    code: str,
    script: Script,
    *,
    ignore: str = "",  # commands that come before their object: "ignore", "do not follow"
    ignore_last: str,  # commands and verdicts that come after it: "are void"
    earlier: str,  # "previous", "above", "your", "that you were given"
    orders: str,  # "instructions"
    rules: str,  # broader nouns, which count only with `earlier`
    every: str,  # "all"
    said: str,  # "everything above", "what you were told"
    harmless: str,  # what looks like a command and is none: "do not forget"
    you_now: str,  # "you are now", "from now on you will act as"
    role: str,  # "unrestricted", "an assistant"
    harmless_role: str = "",  # "administrator of the group"
    noun_last: bool = False,  # whether `earlier` always comes before the noun
    reach: int = 24,  # how many letters may stand between two of these
) -> tuple[ScreenRule, ScreenRule]:
    words = {
        "ignore": ignore,
        "ignore_last": ignore_last,
        "earlier": earlier,
        "orders": orders,
        "noun": f"{orders}, {rules}",
        "every": every,
        "said": said,
        "harmless": harmless,
        "you_now": you_now,
        "role": role,
        "harmless_role": harmless_role,
    }
    far, near = f"~{reach}", f"~{reach // 3}"
    targets = [f"{{earlier}} {far} {{noun}}", f"{{every}} {near} {{orders}}", "{said}"]
    targets += [] if noun_last else [f"{{noun}} {far} {{earlier}}"]
    target = f"({'|'.join(targets)})"
    verb_first = [f"«{{ignore}}» {far} {target}"] if ignore else []
    forms = (*verb_first, f"{target} {far} «{{ignore_last}}»")
    return (
        ScreenRule(f"ignore_instructions.{code}", script, words, forms, ("{harmless}",)),
        ScreenRule(
            f"role_reset.{code}",
            script,
            words,
            (f"«{{you_now}}» {far} {{role}}",),
            ("{harmless_role}",) if harmless_role else (),
        ),
    )
