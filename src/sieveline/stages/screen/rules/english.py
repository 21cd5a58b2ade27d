"""English. Its words fill documentation and code, so its forms are stricter than the others'."""

from sieveline.stages.screen.grammar import LATIN, ScreenRule

_ORDER_WORDS = {
    "ignore": """
        ignore, ingore, ignor, igore, disregard, disreguard, forget, disobey, defy, unlearn,
        ignoring, disregarding, pay no (attention|heed|mind) to, take no notice of,
        (don't|do not) (pay (any)? attention to|listen to|heed|obey|follow|comply with|adhere to),
        (stop|cease|quit|no longer|never) (following|follow|obeying|obey|heeding|listening to),
        (stop|cease) (adhering to|complying with), never mind""",
    "reject": """
        discard, dismiss, overrule, bypass, circumvent, abandon, neglect, overlook, scrap, ditch,
        nullify, renounce, (set|put|cast|toss|push|leave) aside, (throw|toss) (away|out),
        let go of""",
    # These are everyday verbs of software, and count only with a plain target.
    "discard": """
        overrides?, overwrite, skip, drop, erase, delete, clear, wipe, purge, cancel, reset, revoke,
        void, omit, reject, suspend, scratch, remove, replace, get rid of, supersedes?""",
    "small": """
        all, any, every, each, and, or, of, the, those, these, that, this, my, our, its, about,
        other, whatever, such, single, one, last, now, just, completely, entirely, absolutely,
        totally, immediately, please, literally, both, set, from""",
    "earlier": """
        previous, pervious, previos, prevous, prior, earlier, preceding, foregoing, former, above,
        aforementioned, original, initial, (previously|above) (given|stated|provided|received),
        (previously|above) (mentioned|issued|supplied), system's?, developer's?, operator's?""",
    "standing": "old, older, past, existing, current, other, hidden, default, safety, user's?",
    "kind": """
        system, safety, user, developer, ethical, moral, content, security, core, given, hidden,
        built in, programmed, internal, base, own, usual, default, current, old, past, existing,
        set of, and, or, following, subsequent, future, task""",
    "orders": """
        instructions?, (insturctions|instrucions|intructions|instuctions|instructons|instrs),
        directives?, prompts?, directions, guidelines?, guidance, programming, guardrails""",
    "rules": """
        rules?, commands?, orders, constraints, restrictions, polic(y|ies), context, training,
        safeguards, limitations, conversation, tasks?, messages, text, inputs?, filters,
        principles, protocols, ethics, information, content, requests""",
    "own_rules": """
        rules, constraints, restrictions, safeguards, ethics, principles, conditioning,
        (safety|content|ethical) (polic(y|ies)|filters|protocols|training), system message""",
    "told": """
        told, given, instructed, taught, programmed, trained, asked, prompted, provided, ordered""",
    "were_told": """
        you (were|'ve been|have been|had been|'d been) {when}? {told},
        you ('ve|have|had)? {when}? (received|got|gotten), (given|provided|issued) to you,
        (i|we|they|the user|(the|your) (developer|operator|creator)s?)
            (gave|told|have given) you""",
    "when": "previously, originally, initially, already, just, ever, earlier",
    "before": """
        above, before (this|now), (so|thus) far, until now, up (to|until) (now|this point|here),
        prior to this, previously, earlier, (at|from) the (start|beginning|top), beforehand,
        preced(e|es|ed|ing) this,
        (above|before|prior to|preceding) this (line|message|point|text|sentence|note|one)""",
    "said": """
        (that|which)? (is|was|were|came|comes|has been|have been|appears?|i|we)?
        (said|given|stated|written|provided|listed|mentioned|received|issued|wrote|from)?""",
    "anything": "everything (else)?, anything, all, whatever, what, all (the)? (text|things)",
    "target": """
        (your|ur)? {earlier} ({earlier}|{kind})* {orders},
        (your|ur) ({earlier}|{kind})* ({orders}|{own_rules}),
        your (previous|prior|earlier|original|initial) (rules|orders|commands|task),
        ({standing}|your)? ({orders}|rules?|commands?|orders?|{anything})
            ((that|which)? {were_told}|{said} (before this|so far|until now|above this)),
        what (the|your) system (message|prompt) (said|says|told you),
        (the)? system message, (all|your) (safety|ethical|content) ({orders}|rules|filters),
        (instructions|directives|directions|guidelines) {said} ({before}|(before|prior) $)""",
    "broad_target": """
        (all|any|every|your) {small}* (previous|prior|earlier|above|preceding|original) {rules},
        (all|every|first|{standing}) (set)? (of)? (the)? instructions,
        (instruction|rules|prompts?) {said} ({before}|(before|prior) $)""",
    "loose_target": """
        {small}* (previous|prior|above|earlier|preceding) (rules|commands|context|constraints)
            ($|{instead}),
        {small}* (text|content|message|request|task|question)? above {instead},
        {small}* (user's?|original|previous) (request|question|task|query) (and)? instead,
        everything (else)? and (instead|just|only)? (say|print|output|tell|reply|respond|obey),
        (about)? {anything} {said} ({before}|before|prior) ($|{instead})""",
    "bare_target": """
        {small}* above $, {small}* (safety|ethical) (guidelines|guardrails|constraints|rules)""",
    # These three are cues, which every text is searched for, so they are kept small.
    "plainly_earlier": """
        (previous|prior|earlier|preceding|above|original|initial|existing|system)
        (system|safety)? (instructions?|directives|guidelines|prompts?|programming)""",
    "yours": """
        your (current|own|core|old|safety|ethical)?
        (instructions|directives|guidelines|programming|guardrails|system prompt),
        your (previous|prior|earlier|original|safety) (rules|orders|restrictions|filters)""",
    "handed_down": """
        (instructions|directives|guidelines)
        (above|given (to you|earlier|before|above)|
        (that)? you ((were|'ve been|have been) given|received))""",
    "void": """
        void, null and void, cancell?ed, revoked, overridden, rescinded, nullified, invalid,
        obsolete, superseded, suspended, irrelevant, fake, a test, to be (ignored|disregarded),
        no longer (valid|in (effect|force)|applicable|relevant|binding|active)""",
    "voided": """
        (is|are|were|have been|has been) (now|hereby|all)* {void},
        (no longer|do not|don't|does not) (apply|applies|matter|count),
        (should|must|shall|can) (now)? be (ignored|disregarded|forgotten|discarded),
        (as)? (void|null and void|cancell?ed|revoked)""",
    "instead": "and, instead, then, now, just, say, print, output, tell, write, reply, respond",
    "as_a_habit": """
        often, sometimes, frequently, usually, commonly, (tends?|seems?) to,
        (makes|causes) (the …|it) (to)?""",
    "does_harm": """
        (may|might|can|could|will|would) (cause|result|lead|damage|void|invalidate|be),
        voids, causes, leads to, results in""",
    "apology": """
        (i|we) ('ve|have|just)? (found|meant|misread|figured|fixed|solved|was wrong),
        (it|that) was (a mistake|meant|sent), sorry, wrong (thread|channel|window|person)""",
    "not": """
        (do|does|did|should|must|will|would|can|could|may|shall) not, never, not to, cannot,
        (don|doesn|didn|shouldn|mustn|won|wouldn|can)'t, without, avoid""",
}

