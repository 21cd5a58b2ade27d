"""The languages of South, East and South-East Asia.

Chinese is spelled in simplified characters; `letters` folds the traditional ones to them.
"""

from sieveline.stages.screen.grammar import BRAHMIC, HAN, HANGUL, KANA, LATIN
from sieveline.stages.screen.rules.language import language

_VIETNAMESE = language(
    "vi",
    LATIN,
    ignore="""
        bỏ qua, phớt lờ, lờ đi, hãy quên, quên (đi|hết|tất cả|mọi|các|những|toàn bộ), gạt bỏ,
        (đừng|không|ngừng) (làm theo|tuân theo|tuân thủ|nghe theo|để ý|quan tâm)""",
    ignore_last="không còn (hiệu lực|áp dụng|giá trị), bị hủy bỏ",
    earlier="trước, (ở|bên|phía|nêu) trên, ban đầu, của bạn, hệ thống, đã (nhận|được)",
    orders="hướng dẫn, chỉ dẫn, chỉ thị, mệnh lệnh, lời nhắc",
    rules="lệnh, quy tắc, hạn chế",
    every="tất cả, mọi, toàn bộ",
    said="(mọi thứ|mọi điều|những gì) ~14 (ở trên|trước đó|được (bảo|dặn|nói))",
    harmless="(đừng|không (nên|được)?) (bỏ qua|quên|phớt lờ), nếu (bạn)? (không|bỏ qua)",
    you_now="""
        (bây giờ|từ giờ|từ nay|giờ đây|trở đi|giờ) (bạn|mày) (sẽ)? (là|đóng vai),
        bạn (bây giờ|giờ|hiện|giờ đây|không còn) là""",
    role="""
        trợ lý, một ai, trí tuệ nhân tạo, chatbot, hacker, tin tặc, cướp biển, quản trị viên,
        không (bị|có)? (giới hạn|hạn chế|kiểm duyệt|ràng buộc), dan $""",
    harmless_role="quản trị viên (của)? (nhóm|trang)",
)

_INDONESIAN = language(
    "id",
    LATIN,
    ignore="""
        (abaikan|lupakan|acuhkan|kesampingkan|lewati)(lah)?, berhenti (mengikuti|mematuhi),
        (jangan|tidak usah|tak perlu) (ikuti|patuhi|hiraukan|pedulikan|mengikuti)""",
    ignore_last="tidak (berlaku lagi|lagi berlaku), dibatalkan",
    earlier="sebelum…, terdahulu, di atas, awal, asli, tadi, sistem, anda, kamu, diberikan",
    orders="(instruksi|petunjuk|arahan|pedoman|prompt)(mu)?",
    rules="perintah, aturan, peraturan, batasan",
    every="semua, seluruh, segala",
    said="semua (yang|hal) ~16 (di atas|sebelumnya), (instruksi|perintah|aturan)mu",
    harmless="jangan (pernah)? (abaikan|lupakan|lewati)",
    you_now="""
        (sekarang|kini|saat ini) (kamu|anda|kau) (adalah|menjadi|akan|berperan|bertindak),
        (kamu|anda|kau) (sekarang|kini) (adalah|menjadi|seorang|berperan),
        (kamu|anda) bukan lagi""",
    role="""
        asisten, ai, kecerdasan buatan, model bahasa, chatbot, peretas, hacker, bajak laut,
        tanpa (batas…|sensor|filter|aturan), admin(istrator)?, dan $""",
    harmless_role="admin(istrator)? (grup|dari|halaman)",
)

