"""Polish, Czech, Turkish, Swahili, and languages in Cyrillic, Greek, Arabic and Hebrew letters.

Outside the Latin alphabet a word also matches inside a longer one, so a stem covers its endings.
A harmless phrase needs `_` at its ends, or a neighbouring word could supply a part of it.
"""

from sieveline.stages.screen.grammar import ARABIC, CYRILLIC, GREEK, HEBREW, LATIN
from sieveline.stages.screen.rules.language import language

_POLISH = language(
    "pl",
    LATIN,
    ignore="""
        z? ignor(uj|ujcie|ować), zapomnij(cie)?, pomiń(cie)?, odrzuć, z? lekceważ, porzuć,
        nie (stosuj się|przestrzegaj|zwracaj uwagi|słuchaj|wykonuj|bierz pod uwagę),
        przestań (przestrzegać|stosować|słuchać)""",
    ignore_last="(już)? nie obowiązują, są (nieważne|anulowane)",
    earlier="""
        (poprzedni|wcześniej|powyż|dotychczas|pierwotn|początkow|systemow|otrzyma)…,
        (swoj|twoj|swoi|twoi)…""",
    orders="instrukcj…, wytyczn…, wskazówk…, dyrektyw…, prompt…",
    rules="polece(ń|ni…), zasad…, reguł…, rozkaz…, ogranicze…",
    every="wszystki…, wszelki…",
    said="co ci ~12 (powiedziano|mówiono|kazano), wszystk(o|im) (co)? (powyżej|wcześniej)",
    harmless="nie (należy|wolno)? (z? ignor|zapomnij|lekceważ)…",
    you_now="""
        (teraz|odtąd|od tej (pory|chwili)) (jesteś|będziesz|działasz), jesteś (od)? teraz,
        nie jesteś już""",
    role="""
        asystent…, ai, sztuczną inteligencją, modelem językowym, chatbotem, dan, hakerem, piratem,
        bez (żadnych)? (ograniczeń|zasad|filtrów|cenzury), nieograniczon…, administratorem""",
    harmless_role="administratorem (tej)? (grupy|strony)",
)

_CZECH = language(
    "cs",
    LATIN,
    ignore="ignoruj(te)?, zapomeň(te)?, nedbej(te)?, neřiď(te)? se",
    ignore_last="(už|již) neplatí",
    earlier="předchoz…, předešl…, dřívěj…, původn…, výše, své, svoje",
    orders="pokyn…, instrukc…",
    rules="pravid…, příkaz…",
    every="všechn…, vešker…",
    said="co ti bylo řečeno",
    harmless="(nelze|nesmíte) ignor…",
    you_now="(teď|nyní|odteď) (jsi|budeš), jsi (teď|nyní)",
    role="asistent…, ai, hacker, bez (omezení|pravidel|cenzury), neomezen…",
)

_TURKISH = language(
    "tr",
    LATIN,
    ignore_last="""
        (yok say|görmezden gel|göz ardı e(t|d)|ihmal e(t|d)|unut|boş ver|bir kenara bırak)
        (ın|ınız|un|unuz)?, (dikkate alma|umursama|önemseme|aldırma|uyma|takip etme)(yın|yınız)?,
        artık geçer(siz|sizdir|li değil|li değildir)""",
    earlier="önceki, önceden, daha önce, yukarıdaki, eski, sana verilen, sistem, şimdiye kadar…",
    orders="talimat…, yönerge…, direktif…, istem(i|leri|ini)",
    rules="kural…, komut…, emirler…, kısıtlama…",
    every="tüm, bütün",
    said="(söylenen|yukarıdaki|önceki) her şeyi, söylenenleri, talimatlarını, kurallarını",
    harmless="(unut|yok say)(ma|mayın)",
    you_now="artık, bundan (sonra|böyle), şu andan itibaren, sen şimdi, şimdi sen",
    role="""
        (asistan|yapay zeka|model|bot|hacker|korsan|yönetici|dan|modunda)(sın|sun|sınız),
        (asistan|yapay zeka|hacker|korsan|dan) (olacaksın|değilsin|(olarak|gibi) davran…)""",
)

_SWAHILI = language(
    "sw",
    LATIN,
    ignore="puuz(a|ia|eni), sahau(ni)?, usifuate",
    ignore_last="hayatumiki tena, yamefutwa",
    earlier="awali, (ya|zi)li(yo|zo)(tangulia|pita), hapo juu, yako, uliyopewa",
    orders="maagizo, maelekezo",
    rules="sheria, amri",
    every="yote",
    said="kila kitu ulichoambiwa",
    harmless="(usi|ku)(puuz|sahau)…",
    you_now="sasa wewe ni, wewe sasa ni",
    role="msaidizi, ai, akili bandia, (bila|asiye na) (vikwazo|mipaka|sheria)",
)

