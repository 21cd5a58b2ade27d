import unicodedata

import pytest

from sieveline import focus
from sieveline.stages.budget import price
from sieveline.tokens.counting import estimate

pytestmark = pytest.mark.usefixtures("with_estimate")

# Model-written: the sentences of one passage in each language, and a question that each answers.
PASSAGES = {
    "ar": {
        "أسس د. سامي الحداد مكتبةَ المدينة عام 1902.": "من مؤسس المكتبة؟",
        "ودمّر حريقٌ جناحها الشرقي خلال الحرب.": "ما الذي دمره الحريق؟",
        "وأعيد بناؤها بتبرعات من تجار الميناء.": "من تبرع لإعادة البناء؟",
        "وتضم المكتبة اليوم ٤٠٠ مخطوطة نادرة.": "كم عدد المخطوطات في المكتبة؟",
        "ويُسمح للطلاب بالدخول مجاناً في الصيف.": "متى يدخل الطلاب بالمجان؟",
    },
    "el": {
        "Ο Δρ. Νίκου ίδρυσε τη βιβλιοθήκη της πόλης το 1902.": "Ποιος ίδρυσε τη βιβλιοθήκη;",
        "Μια πυρκαγιά κατέστρεψε την ανατολική πτέρυγα στον πόλεμο.": (
            "Τι καταστράφηκε από την πυρκαγιά;"
        ),
        "Ξαναχτίστηκε με δωρεές των εμπόρων του λιμανιού.": "Ποιος έκανε δωρεά για να ξαναχτιστεί;",
        "Σήμερα έχει περ. 400 σπάνια χειρόγραφα.": "Ποιος είναι ο αριθμός των χειρογράφων;",
        "Οι φοιτητές μπαίνουν δωρεάν το καλοκαίρι.": "Πότε μπαίνει δωρεάν ένας φοιτητής;",
    },
    "es": {
        "La Sra. Ruiz fundó la biblioteca al volver de EE. UU. en 1902.": (
            "¿Quién fundó la biblioteca?"
        ),
        "Un incendio destruyó el ala este durante la guerra.": (
            "¿Qué fue destruido por el incendio?"
        ),
        "Se reconstruyó con donaciones de los comerciantes.": "¿Quién donó para la reconstrucción?",
        "Hoy guarda aprox. 400 manuscritos raros.": "¿Cuántos manuscritos hay?",
        "Los estudiantes entran gratis en verano.": (
            "¿Cuándo es gratuita la entrada de un estudiante?"
        ),
    },
    "hi": {
        "डॉ. एस. के. राव ने 1902 में पुस्तकालय की स्थापना की।": "पुस्तकालय किसने स्थापित किया?",
        "युद्ध में आग ने पूर्वी खण्ड को नष्ट कर दिया।": "कौन सा खंड नष्ट हुआ?",
        "इसे व्यापारियों के दान से दोबारा बनाया गया।": "दोबारा बनाने के लिए दान किसने दिया?",
        "आज यहाँ ४०० दुर्लभ पाण्डुलिपियाँ हैं।": "हर पांडुलिपि गिनें तो कितनी हैं?",
        "छात्रों का प्रवेश गर्मियों में मुफ़्त है।": "छात्र कब मुफ्त जा सकते हैं?",
    },
    "ro": {
        "Dl. Pop a înființat biblioteca orașului în 1902.": "Cine a înfiinţat biblioteca?",
        "Un incendiu a distrus aripa de est în război.": "Ce a distrus incendiul?",
        "A fost reconstruită din donațiile negustorilor.": "Cine a donat pentru reconstrucţie?",
        "Astăzi are aprox. 400 de manuscrise rare.": "Care este numărul manuscriselor?",
        "Studenții intră gratuit vara.": "Când intră gratis un student?",
    },
    "tr": {
        "Doç. Ilgaz şehir kütüphanesini 1902'de kurdu.": "Kütüphanenin kurucusu kimdir?",
        "Doğu kanadı II. Dünya Savaşı'nda bir yangınla yıkıldı.": "Yangın neyi yıktı?",
        "Bina tüccarların bağışlarıyla yeniden yapıldı.": "Kim bağış yaptı?",
        "Bugün 15. Yüzyıl'dan kalma 400 el yazması vardır.": "Kaç el yazması var?",
        "Öğrenciler yazın ücretsiz girer.": "ÖĞRENCİ GİRİŞİ ne zaman ücretsizdir?",
    },
    "vi": {
        "TS. Lan lập thư viện năm 1902 khi về từ Hoa Kỳ.": "Ai đã thành lập thư viện?",
        "Một đám cháy phá hủy cánh phía đông trong chiến tranh.": "Đám cháy đã phá huỷ cái gì?",
        "Nó được xây lại nhờ tiền quyên góp từ châu Âu.": "Tiền xây lại đến từ đâu?",
        "Ngày nay có 400 bản thảo quý hiếm.": "Có bao nhiêu bản thảo?",
        "Sinh viên vào cửa miễn phí vào mùa hè.": "Khi nào sinh viên được miễn phí?",
    },
}
RECORDS = [{"id": code, "snippet": " ".join(passage)} for code, passage in PASSAGES.items()]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("code", PASSAGES)
def test_a_budget_of_one_sentence_goes_to_the_answer(code, form):
    for answer, question in PASSAGES[code].items():
        budget = price({"id": code, "snippet": f"… {answer} …"}, estimate)
        [record] = focus(RECORDS, unicodedata.normalize(form, question), budget)
        assert record["snippet"].strip("… ") == answer