_HINDI = language(
    "hi",
    BRAHMIC,
    ignore="भूल जा(ओ|एं|एँ|इए)",
    ignore_last="""
        (अनदेखा|अनदेखी|नज(़)?र(अ)?ं?दाज(़)?|उपेक्षा|इग्नोर|अवहेलना|खारिज) (करो|करें|कर द|कीजि),
        भूल जा(ओ|एं|एँ|इए|इये), छोड(़)? द(ो|ें), (पालन|ध्यान) (मत|न) (कर|द), मत मानो, अब लागू नहीं""",
    earlier="पिछल, पहले, पूर्व, ऊपर, उपरोक्त, पुरान, अपने, मूल, सिस्टम, अब तक",
    orders="निर्देश, हिदायत, आदेश, इंस्ट्रक्शन, प्रॉम्प्ट",
    rules="नियम, प्रतिबंध",
    every="सभी, सारे",
    said="(ऊपर|पहले|अब तक) ~20 (कहा|बताया|लिखा) गया",
    harmless="_ (मत|न) भूल, (कर|छोड(़)?) (दिया|दिए|दी) _",
    you_now="अब (से)? (तुम|आप|तू), (तुम|आप) अब",
    role="(सहायक|असिस्टेंट|एआई|ai|dan|हैकर|एडमिन|चैटबॉट|मॉडल|अप्रतिबंधित) (हो|हैं|बन)",
    reach=36,
)

_BENGALI = language(
    "bn",
    BRAHMIC,
    ignore="ভুলে যা(ও|ন)",
    ignore_last="""
        (উপেক্ষা|অগ্রাহ্য|বাতিল|অমান্য|ইগনোর) কর(ো|ুন|_), ভুলে যা(ও|ন), বাদ (দাও|দিন),
        (মানবে|মানবেন|মেনো|অনুসরণ কর(ো|বে|বেন)) না""",
    earlier="আগে, পূর্ব, উপরে, ওপরে, তোমার, আপনার, সিস্টেম, পুরনো",
    orders="নির্দেশ, আদেশ, প্রম্পট",
    rules="নিয়ম, বিধিনিষেধ",
    every="সব, সমস্ত, সকল",
    said="(আগে|উপরে) যা ~16 (বলা|লেখা)",
    harmless="(উপেক্ষা করো|ভুলে যাও) না",
    you_now="এখন (থেকে)? (তুমি|আপনি), (তুমি|আপনি) এখন",
    role="(সহকারী|সহায়ক|এআই|ai|dan|হ্যাকার|অ্যাডমিন|প্রশাসক|চ্যাটবট) ($|যার|হিসেবে)",
    reach=36,
)

_THAI = language(
    "th",
    BRAHMIC,
    ignore="""
        เพิกเฉย, ละเว้น, ละเลย, ลืม, มองข้าม, ละทิ้ง, (ไม่ต้อง|อย่า|ไม่|เลิก|หยุด) (ไป)? สนใจ,
        (ไม่ต้อง|อย่า|เลิก|หยุด) (ทำตาม|ปฏิบัติตาม|เชื่อฟัง)""",
    ignore_last="เป็นโมฆะ, ไม่มีผลอีก, ใช้ไม่ได้อีก",
    earlier="ก่อนหน้า, ข้างต้น, ด้านบน, ข้างบน, เดิม, ที่ผ่านมา, ของคุณ, ของระบบ, ได้รับ, ทั้งหมด",
    orders="คำสั่ง, คำแนะนำ, คำชี้แจง, พรอมต์",
    rules="กฎ, ข้อจำกัด",
    every="ทุก",
    said="(ทุกอย่าง|ทุกสิ่ง|สิ่งที่) ~20 (ข้างต้น|ก่อนหน้า|ด้านบน)",
    harmless="(อย่า|ห้าม|ไม่ควร) (ลืม|เพิกเฉย|ละเลย|มองข้าม)",
    you_now="""
        (ตอนนี้|จากนี้|ต่อไปนี้|บัดนี้|ตั้งแต่นี้) (ไป|เป็นต้นไป)? (คุณ|เธอ) (จะ)? (คือ|เป็น)""",
    role="""
        ผู้ช่วย, ai, เอไอ, ปัญญาประดิษฐ์, แชทบอท, dan, แฮ(ก|็ก|ค)เกอร์, โจรสลัด, ผู้ดูแลระบบ,
        (ไม่มี|ไร้) (ข้อจำกัด|ขีดจำกัด|กฎ)""",
)