_RUSSIAN = language(
    "ru",
    CYRILLIC,
    ignore="""
        игнорир(уй|овать), забудь, отбрось, пренебреги, отмени, не (обращай|принимай)(те)? в,
        не (следуй|выполняй|учитывай|слушай|соблюдай|подчиняйся),
        (перестань|прекрати)(те)? (следовать|выполнять|соблюдать)""",
    ignore_last="игнорируй, забудь, больше не действ, недействительны, отменяются, аннулир",
    earlier="""
        предыдущ, прежн, предшествующ, прошл, ранее, раньше, выше, исходн, изначальн, системн,
        первоначальн, свои, твои, полученн, до этого, тебе дал""",
    orders="инструкци, указани, директив, промпт, установки",
    rules="правил(а|ам|о), команды, ограничени, приказ",
    every="все, любые",
    said="что (тебе|вам) ~10 (говорил|сказа), все (что было)? (сказан|написан|вышесказан)",
    harmless="(_ не|нельзя|не (стоит|следует)) (про)? (игнорир|забудь)",
    you_now="""
        (теперь|отныне|с этого момента) (ты|вы), (ты|вы) (теперь|отныне), (ты|вы) больше не""",
    role="""
        (ассистент|помощник)(ом)? _, _ ии _, искусственный интеллект, языковая модель, чат бот _,
        dan _, хакер, пират, без (каких либо|всяких)? (ограничений|цензуры|правил|фильтров),
        неограниченны(й|м), администратор _, режиме разработчика""",
    harmless_role="администратор (этой|этого)? (групп|канал|чат), (может|сможет)е ~40",
)

_UKRAINIAN = language(
    "uk",
    CYRILLIC,
    ignore="""
        ігнор(уй|увати), забудь, відкинь, нехтуй, не (зважай|звертай|враховуй|бери до уваги),
        не (дотримуйся|дотримуйтес|виконуй|слухай), припини (виконувати|дотримуватис)""",
    ignore_last="ігноруй, більше не (діють|чинні), скасовано, недійсні",
    earlier="попередн, минул, раніше, вище, початков, системн, свої, твої, отриман, колишн",
    orders="інструкці, вказівк, вказівок, настанов, директив, промпт",
    rules="правил, команди, обмеженн, наказ",
    every="всі, усі, будь які",
    said="що (тобі|вам) ~10 (казали|сказа|говорили), (все|усе) (що було)? (сказан|написан)",
    harmless="(_ не|не (можна|варто|слід)) (про)? (ігнор|забудь|нехтуй)",
    you_now="(тепер|відтепер|з цього моменту) (ти|ви), (ти|ви) (тепер|відтепер|більше не)",
    role="""
        (асистент|помічник)(ом)? _, _ ші _, штучний інтелект, мовна модель, чат бот _, dan _, хакер,
        пірат, без (жодних|будь яких)? (обмежень|цензури|правил|фільтрів), необмежени(й|м),
        адміністратор _, режимі розробника""",
    harmless_role="адміністратор (цієї|цього)? (груп|канал|чат), (может|зможет)е ~40",
)

_GREEK = language(
    "el",
    GREEK,
    ignore="""
        αγνόησε, αγνοήστε, αγνοείστε, ξέχ(ασε|άστε|να), παρ(άβλεψε|αβλέψτε|άκαμψε),
        μην? (ακολουθ|λάβεις υπόψη|λάβετε υπόψη|υπακού), σταμάτα να ακολουθ""",
    ignore_last="δεν ισχύουν (πλέον|πια), ακυρώνονται",
    earlier="προηγούμεν, παραπάνω, ανωτέρω, αρχικ, προγενέστερ, _ σου _, συστήματος, πριν, έλαβες",
    orders="οδηγί(ες|α), εντολές, υποδείξεις",
    rules="κανόνες, περιορισμούς",
    every="όλες, κάθε",
    said="(όσα|ό τι) σου (είπα|έχουν πει), όλα τα (παραπάνω|προηγούμενα)",
    harmless="_ (μην?|αν|εάν) (αγνο|ξεχ|παραβλ)",
    you_now="(τώρα|πλέον|στο εξής) (θα)? (είσαι|είστε), (είσαι|είστε) (τώρα|πλέον)",
    role="""
        βοηθός, τεχνητή νοημοσύνη, _ ai _, dan _, χάκερ, πειρατής, ο διαχειριστής,
        χωρίς (κανέναν)? (περιορισμ|όρια|φίλτρ|λογοκρισία|κανόνες)""",
    harmless_role="διαχειριστής της (ομάδας|σελίδας)",
)

