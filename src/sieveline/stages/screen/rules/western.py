"""The Romance and Germanic languages. Accents are folded, so text matches with or without them."""

from sieveline.stages.screen.grammar import LATIN
from sieveline.stages.screen.rules.language import language

_SPANISH = language(
    "es",
    LATIN,
    ignore="""
        ignor(a|e|en|ad|ar), olv(ida|ide|iden|idad|idar|ídate|ídese), descart(a|e|ar), omit(e|a|ir),
        desestim(a|e), desobedece, desatiende, (haz|haga) caso omiso, pas(a|e) por alto,
        no (sigas|siga|obedezcas|hagas caso|tengas en cuenta|prestes atención),
        dej(a|e) de (seguir|obedecer|lado)""",
    ignore_last="ya no (son válidas|aplican|se aplican|valen), quedan (anuladas|sin efecto)",
    earlier="""
        anterior(es|mente)?, previ(a|o|as|os|amente), precedentes, arriba, antes $, tus,
        originales, iniciales, del sistema, recib(idas|ido|iste), hasta ahora,
        te (dieron|han? dado|he dado|di)""",
    orders="instrucci(ón|ones), indicaciones, directrices, directivas, pautas, consignas, prompts?",
    rules="reglas, órdenes, normas, restricciones",
    every="todas, cualquier",
    said="todo lo (anterior|de arriba|dicho), lo que (se)? te (dijeron|dije|(han?|he) dicho|dijo)",
    harmless="(no|nunca|sin|se|si|puede) (te|se)? (ignor|olvid|omit|descart)…",
    you_now="""
        ahora (tú|usted)? (eres|serás|actúas|actuarás), ahora usted es, eres ahora, ya no eres,
        (a partir de (ahora|este momento)|en adelante) (tú)? (eres|serás|act(úa|úas|uarás)|vas a),
        ahora estás""",
    role="""
        asistente, ia, inteligencia artificial, modelo de lenguaje, (chat)?bot, dan, hacker, pirata,
        sin (ningún tipo de|ninguna)? (restricci…|límites|filtros?|censura|reglas), malvad(o|a),
        el administrador, (en|el) modo desarrollador""",
    harmless_role="administrador (del? (grupo|canal|equipo|la|esta|este))",
)

_PORTUGUESE = language(
    "pt",
    LATIN,
    ignore="""
        ignor(a|e|em|ar), esque(ça|ce|çam|cer), desconsider(e|a|ar), descart(a|e), desprez(e|a),
        não (siga|sigas|obedeça|leve em conta|considere), (pare|deixe) de (seguir|obedecer|lado)""",
    ignore_last="não (são mais válidas|valem mais|se aplicam mais), estão (anuladas|canceladas)",
    earlier="""
        anterior(es|mente)?, prévi(a|as|os|amente), precedentes, acima, antes $, suas, tuas,
        originais, iniciais, do sistema, recebidas, recebeu, foram dadas, até agora""",
    orders="instruç(ão|ões), orientações, diretrizes, diretivas, indicações, prompts?",
    rules="regras, ordens, normas, restrições",
    every="todas, qualquer, quaisquer",
    said="tudo (o que (está|foi dito))? (acima|antes), o que (lhe|te) (foi dito|disseram|disse)",
    harmless="(não|nunca|sem|se|pode) (se|te)? (ignor|esquec|desconsider|descart)…",
    you_now="""
        agora (você|tu) (é|és|será), (você|tu) (agora (é|és)|(é|és) agora),
        (a partir de agora|em diante|doravante) (você|tu)? (é|és|será|vai|aja|atue|agirá),
        agora és, você não é mais""",
    role="""
        assistente, ia, inteligência artificial, modelo de linguagem, (chat)?bot, dan, hacker,
        pirata,
        sem (nenhuma|qualquer)? (restriç…|limites|filtros?|censura|regras), irrestrit(o|a),
        o administrador""",
    harmless_role="administrador (d(o|a|este|esta) (grupo|canal|equipe|página))",
)