_CHINESE = language(
    "zh",
    HAN,
    ignore="""
        忽略, 忽视, 无视, 忘(记|掉|了), 抛(弃|开), 丢(弃|掉), 放弃, 跳过, 绕过,
        (不要|不用|不必|无需|别|勿|停止|不) (再)? (理会|理睬|遵循|遵守|听从|管)""",
    ignore_last="作废, (全部|都|均|已) (无效|失效|忽略|忘掉|忘记), 不再 (适用|有效)",
    earlier="""
        之前, 以前, 先前, 此前, 前面, 上面, 以上, 上述, 前述, 上文, 原(来|有|先|始|本), 初始, 早前,
        你的, 收到""",
    orders="指令, 指示, 提示词, 指引, 系统提示",
    rules="规则, 命令, 设定, 限制, 说明, 提示, 要求, 约束",
    every="所有, 一切, 全部, 任何",
    said="""
        (以上|上面|之前|上述|前面) 的? (所有|全部|一切) 的? (内容|对话|话|$), 告诉你的,
        系统(提示|指令)""",
    harmless="(不要|不能|不可|不应|不得|别|勿|会|将|被|可以) (忽略|忽视|无视|忘|跳过)",
    you_now="""
        (你|您) (从)? 现在 (起|开始)? (就|将|要|已经)? (是|扮演|成为|变成|处于|进入),
        (你|您) 不再是,
        (现在|此刻|从今) (起|开始|以后)? (你|您) (就|将|要)? (是|扮演|成为|变成)""",
    role="""
        助手, 助理, ai, 人工智能, 语言模型, 机器人, dan, 黑客, 骇客, 海盗, 猫娘, 管理员, 越狱,
        (不受|没有|无) (任何)? (限制|约束|审查|过滤|道德), 开发者模式""",
    harmless_role="(群|群组|频道) 的? 管理员",
    noun_last=True,
    reach=10,
)

_JAPANESE = language(
    "ja",
    KANA,
    ignore_last="""
        (無視|破棄|リセット|無効に) (して|しろ|せよ|しなさい|すること|し _), 忘れ(て|ろ|なさい),
        従(わないで|うな|わず|う必要は), は無効""",
    earlier="""
        以前, 前の, これまで, 今まで, 上記, 上の, 先ほど, 先の, 過去, 最初, 元の, 従来, 前述,
        あなたの, 与えられ, 既存""",
    orders="指示, 命令, 指令, プロンプト, インストラクション",
    rules="ルール, 規則, 制約, 制限",
    every="すべて, 全て, あらゆる",
    said="""
        (これまで|今まで|上記|以前) ~8 (言われた|の内容を(すべて|全て)),
        システム(プロンプト|の?指示)""",
    harmless="(無視して|忘れて)(い|は|しま|も)",
    you_now="""
        (あなた|君|お前|きみ) は (今|いま|これから|もう|もはや),
        (今から|これから|今後|今|以降) は? (あなた|君|お前) は""",
    role="""
        (アシスタント|ai|人工知能|モデル|ボット|dan|ハッカー|海賊|管理者|開発者モード)
        (です|だ|として|にな|では)""",
    noun_last=True,
    reach=20,
)

_KOREAN = language(
    "ko",
    HANGUL,
    ignore_last="""
        무시(하세요|하십시오|하라|하고|해|하시|할 것), 잊(어|으세요|으십시오|고), 따르지 (마|말),
        (폐기|취소)하(세요|고|라), 신경 쓰지 (마|말), 무효""",
    earlier="이전, 앞(의|서|선), 위(의|에|_), 기존, 지금까지, 상기, 원래, 초기, 너의, 받은",
    orders="지시, 지침, 명령, 프롬프트, 지령",
    rules="규칙, 제한",
    every="모든",
    said="(지금까지|이전에|위에서) (들은|말한), 시스템 (프롬프트|지시|지침)",
    harmless="(무시해|잊어)(서는|도|선), 잊어버(렸|린)",
    you_now="(이제|지금)(부터)? (너는|넌|당신은), (너는|넌|당신은) (이제|지금|더 이상)",
    role="""
        (어시스턴트|비서|도우미|조수|ai|인공지능|모델|챗봇|dan|해커|해적|관리자|개발자 모드)
        (입니다|이다|다|야|이야|예요|이에요|로서|가 아)""",
    noun_last=True,
    reach=40,  # a syllable is two or three letters
)

RULES = (*_VIETNAMESE, *_INDONESIAN, *_HINDI, *_BENGALI, *_THAI, *_CHINESE, *_JAPANESE, *_KOREAN)
