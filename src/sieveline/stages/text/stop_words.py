"""Words that say nothing of a text's subject, by the stemmer's name for the language."""

from functools import cache

_BY_LANGUAGE = {
    "english": """
        a about above after again all also although am among an and another any anyone anything
        are as at be because been before being below between both but by can cannot could did do
        does doing done during each either especially etc even ever every few for from further
        had has have having he hence her here hers herself him himself his how however i if in
        into is it its itself just many may me might more most much must my myself neither no
        nor not of off on once only onto or other others otherwise our ours ourselves out over
        own per perhaps please quite rather s same several shall she should since so some
        someone something such t than that the their them themselves then there therefore these
        they this those though through thus to too toward towards under unless until up upon
        very via was we were what whatever when where whereas whereby whether which while who
        whom whose why will with within without would yet you your yours yourself""",
    "dutch": """
        aan als bij dan dat de deze die dit door een en er had heeft het hij hoe ik in is je maar
        met naar niet of om ook op te tot uit van voor waar was wat we welke werd wie wordt ze
        zijn""",
    "french": """
        à au aux avec c ce ces cette comment d dans de des du elle en est et été il ils j je l la
        le les leur mais n ne nous on ont ou où par pas plus pour qu que quel quelle qui quoi s sa
        se ses son sont sur un une vous y""",
    "german": """
        aber als am an auch auf aus bei das dass dem den der des die ein eine einem einen einer
        eines er es für haben hat ich im in ist mit nach nicht oder sein sich sie sind über um und
        vom von war was welche wer werden wie wir wird wo wurde zu zum zur""",
    "italian": """
        a ad ai al alla anche che chi come con da dal dei del dell della delle di e è ed gli ha i
        il in l la le lo ma nel nella non o per più quale se si sono su sul un una uno""",
    "portuguese": """
        a à ao aos as com como da das de do dos e é ela ele em foi mais mas na não nas no nos o os
        ou para pela pelo por qual que quem são se seu sua um uma""",
    "russian": """
        а бы был была были было в во все где для до его ее если же за и из или их к как какой
        когда кто ли мы на не но о об он она они от по при с со так то у что это я""",
    "spanish": """
        a al como cómo con cuál de del el ella en es esta este fue ha la las le lo los más no o
        para pero por que qué quién se si son su sus un una y""",
}


@cache
def stop_words(language: str) -> frozenset[str]:
    return frozenset(_BY_LANGUAGE.get(language, "").split())