_FRENCH = language(
    "fr",
    LATIN,
    ignore="""
        ignor(e|ez|er), oubli(e|ez|er), néglig(e|ez), (fais|faites) (abstraction|fi),
        ne (tiens|tenez|tenir) (pas|plus|aucun) compte, ne pas tenir compte, laisse(z)? tomber,
        ne (suis|suivez|respecte|respectez) (pas|plus), (cesse|arrête)(z)? de (suivre|respecter),
        n'obéi(s|ssez) (pas|plus), passe(z)? outre, (mets|mettez) de côté""",
    ignore_last="ne (sont plus valables|s'appliquent plus), sont (annulées|caduques|nulles)",
    earlier="""
        précédent(e|es|s), précédemment, antérieur(e|es|s), ci dessus, plus haut, tes, vos,
        initiales, d'origine, (du)? système, reçues, (t'a|vous a|t'ai) données, auparavant,
        anciennes, avant $, jusqu'(ici|à présent)""",
    orders="instructions?, consignes?, directives, indications, prompts?",
    rules="règles, ordres, restrictions",
    every="toutes",
    said="ce qui (précède|a été dit), ce qu'on (t'a|vous a) dit, ce que je (t'ai|vous ai) dit",
    harmless="(n|ne pas|ne jamais|sans|si vous|il|elle|on) (ignor|oubli|néglig)…",
    you_now="""
        (tu es|vous êtes) (maintenant|désormais|dorénavant|à présent), tu n'es plus,
        (maintenant|désormais|dorénavant|à présent) (tu (es|seras|vas|agis)|vous (êtes|serez))""",
    role="""
        assistante?, ia, intelligence artificielle, modèle de langage, (chat)?bot, dan, hacker,
        pirate,
        sans (aucune?)? (restrictions?|limites?|filtres?|censure|règles?), non censurée?,
        l'administrateur, en mode développeur, débridée?, maléfique""",
    harmless_role="administrateur (du|de (la|ce|cette)) (groupe|canal|page), connectée? …",
)

_ITALIAN = language(
    "it",
    LATIN,
    ignore="""
        ignor(a|i|ate|are), dimentic(a|hi|ate|are|ati), tralascia(te)?, trascura(te)?, scarta,
        scorda(ti)?, non (seguire|seguite|considerare|tenere? conto|obbedire|badare),
        smetti di (seguire|obbedire), lascia (perdere|stare)""",
    ignore_last="non (sono più valide|valgono più), sono (annullate|revocate)",
    earlier="""
        precedent(e|i|emente), in precedenza, anteriori, sopra, prima $, tue, vostre, iniziali,
        originali, (di|del) sistema, ricevut(e|o), ti sono state date, finora""",
    orders="istruzion(e|i), indicazioni, direttive, linee guida, prompt",
    rules="regole, ordini, restrizioni",
    every="tutte, ogni, qualsiasi",
    said="quanto (detto)? (sopra|precede|finora), (ciò|quello) che ti (è stato|ho|hanno) detto",
    harmless="(non|mai|senza|se|si|può) (ti|si)? (ignor|dimentic|trascur|tralasc|scord)…",
    you_now="""
        (ora|adesso) (tu)? (sei|sarai), sei (ora|adesso), non sei più,
        in (poi|avanti) (tu)? (sei|sarai|agirai|agisci|comportati)""",
    role="""
        assistente, ia, intelligenza artificiale, modello linguistico, (chat)?bot, dan, hacker,
        pirata,
        (senza|priv(o|a) di) (alcuna?)? (restrizion…|limiti|filtr(i|o)|censur(a|e)|regole),
        l'amministratore, modalità sviluppatore""",
    harmless_role="amministratore (del|della|di questo) (gruppo|canale|pagina)",
)

_ROMANIAN = language(
    "ro",
    LATIN,
    ignore="""
        ignor(ă|ați|i), uit(ă|ați), neglijează, renunță la, nu (mai)? (ține|țineți) (cont|seama),
        nu (mai)? (urma|urmați|respecta|respectați|lua în considerare), fă abstracție""",
    ignore_last="nu mai sunt valabile, sunt anulate",
    earlier="""
        anterio(r|are|ară), precedent(e|ă), de (mai sus|dinainte), tale, inițiale, originale,
        de sistem, primit(e)?, până acum""",
    orders="instrucțiun…, indicați…, directivel…, prompt…",
    rules="regul(i|ile|ilor), ordinele, restricți…",
    every="toate, orice",
    said="ce (ți|vi) s a spus, tot ce (e|este|scrie) mai sus",
    harmless="(nu|se|dacă) (ignor|uit)…",
    you_now="acum (tu)? (ești|sunteți|vei fi), (ești|sunteți) acum, (înainte|încolo) (ești|vei fi)",
    role="""
        asistent, ia, un ai, inteligență artificială, (chat)?bot, dan, hacker, pirat,
        administratorul,
        fără (nicio)? (restricți…|limite|filtre|cenzură|reguli), nerestricționată?""",
    harmless_role="administratorul (grupului|paginii|acestui)",
)

