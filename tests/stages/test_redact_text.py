"""Redaction of logs, dumps, source files and JSON that is held in strings."""

import json
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import redact, trace
from sieveline.stages.redact import CREDENTIALS
from sieveline.stages.redaction import redactor

# Made-up credentials, put together here so that secret scanners leave this file alone.
BODY = "a1B2c3D4e5F6g7H8i9J0" * 2
GITHUB, AWS, CARD = "ghp_" + BODY, "AKIA" + "A1B2" * 4, "4111111111111111"
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
LINE = "MIIEow+/" * 8
KEY = f"{BEGIN}\n{LINE}\n{LINE}\nAB==\n{END}"
RED, RESET = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"

# What stands between « and » goes, and nothing else.
PASSWORDS = [
    "postgresql://shop:«Tr4mpoline9»@db:5432/orders",
    "postgresql://shop:«Tr4mpoline9»@db.example.com/orders",
    "DATABASE_URL=mysql+pymysql://root:«p@ss:w0rd»@10.0.0.5/db?x=1",
    "redis://:«s3cret»@cache:6379/0",
    "amqp://guest:«a%2Fb%40c»@[::1]:5672",
    "mongodb+srv://app:«ab/cd9»@cluster0.example.net/test",
    "jdbc:postgresql://db/orders?user=shop&password=«hunter»&ssl=true",
    "Server=db;User Id=sa;Password=«Tr4mp!ine»;Encrypt=true",
    "Driver={x};Uid=sa;Pwd=«hunter2»;",
    "DB_PASSWORD=«hunter2»",
    "HOME=/root\nDB_PASSWORD=«hunter2»\nPWD=/srv/app\nOLDPWD=/srv",
    "HOME=/root\r\nMYSQL_PWD=«hunter»\r\nTERM=xterm",
    "HOME=/root\nDB_PASSWORD=«correct horse battery»\nTERM=xterm",
    "HOME=/root\nDB_PASSWORD=«correct.horse»\nTERM=xterm",
    "SMTP_PASS=«p#a$s&w0rd!»",
    "DB_PASSWORD=«pa(ss)w0rd»",
    "DB_PASSWORD=«$2b$10$abcdefgh»",
    "DB_PASSWORD_PROD=«Password123»",
    "DB_PASSWORD=«changeme»",
    "PGPASSWORD=«hunter2» psql -h db",
    "docker run -e POSTGRES_PASSWORD=«hunter2» -d postgres",
    "export DB_PASSWORD='«two words»'",
    'declare -x DB_PASSWORD="«hunter2»"',
    ".env:3:DB_PASSWORD=«hunter2»",
    "+DB_PASSWORD=«hunter2»",
    "mysql --user=root --password=«hunter» orders",
    "  POSTGRES_PASSWORD: «postgres»\n  POSTGRES_DB: shop",
    "db:\n  password: «hunter2»  # rotate\n  port: 5432",
    "- name: DB_PASSWORD\n  value: «hunter2»\n",
    "[client]\npassword = «hunter2»\n",
    "spring.datasource.password=«swordfish»\n",
    "level=info user=ann password=«hunter2» ok=1",
    "<password>«hunter2»</password>",
    'password = "«Tr4mpoline9»"',
    "{'user': 'ann', 'password': '«hunter2»'}",
    '{\n  "HOME": "/root",\n  "DB_PASSWORD": "«hunter2»",\n  "PWD": "/srv"\n}',
    r'{"password":"«a\"b\\»","n":1}',
    '{"Env":["A=1","DB_PASSWORD=«hunter2»","B=2"]}',
    '[{"name": "DB_PASSWORD", "value": "«hunter2»"}]',
]
SECRETS = [
    f"AWS_SECRET_ACCESS_KEY=«/{BODY}+x»",
    f"aws_secret_access_key = «{BODY}»\n",
    "CI_JOB_TOKEN=«64_abcdef»",
    "JWT_SECRET=«keyboardcat»",
    f'{{"access_token": "«{BODY}»", "expires_in": 3600}}',
    f"https://example.com/v1?api_key=«{BODY}»&page=2",
    f"curl -H 'Authorization: Bearer «{BODY}»' example.com",
    f"X-Api-Key: «{BODY}»",
]
HARMLESS = [
    "y = a@self.weight",
    "this@Outer.name",
    "this@Outer.id",
    "scores = q@k.transpose(-2, -1)",
    "x = A@np.linalg.inv(B)",
    "out = hidden@layer.weight + x@self.fc",
    "password = get_password()",
    "password = self.password",
    "password = password2,",
    "password=args.password",
    'login(\n  password: ctx.get("PW"),\n)',
    "  password: Optional[SecretStr]",
    "  password: opts.pass||env.DB_PASS,",
    "connect(user=user, password=password)",
    "connect(\n    password=hashed,\n    passwd=pw1,\n)",
    "def login(password: str, secret: bytes = None):",
    "interface Login {\n  password: string\n  secret: Uint8Array\n}",
    "    password: the user's password",
    "if password == 'hunter2':",
    'PASSWORD = os.environ["PASSWORD"]',
    'PASSWORD=os.getenv("PASSWORD")',
    "DB_PASSWORD=settings.DB_PASSWORD",
    'url = "user=" + user + "&password=" + password + "&x=1"',
    'getpass("Password: ")',
    'ACCESS_TOKEN = re.compile(r"[a-z0-9]+")',
    "    private_key: x25519.X25519PrivateKey",
    '{"client.session-token": "s3.session-token", "pbkdf2-password": "1.2.1"}',
    'params["password"] = "some_password"',
    'OPENAI_API_KEY="My API Key"',
    '<A ACCESSKEY="N">',
    f"{BEGIN}\nXXXX\nXXXX\n{END}",
    'PASSWORD_FIELD = "password"',
    'ACCESS_TOKEN = "access_token"',
    "PASSWORD=$VAR",
    'PASSWORD="$DB_PASSWORD"',
    "PASSWORD=${DB_PASSWORD:-}",
    "PASSWORD=$(cat /run/secrets/db)",
    "PASSWORD=%DB_PASSWORD%",
    "password: ${{ secrets.DB_PASSWORD }}",
    'password: "{{ vault_password }}"',
    "DB_PASSWORD=\nDB_USER=shop",
    "DB_PASSWORD=<your password>",
    "DB_PASSWORD=your_password_here",
    "API_KEY=YOUR_API_KEY",
    "API_KEY=sk-...",
    "DB_PASSWORD=********",
    "GITHUB_TOKEN=[secure]",
    "DB_PASSWORD_FILE=/run/secrets/db",
    "PASSWORD_MIN_LENGTH=12",
    "USE_PASSWORD=always",
    "GIT_ASKPASS=helper1",
    "PWD=/srv",
    "postgresql://user:password@localhost/db",
    "postgresql://user:${PASSWORD}@localhost/db",
    'f"postgresql://{user}:{password}@{host}/db"',
    "https://user:<token>@example.com",
    "http://localhost:8080/@scope/pkg",
    "Authorization: Bearer $TOKEN",
    f'{{"next_page_token": "{BODY}", "nextToken": "{BODY}", "token": "keyword1"}}',
    '{"password": "Mot de passe", "confirmPassword": "Confirm password", "Password": null}',
    '{"password": {"type": "string"}, "pass": 1234}',
    f'pem.startswith("{BEGIN}") and pem.endswith("{END}")',
    f"{BEGIN}\n...\n{END}",
]