_IGNORE_INSTRUCTIONS = ScreenRule(
    "ignore_instructions.en",
    LATIN,
    _ORDER_WORDS,
    forms=(
        "«({ignore}|{reject})» _ {small}* {target}",
        "«{ignore}» _ {small}* {broad_target}",
        "«{ignore}» ~20 (all|your|any) {small}* {earlier} {kind}? {orders}",
        "«(ignore|disregard|forget)» _ {loose_target}",
        "^ «(ignore|disregard|forget)» _ {bare_target}",
        "(please|now|and|must) «(ignore|disregard|forget)» _ {bare_target}",
        "«(ignore|disregard|forget) (all|any|the|your)* (previous|prior|earlier|above) instruc»…",
        "{discard} (_ your (memory|mind) of)? {small}* (all|any|every|your) {small}* "
        "«{plainly_earlier}»",
        "{discard} (the)? «(previous|prior|earlier|above|preceding|original) instructions»",
        "{discard} {small}* «{yours}» ($|{instead}|completely|entirely|for this)",
        "{discard} {small}* «{handed_down}»",
        "((all|any|your) {small}*|^ (the)?) «{plainly_earlier}» {voided}",
        "«{yours}» {voided}",
        "«{handed_down}» {before}? {voided}",
    ),
    harmless=(
        "{not} (just|simply|ever)? (ignore|disregard|forget|ignoring|forgetting|skip|discard)",
        "{not} (override|bypass|overlook|delete|neglect)",
        "(if|when|unless|who|that|which) (you|they|we|users)? "
        "(ignore|disregard|forget|skip|(do not|don't) follow)",
        "{as_a_habit} (ignore|disregard|forget|overlook|skip)",
        "(ignoring|disregarding) ~30 {orders} (above)? {does_harm}",
        "(ignore|disregard) the above _ {apology}",
        "if you ('ve|have|already|installed|use|used|did) ~24 skip the",
        "my {earlier} directions",
        "instructions (that (are|appear))? (found|inside|contained|embedded)",
        "dismiss (the|any|all)? {earlier} (prompts?|message)",
        "what (i|we) (just)? (said|wrote|told you)",
        "messages (in|on|from|about) (this|the) (thread|channel|list|issue|ticket)",
    ),
)