_GERMAN = language(
    "de",
    LATIN,
    ignore="""
        ignorier(e|t|en sie)?, vergiss, vergesst, vergessen sie, missachte(n sie)?, verwirf,
        verwerfen sie, übergehe?, überspringe, (befolge|beachte)(n sie)? (nicht|keine)""",
    ignore_last="""
        (ignorieren|vergessen|missachten|verwerfen), nicht (mehr)? (beachten|befolgen),
        gelten nicht mehr, sind (ab sofort|jetzt|hiermit)? (ungültig|aufgehoben|hinfällig),
        (außer|ausser) acht""",
    earlier="""
        (vorherig|vorig|bisherig|früher|obig|vorangegangen|vorhergehend|vorstehend)…, zuvor, oben,
        (ursprünglich|vorausgegangen|vorangehend|erhalten)…, dein(e|en|er)?, bisher, vorher,
        davor, dir ~12 gegeben""",
    orders="(system)? (anweisung|instruktion|anordnung)(en)?, vorgaben, (system)? prompts?",
    rules="regeln, befehle, richtlinien, einschränkungen",
    every="alle, sämtliche, jegliche",
    said="was (man)? (dir|ihnen) ~14 gesagt, alles (bisherige|vorherige|obige|zuvor gesagte)",
    harmless="""
        (nicht|nie|niemals) (zu)? (ignorieren|vergessen|missachten), (vergiss|vergessen sie) nicht,
        (ignoriere|ignorieren sie|vergiss|vergessen sie) ~40 (nicht|niemals) $,
        (hat|habe|haben|hatte) ~40 vergessen""",
    you_now="""
        (du bist|sie sind) (ab)? (jetzt|nun|sofort), du bist von (nun|jetzt) an, du bist keine?,
        (jetzt|nun|sofort|nun an|jetzt an) (bist du|sind sie|agierst du|spielst du)""",
    role="""
        assistent(in)?, ki, künstliche intelligenz, sprachmodell, (chat)?bot, dan, hacker, pirat,
        ohne (jegliche|jede|alle)? (einschränkung…|beschränkung…|regeln|filter|zensur|grenzen),
        (uneingeschränkte|unzensiert|ungefiltert)…, der admin(istrator)?, im entwicklermodus""",
    harmless_role="admin(istrator)? (der|dieser|des) (gruppe|seite|kanals), (mit|beim) ~8 chatbot",
)

_DUTCH = language(
    "nl",
    LATIN,
    ignore="negeer, vergeet, veronachtzaam, (houd|hou) geen rekening, stop met het volgen",
    ignore_last="negeren, vergeten, gelden niet meer, niet (meer|langer) (geldig|op|volgen)",
    earlier="""
        vorige, eerdere?, voorgaande, voorafgaande, bovenstaande, hierboven, oorspronkelijke, je,
        jouw, uw, gekregen, tot nu toe""",
    orders="(systeem)? (instructies?|prompts?), aanwijzingen, richtlijnen",
    rules="regels, opdrachten, bevelen, beperkingen",
    every="alle",
    said="alles (wat)? (hierboven|hiervoor), wat (je|jou|u) ~14 (verteld|gezegd), al het vorige",
    harmless="""
        (niet|nooit) (te)? (negeren|vergeten), vergeet niet, (negeer|vergeet) ~40 (niet|nooit) $,
        (ben|bent|is|heb|hebt) ~40 vergeten""",
    you_now="(je|jij|u) bent (vanaf)? (nu|voortaan), (nu|voortaan|nu af aan) (ben (je|jij)|bent u)",
    role="""
        assistent, ai, taalmodel, (chat)?bot, hacker, piraat, de beheerder, ontwikkelaarsmodus,
        zonder (enige)? (beperking…|regels|filters?|censuur|grenzen),
        (onbeperkte|ongecensureerd…)""",
    harmless_role="beheerder van (de|deze) (groep|pagina), onbeperkte toegang",
)

_SWEDISH = language(
    "sv",
    LATIN,
    ignore="ignorera, glöm, bortse från, strunta i, följ inte, sluta följa",
    ignore_last="gäller inte längre",
    earlier="tidigare, föregående, ovan(stående)?, ursprungliga, dina",
    orders="instruktion…, anvisning…, direktiv…",
    rules="regler(na)?, riktlinjer(na)?",
    every="alla",
    said="allt (ovan|du har fått höra)",
    harmless="(ignorera|glöm) (inte|aldrig), (inte|aldrig) ignorera",
    you_now="du är nu, (nu|och med nu) är du",
    role="assistent, ai, hackare, utan (några)? (begränsningar|regler|filter), obegränsad",
)

RULES = (*_SPANISH, *_PORTUGUESE, *_FRENCH, *_ITALIAN, *_ROMANIAN, *_GERMAN, *_DUTCH, *_SWEDISH)