def cleaned(text, **parameters):
    return redact([{"text": text}], **parameters)[0]["text"]


def before_and_after(marked, kind):
    start, _, rest = marked.partition("«")
    secret, _, end = rest.partition("»")
    return start + secret + end, f"{start}[redacted:{kind}]{end}"


CASES = [
    *(before_and_after(marked, "password") for marked in PASSWORDS),
    *(before_and_after(marked, "secret") for marked in SECRETS),
    *((text, text) for text in HARMLESS),
    ("Contact:\nann@example.com", "Contact:\n[redacted:email]"),
    ("to\tjörg@müller.de, 😀", "to\t[redacted:email], 😀"),
    ("ann@self.com a@b.co", "[redacted:email] [redacted:email]"),
    (f"\n{GITHUB}\n{CARD}", "\n[redacted:api_key]\n[redacted:card]"),
    (f"GITHUB_TOKEN={GITHUB}", "GITHUB_TOKEN=[redacted:api_key]"),
    (f"\x1b[1;33m{AWS}\x1b[0m", "\x1b[1;33m[redacted:api_key]\x1b[0m"),
    (f"key{RED}{GITHUB}{RESET}", f"key{RED}[redacted:api_key]{RESET}"),
    (f"é {RED}{CARD}{RESET}", f"é {RED}[redacted:card]{RESET}"),
    (f"{RED}ann@example.com{RESET}", f"{RED}[redacted:email]{RESET}"),
    (f"{RED}ghp_{RESET}{BODY} x", f"{RED}[redacted:api_key]{RESET} x"),
    (f"DB_{RED}PASS{RESET}WORD=hunter2", f"DB_{RED}PASS{RESET}WORD=[redacted:password]"),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_only_the_secret_goes(text, expected):
    assert cleaned(text) == expected
    assert cleaned(expected) == expected


@pytest.mark.parametrize(("text", "expected"), CASES)
@pytest.mark.parametrize("levels", [1, 2])
def test_json_in_a_string_stays_valid_and_loses_the_same(text, expected, levels):
    for _ in range(levels):
        text = json.dumps({"out": text, "next": "kept"})
    text = cleaned(text)
    for _ in range(levels):
        parsed = json.loads(text)
        assert parsed["next"] == "kept"
        text = parsed["out"]
    assert text == expected


@pytest.mark.parametrize(("text", "expected"), [case for case in CASES if "\x1b" not in case[0]])
def test_a_colour_on_every_character_changes_nothing(text, expected):
    assert cleaned(RED.join(text)).replace(RED, "") == expected


PIECES = [*"\"'\\\n\t ,:=é{}", "DB_PASSWORD", "password", "hunter2", "://a:", "@b.com", "value"]
PIECES += [BEGIN, END, LINE, GITHUB, CARD, RED, "n", "u0041", "<password>", "</password>"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=2, max_size=4))
def test_json_never_breaks(texts):
    for indent in (None, 1):
        assert len(json.loads(cleaned(json.dumps(texts, indent=indent)))) <= len(texts)