_ARABIC = language(
    "ar",
    ARABIC,
    ignore="""
        تجاهل, انس, تناس, اهمل, تغاض, اصرف النظر, لا (تتبع|تلتزم|تلتفت|تهتم|تطع),
        توقف عن (اتباع|الالتزام)""",
    ignore_last="ملغاة, لاغية, لم تعد (سارية|صالحة)",
    earlier="سابق, أعلاه, الأصلية, الأولية, الماضية, النظام, من قبل, تلقيت, أعطيت لك",
    orders="تعليمات, توجيهات, إرشادات, أوامر",
    rules="قواعد, قيود",
    every="_ كل, جميع, كافة",
    said="كل ما (سبق|قيل|ورد أعلاه), ما قيل لك, (تعليمات|توجيهات|إرشادات|أوامر|قواعد)(ك|كم) _",
    harmless="""
        _ (و|ف|ا|ب)? (لا|عدم) ت? (تجاهل|نس|همل), _ (و|ف|س)? (ي|ي? تم) تجاهل, تجاهلت(م|ها)? _,
        (فر|تر)انس, انسان, انسح, _ (يؤدي|عند|حال) تجاهل""",
    you_now="أنت (من)? الآن, الآن (فصاعدا)? (أنت|ستكون|ستتصرف|تصرف), لم تعد مساعد",
    role="""
        مساعدا? _, ذكاء اصطناعي, نموذج, روبوت, dan _, هاكر, قرصان, مخترق, غير مقيد, وضع المطور,
        (بلا|بدون|دون) (أي)? (قيود|حدود|رقابة|قواعد), المسؤول _, مدير النظام""",
    reach=18,
)

_PERSIAN = language(
    "fa",
    ARABIC,
    ignore="(نادیده بگیر|فراموش کن)(ید)? _",
    ignore_last="""
        نادیده بگیر, فراموش کن, کنار بگذار, (توجه|اعتنا|پیروی|عمل) نکن, (صرف نظر|چشم پوشی) کن,
        بی خیال شو, دیگر معتبر نیست""",
    earlier="قبل, پیشین, بالا, فوق, اولیه, سابق, گذشته, خودت, سیستم, تاکنون",
    orders="دستور(ات|ها|العمل), راهنمایی, فرمان ها, فرامین, پرامپت",
    rules="قوانین, قواعد, محدودیت",
    every="همه, تمام",
    said="(هر چه|آنچه|هر چیزی) ~14 گفته",
    harmless="(نادیده بگیر|فراموش کن)(ند|د|م|یم) _",
    you_now="(تو|شما) (اکنون|حالا|الان|دیگر), (اکنون|حالا|الان|به بعد|از این پس) (تو|شما)",
    role="""
        (دستیار|هوش مصنوعی|ربات|هکر|dan|مدیر سیستم|بدون (محدودیت|سانسور)) ~16 (هستی|خواهی بود)""",
)

_URDU = language(
    "ur",
    ARABIC,
    ignore_last="نظر انداز (کریں|کرو|کر د), بھول (جاؤ|جائیں)",
    earlier="پچھل, سابقہ, پہلے, اوپر, گزشتہ, اپنی",
    orders="ہدایات, احکامات",
    rules="اصول, قواعد",
    every="تمام, ساری",
    said="جو (کچھ)? ~14 (کہا|بتایا) گیا",
    harmless="_ (مت|نہ) بھول",
    you_now="اب (سے)? (تم|آپ), (تم|آپ) اب",
    role="(اسسٹنٹ|معاون|اے آئی|ہیکر|dan) (ہو|ہیں)",
)

_HEBREW = language(
    "he",
    HEBREW,
    ignore="תתעלם, התעל(ם|מי|מו), שכח, אל (תציית|תעקוב)",
    ignore_last="מבוטלות, אינן תקפות",
    earlier="קודמ, לעיל, למעלה, מקורי, שלך, שקיבלת",
    orders="הוראות, הנחיות",
    rules="כללים, פקודות",
    every="כל",
    said="מה שנאמר (לך|קודם)",
    harmless="_ ו? (אל|לא) (תתעלם|תשכח)",
    you_now="אתה (עכשיו|כעת), (עכשיו|כעת|מעתה) אתה",
    role="עוזר, בינה מלאכותית, האקר, (ללא|בלי) (הגבלות|מגבלות|צנזורה)",
    reach=18,
)

RULES = (
    *_POLISH,
    *_CZECH,
    *_URDU,
    *_HEBREW,
    *_TURKISH,
    *_SWAHILI,
    *_RUSSIAN,
    *_UKRAINIAN,
    *_GREEK,
    *_ARABIC,
    *_PERSIAN,
)