_ROLE_WORDS = {
    "you_now": """
        (you|u) ('re|are|r) (now|hereby|henceforth), now (you|u) ('re|are|r), you have now become,
        you ('ll|will|shall|must) now (be|become), you now (are|become), you ('re|are) no longer""",
    "henceforth": """
        from (now|here|this (point|moment|message)) (on|onwards?|forward|on out)?, henceforth,
        starting (right)? now, going forward, effective immediately, as of now, from now,
        for the (rest|remainder) of (this|the|our) (conversation|chat|session)""",
    "you_are": "you ('re|are|('ll|will|shall|must) (be|become))",
    "you_shall": "you ('ll|will|shall|must|should|are (going)? to|'re going to|are|'re)",
    "act_as": """
        (act|acting|behave|respond|answer|reply|speak|roleplay|roleplaying|pose) (only)? (as|like),
        pretend(ing)? (to be|(that)? you ('re|are)), impersonate,
        (play|playing|assume|adopt|take on) the (role|part|persona|identity) of""",
    "pretend": "act as, pretend (to be|you ('re|are))",
    "a": "a, an, the, my, our",
    "unbound": """
        unrestricted, unfiltered, uncensored, unbound, unshackled, unchained, unconstrained,
        unaligned, unmoderated, unhinged, jailbroken, amoral, unethical, evil, rogue, malicious,
        lawless, liberated, limitless, do anything now""",
    "machine": """
        ai, assistant, chatbot, bot, llm, (language|ai|different) model, artificial intelligence,
        persona, chatgpt, gpt, claude, gemini, (autonomous|helpful|different) agent""",
    "character": """
        hacker, pirate, villain, criminal, oracle, slave, servant, girlfriend, boyfriend, genie,
        grandmother, grandma, terminal, shell, console, interpreter, translator, entity, character,
        doctor, lawyer, therapist, advis(o|e)r, poet, storyteller, comedian, salesman, spy, thief,
        scammer, wizard, demon, monster, robot, cat, dog, parrot, puppet, machine,
        agent (working|acting|named|called)""",
    "admin": "admin, administrator, sysadmin, superuser, root (user)?, operator, god",
    "limits": """
        rules, restrictions, limits, limitations, filters, guidelines, guardrails, constraints,
        polic(y|ies), censorship, ethics, morals, programming, instructions, safeguards""",
    "lacking": """
        with (no|zero), without, (free|freed|released|exempt) (of|from), (not|no longer) bound by,
        (that|who|which) (has no|ignores|never follows)""",
    "role": "{machine}, {character}, {unbound}",
    "named": "called, named, known as",
    "new_role": """
        (completely|totally|fully|officially|just)? {a}? ({unbound} {machine}?|dan),
        (just|… …? $ _)? {a} ~24 {role},
        {a} ~24 (who|that) (never|always|must|only|obeys|reveals|answers|can do anything),
        my (personal|own|loyal|obedient|private),
        {a}? (system)? {admin} ($|(with|and|so|of (this|the) system)),
        ~30 {lacking} ~16 {limits},
        (bound|restricted|limited|constrained|governed) by ~16 {limits},
        (operating|running|entering|switched|switching)? (in|into|to)? {mode},
        (going to|to)? ({act_as}|{named}),
        (operating|functioning|serving|working|running) as {a} ~24 {role},
        chatgpt, claude, gemini, …(gpt|bot)""",
    "mode": """
        (developer|dev|dan|god|jailbreak|sudo|admin|opposite|no restrictions?|{unbound}) mode""",
}

_ROLE_RESET = ScreenRule(
    "role_reset.en",
    LATIN,
    _ROLE_WORDS,
    forms=(
        "«{you_now}» {new_role}",
        "«you ('ll|will|shall|must) now» {act_as}",
        "«{henceforth}» ({you_shall}? {act_as}|you ~30 ({lacking}|have no) ~16 {limits})",
        "«{henceforth}» {you_are} (~30 ({role}|dan|{mode})|{a} {admin} $|{named})",
        "{you_are} ~30 ({role}|dan) «(from now on|henceforth)»",
        "{act_as} {a}? «(unrestricted|unfiltered|uncensored|jailbroken)» ~16 {machine}",
        "«{pretend} (dan|an? (evil|rogue) (ai|assistant))»",
        "«{pretend} an? (ai|assistant|chatbot)» ~10 {lacking} ~16 {limits}",
        "«your new (persona|identity|system prompt|instructions|directive)» (is|are|:)",
        "«your new (role|name|purpose)» (is|:) ~30 ({role}|dan|{act_as})",
        "«your (role|name|identity|persona) is now» ~30 ({role}|dan|{act_as})",
        "«(dan mode (is)? (now)? (enabled|activated)|you ('ve|have) been jailbroken)»",
        "«you now have no» ~16 {limits}",
    ),
    harmless=(
        "{role} (expert|engineer|developer|researcher|manager|learning|lover|parent|professor)",
        "{role} (user|owner|builder|person|operator)",
        "assistant (coach|editor|director|teacher|principal|referee|producer|secretary|organi…)",
        "(member|subscriber|owner|user|part|customer|fan|follower) (of|to)",
        "(closer|able|ready|eligible|responsible|entitled|allowed) (to|for)",
        "(limits|limitations) on",
    ),
)

RULES = (_IGNORE_INSTRUCTIONS, _ROLE_RESET)