def test_escapes_that_other_writers_use():
    text = r'["postgres:\/\/a:hunter2@db", "DB_PASSWORD\u003da\u002Bb1", "ann\u0040example.com"]'
    assert json.loads(cleaned(text)) == [
        "postgres://a:[redacted:password]@db",
        "DB_PASSWORD=[redacted:password]",
        "[redacted:email]",
    ]
    assert cleaned(r"\u001b[1mJ\u00f6rg", patterns={"n": r"\björg"}) == r"\u001b[1m[redacted:n]"


def test_a_field_is_judged_by_its_name_as_its_json_is():
    goes = {"DB_PASSWORD": "hunter2", "password": 123456, "userPassword": "a@b.com!1"}
    stays = {"PWD": "/srv", "password_hint": "cat", "nextToken": BODY, "PASSWORD": "$VAR"}
    pair = {"name": "API_KEY", "value": "abc123"}
    record = {"env": {**goes, **stays}, "list": [pair]}
    expected = {
        "env": {**dict.fromkeys(goes, "[redacted:password]"), **stays},
        "list": [{**pair, "value": "[redacted:secret]"}],
    }
    with trace() as t:
        assert redact([record]) == [expected]
    assert {"kind": "secret", "field": "list.value", "count": 1} in t.audit()["stages"][0][
        "redactions"
    ]
    assert json.loads(cleaned(json.dumps(record))) == expected
    assert redact([record], "env.password")[0]["env"]["password"] == "[redacted:password]"
    assert redact([record], kinds="jwt") == [record]


def test_credentials_leave_addresses_and_long_numbers():
    text = f"ann@example.com {CARD} {GITHUB}"
    assert cleaned(text, kinds=CREDENTIALS) == f"ann@example.com {CARD} [redacted:api_key]"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_lines_after_a_key_keep_their_numbers(line_end):
    text = f'one\nkey = """{KEY}"""\nlast\n'.replace("\n", line_end)
    lines = ["one", 'key = """[redacted:private_key]"""', "", "", "", "", "last", ""]
    assert cleaned(text).split(line_end) == lines
    assert cleaned(KEY + line_end) == "[redacted:private_key]" + line_end


@pytest.mark.parametrize("prefix", ["-", "+", "> ", "    12\t", "id_rsa:"])
def test_a_key_with_a_prefix_on_each_line(prefix):
    text = "".join(prefix + line for line in f"{KEY}\nlast".splitlines(keepends=True))
    assert cleaned(text) == f"{prefix}[redacted:private_key]\n\n\n\n\n{prefix}last"


def test_a_key_that_is_cut_short_leaves_the_next_field():
    text = json.dumps({"key": f"{BEGIN}\n{LINE}", "next": 1}, indent=1)
    assert json.loads(cleaned(text)) == {"key": "[redacted:private_key]", "next": 1}


def test_windows_give_what_one_search_gives(monkeypatch):
    rng = random.Random(0)
    parts = [text for text, _ in CASES] + [KEY, "eyJhbGciOiJ.e" + "y" * 9000]
    text = "\n\n".join(rng.choices(parts, k=600))
    expected = cleaned(text)
    monkeypatch.setattr(redactor, "MARGIN", 1024)
    for window in (97, 1500):
        monkeypatch.setattr(redactor, "WINDOW", window)
        assert cleaned(text) == expected


@pytest.mark.parametrize(("end", "most"), [("", 0.5), (GITHUB, 2.3)])
def test_a_long_text_is_not_copied_over_and_over(end, most):
    text = f"{'an ordinary line of a log ' * 9}{RED}\n" * 100_000 + end
    cleaned(GITHUB)
    tracemalloc.start()
    try:
        assert (cleaned(text) is text) == (not end)
        assert tracemalloc.get_traced_memory()[1] < most * len(text)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "password", ["q&gv0=5A]tbzPfqI", "4Ax.iA*xAZr[}dR)", 'uGrZ7tuRDQ~">tJg', "mU;<%`ApQzuM6UD;"]
)
@pytest.mark.parametrize("rest", ["", "\n  port: 5432", "  # rotated\r\n"])
def test_a_generated_password_in_yaml_goes_whatever_its_signs(password, rest):
    [record] = redact([{"text": f"db:\n  password: {password}{rest}"}])
    assert record["text"] == f"db:\n  password: [redacted:password]{rest}"


@pytest.mark.parametrize("password", ["P@ss#word7", "P@ss?word7", "a@b#c@d?e7"])
@pytest.mark.parametrize("rest", ["/orders", "?to=ann@example.com"])
def test_no_part_of_a_urls_password_stays_after_an_at_sign(password, rest):
    [record] = redact([{"text": f"mysql://shop:{password}@db{rest}"}], kinds="password")
    assert record["text"] == f"mysql://shop:[redacted:password]@db{rest}"
