"""Everything that needs a real node, in one file so that it starts once."""

import json
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import closing
from urllib.parse import quote

import pytest
from click.testing import CliRunner

import sieveline as sl
from benchmarks.fleet import outage_trial
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.fleet import store as store_module
from sieveline.audit.fleet.client import Unavailable
from sieveline.audit.fleet.documents import MAPPING
from sieveline.audit.fleet.shipper import Shipper
from sieveline.audit.fleet.store import FleetStore
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.prune import prune
from sieveline.audit.log.store import Query
from sieveline.audit.log.verify import verify
from sieveline.audit.queries.answers import why
from sieveline.cli.main import app
from sieveline.engine.secret import KEY_VARIABLE
from sieveline.errors import AuditError
from tests.support.audit_logs import (
    DATA,
    DAY,
    FORMAT_1_HEADS,
    PIPE,
    ROWS,
    entries,
    reading,
    recording,
    tamper,
    traced,
    write_days,
)
from tests.support.browser import chromium, watched_page
from tests.support.exports import SECRET, plant_secrets
from tests.support.opensearch import call, cluster, front
from tests.support.people import ANN, BOB, write_people
from tests.support.servers import receiving, running, wait_until

pytestmark = pytest.mark.xdist_group("opensearch")


@pytest.fixture(scope="module")
def node():
    with cluster() as [only]:
        yield only


@pytest.fixture
def name(node):
    yield uuid.uuid4().hex
    call("DELETE", f"{node.url}/_all")


@pytest.fixture
def url(node, name):
    return f"{node.url}/{name}"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.db"


def ship(path, url):
    """What the shipper reported."""
    reported = []
    with closing(Shipper(path, url, reported.append)) as shipper:
        assert shipper.ship()
    return reported


def faults(url, *checkpoints):
    with closing(FleetStore(url)) as store:
        found = verify(store, map(Checkpoint.parse, checkpoints))
    return " ".join([*(f.text for log in found.logs for f in log.faults), *found.faults])


def stored(url, **query):
    with closing(FleetStore(url)) as store:
        return [entry[:5] for entry in store.find(Query(**query))]


def local(path):
    return [entry[:5] for entry in entries(path)]


def cursor(path):
    with reading(path) as store:
        [seq] = store.cursors().values()
    return seq


def prune_before(path, day):
    with reading(path) as store:
        return prune(store, day * DAY).removed


def document(url, checkpoint, part=""):
    log, seq, _ = checkpoint.split(":")
    return f"{url}/_doc/{log}:{seq}{quote(part)}?routing={log}"


def edit(address, **fields):
    call("PUT", address, {**call("GET", address)["_source"], **fields})


def audit(*arguments):
    return CliRunner().invoke(app, ["audit", *map(str, arguments)])


@pytest.mark.parametrize("key", ["", "a key"])
def test_queries_agree_with_the_local_log(path, url, monkeypatch, key):
    monkeypatch.setenv(KEY_VARIABLE, key)
    long = "https://example.com/" + "é" * 900
    ids = [7, 1.5, True, "", 'a"\n\\', "\ud83d", 2**70, [1], long, long * 50, "https://u:pw@h/x"]
    with AuditLog(path) as log, recording(log):
        for tenant in ("acme", "t" * 40_000, "t" * 40_001):
            with sl.bind(tenant=tenant, **{f"field_{len(tenant)}": {"a.b": 1}}):
                sl.shaped(PIPE, name="search")(list)([{"id": i, "text": "x", "n": 1} for i in ids])
    write_days(path, [1, 2, 3])
    assert ship(path, url) == []
    sought = ["7", "1.5", "true", "", 'a"\n\\', "\ud83d", str(2**70), "[1]", *ids[-3:], "copy"]
    with reading(path) as here, closing(FleetStore(url)) as there:
        assert [e[:5] for e in there.entries(*there.logs())] == local(path)
        assert there.head(*there.logs())[:5] == local(path)[-1]
        for record_id in sought:
            assert len(why(here, record_id)) == 3
            assert why(there, record_id) == why(here, record_id)
        assert why(there, long + "x") == []
        for query, count in [
            (Query(tenant="t" * 40_000), 1),
            (Query(since_ns=2 * DAY, until_ns=3 * DAY), 1),
            (Query(tool="search", tenant="acme"), 4),
            (Query(tool="Search"), 0),
            (Query(run_prefix=entries(path)[0].document()["run_id"][:-2]), 1),
            (Query(run_prefix="*"), 0),
        ]:
            found = sorted(entry.seq for entry in there.find(query))
            assert found == [entry.seq for entry in here.find(query)]
            assert len(found) == count
        assert [e.seq for e in there.find(Query(), newest_first=True)] == [3, 2, 1, 6, 5, 4]
    assert faults(url) == ""
    assert [*call("GET", f"{url}/_mapping").values()] == [{"mappings": MAPPING}]


def test_the_commands_take_the_url(path, url):
    write_days(path, [1, 2])
    assert audit("ship", "--audit", path, "--to", url).output.startswith("Shipped 2 entries")
    assert audit("ship", "--audit", path, "--to", url).output.startswith("Shipped 0 entries")
    run_id = entries(path)[0].document()["run_id"]
    for command in (["list"], ["show", run_id], ["why", "copy"], ["verify"]):
        here, there = (audit(*command, "--json", "--audit", place) for place in (path, url))
        assert (there.exit_code, there.output) == (0, here.output)
    for command in (["export", "--format", "csv"], ["report", "--output", "-"]):
        result = audit(*command, "--audit", url)
        assert result.exit_code == 0
        assert run_id in result.stdout


def test_a_report_covers_each_host_and_pairs_its_shadows(tmp_path, url):
    shadow = sl.Policy.from_dict({"tools": [{"stages": [{"use": "dedupe", "key": "text"}]}]})
    policy = sl.Policy.from_dict({"tools": [{"stages": [{"use": "quarantine"}]}]}, shadow=shadow)
    for host in "one", "two":
        with recording(tmp_path / f"{host}.db"):
            policy.shape(ROWS, "search")
        assert ship(tmp_path / f"{host}.db", url) == []
    assert audit("report", "--audit", url, "-o", tmp_path / "report.html").exit_code == 0
    with chromium() as browser, watched_page(browser) as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert "All 2 logs are intact" in page.inner_text("#chain")
        assert "2 delivered records would be withheld" in page.inner_text("#shadows")
        page.fill("#wanted", entries(tmp_path / "two.db")[0].checkpoint)
        assert entries(tmp_path / "two.db")[0].document()["run_id"] in page.inner_text(".run")


def test_no_planted_secret_reaches_the_cluster(path, url):
    plant_secrets(path)
    assert ship(path, url) == []
    call("POST", f"{url}/_refresh")
    everything = json.dumps(call("GET", f"{url}/_search?size=1000"))
    assert "[redacted]" in everything
    assert SECRET not in everything


def test_captured_inputs_stay_on_the_host(node, name, path):
    write_days(path, [1], capture=True)
    assert b"secret-of-1" in path.read_bytes()
    sent = []
    with front(node.url, lambda request, forward: sent.append(request.body) or forward()) as proxy:
        ship(path, f"{proxy}/{name}")
    assert b"only-on-1" in b"".join(sent)
    assert b"secret-of-1" not in b"".join(sent)
    assert faults(f"{node.url}/{name}") == ""


def test_paging_passes_the_result_window(tmp_path, node, name, url, monkeypatch):
    settings = {"number_of_shards": 3, "number_of_replicas": 0, "max_result_window": 500}
    call("PUT", url, {"settings": settings, "mappings": MAPPING})
    monkeypatch.setattr(store_module, "_LOGS_AT_A_TIME", 2)
    run, receipt = traced()  # all at one instant, so only the tie-breakers order them
    for host, runs in enumerate([600, 30, 1, 1]):
        with AuditLog(tmp_path / f"{host}.db") as log:
            for _ in range(runs):
                log.append(run, receipt)
        ship(log.path, url)
    assert len(set(stored(url))) == len(stored(url, record_id="kept")) == 632
    with closing(FleetStore(url)) as store:
        verdict = verify(store)
    assert verdict.intact
    assert sorted(log.runs for log in verdict.logs) == [1, 1, 30, 600]


def test_each_edit_or_removal_fails_verify(path, url):
    with sl.bind(user="ann", session="s", agent="a"):
        first, middle, last = write_days(path, [1, 2, 3])
    ship(path, url)
    address = document(url, middle)
    source = call("GET", address)["_source"]
    edits = {
        **dict.fromkeys(["kind", "log", "rival", "run_id", "tool", "tenant", "prev", "hash"], "x"),
        **dict.fromkeys(["user", "session", "agent", "trace_id", "shadow_of"], "x"),
        **dict.fromkeys(["key", "signature", "personal"], "x"),
        "hits": 1,
        "tool_error": True,
        "digests": ["x"],
        "seq": 9,
        "time_ns": 0,
        "part": 1,
        "parts": 2,
        "ids": ["kept"],
        "body": source["body"].replace("duplicate", "quarantined"),
    }
    assert edits.keys() == MAPPING["properties"].keys()
    for field, value in edits.items():
        for wrong in (value, None) if source[field] is not None else (value,):
            call("PUT", address, {**source, field: wrong})
            assert faults(url), field
    call("PUT", address, {**source, "ids": []})
    assert faults(url) == "entry 2: its ids field was changed"
    call("DELETE", address)
    assert faults(url) == "entry 2 is missing"
    call("PUT", address.replace("?", "-moved?"), source)
    assert "under another id" in faults(url)
    call("DELETE", address.replace("?", "-moved?"))
    call("PUT", address, source)
    assert faults(url, last) == ""
    call("DELETE", document(url, last))
    assert faults(url, first) == ""
    assert "entry 3 is missing from the end" in faults(url, last)
    policy = f"{url}/_doc/policy:{entries(path)[0].document()['policy']['sha256']}?routing=policy"
    edit(policy, body="{}")
    assert "was changed" in faults(url)
    call("DELETE", policy)
    assert "was removed" in faults(url)


def test_a_document_that_verify_cannot_see_is_not_an_answer(path, url):
    [checkpoint] = write_days(path, [1])
    ship(path, url)
    address = document(url, checkpoint)
    source = call("GET", address)["_source"]
    call("PUT", address.replace(":1?", ":2?"), {**source, "seq": 2, "part": 1})
    assert stored(url, record_id="kept") == local(path)
    call("PUT", f"{url}/_doc/stray?routing=x", {"kind": "run"})
    assert faults(url) == "the document 'stray' belongs to no log"


def test_a_huge_entry_passes_a_proxy_with_a_small_limit(node, name, path, url):
    rows = [{"id": f"{n}-{'é' * 150}", "text": str(n), "n": 1} for n in range(5000)]
    with AuditLog(path) as log, recording(log):
        PIPE(rows)
    limit = 1 << 20
    assert len(entries(path)[0].body) > limit
    with front(
        node.url, lambda r, forward: (413, "") if len(r.body) > limit else forward()
    ) as proxy:
        assert ship(path, f"{proxy}/{name}") == []
    for row in (rows[0], rows[2501], rows[-1]):
        assert stored(url, record_id=row["id"]) == local(path)
    assert faults(url) == ""
    edit(document(url, entries(path)[0].checkpoint, "+3"), ids=[])
    assert "ids field was changed" in faults(url)


@pytest.mark.parametrize("trouble", ["429", "item", "lost answer", "one copy"])
def test_the_cursor_waits_for_every_item(node, name, path, url, trouble):
    write_days(path, [1, 2, 3])
    troubled = []

    def meddle(request, forward):
        if troubled or b'"kind":"run"' not in request.body or "_bulk" not in request.path:
            return forward()
        troubled.append(True)
        if trouble == "429":
            return 429, {}
        if trouble == "item":
            lines = request.body.splitlines(keepends=True)
            request.body = b"".join(lines[:2] + lines[4:])
        status, answer = forward()
        if trouble == "item":
            answer["items"].insert(1, {"create": {"status": 429, "error": {"type": "rejected"}}})
        if trouble == "one copy":
            answer["items"][1]["create"]["_shards"] = {"total": 2, "successful": 1, "failed": 1}
        return (504, "") if trouble == "lost answer" else (status, answer)

    with front(node.url, meddle) as proxy:
        with pytest.raises(Unavailable):
            ship(path, f"{proxy}/{name}")
        assert cursor(path) == prune_before(path, 9) == 0
        assert ship(path, f"{proxy}/{name}") == []
    assert cursor(path) == 3
    assert stored(url) == local(path)


def test_without_its_replica_the_index_is_written_but_nothing_counts_as_shipped(path, url):
    call("PUT", url, {"settings": {"number_of_replicas": 1}, "mappings": MAPPING})
    with closing(Shipper(path, url, pytest.fail)) as shipper:
        for day in (1, 2):
            write_days(path, [day])
            for attempt in (shipper.ship, lambda: ship(path, url)):
                with pytest.raises(Unavailable, match="a replica is missing"):
                    attempt()
                assert (cursor(path), stored(url)) == (0, local(path))
        call("PUT", f"{url}/_settings", {"number_of_replicas": 0})
        shipper.ship()
    assert cursor(path) == 2


@pytest.mark.parametrize("shipped_before_the_copy", [True, False])
def test_a_log_in_use_on_two_hosts_is_reported_and_both_are_kept(
    tmp_path, path, url, shipped_before_the_copy
):
    write_days(path, [1, 2])
    if shipped_before_the_copy:
        ship(path, url)
    twin = shutil.copy(path, tmp_path / "twin.db")
    write_days(path, [3])
    write_days(twin, [4, 5])
    assert ship(path, url) == []
    for day in (6, 7):
        result = audit("ship", "--audit", twin, "--to", url)
        assert result.exit_code == 1
        assert "tampering" in result.stderr
        write_days(path, [day])
        assert ship(path, url) == []
        write_days(twin, [day])
    with AuditLog(twin, ship_to=url):
        pass
    assert sorted(stored(url)) == sorted({*local(path), *local(twin)})
    with closing(FleetStore(url)) as store:
        assert [entry[:5] for entry in store.entries(*store.logs())] == local(path)
    assert "more than one version from entry 3 on, with 4 rival entries" in faults(url)
    with receiving(lambda *_: None) as collector:
        result = audit("export", "--audit", url, "--to", collector, "--since", "1970-01-01")
    assert (result.exit_code, "rival entries" in result.stderr) == (1, True)


def test_a_log_rewritten_behind_its_cursor_is_reported_in_the_background(path, url, capsys):
    write_days(path, [1, 2, 3])
    ship(path, url)
    shipped = local(path)
    tamper(path, "DELETE FROM entries WHERE seq > 1")
    write_days(path, [4, 5, 6])
    assert "sieveline.audit_log_replaced" in capsys.readouterr().err
    AuditLog(path, ship_to=url).close()
    [event] = map(json.loads, capsys.readouterr().err.splitlines())
    assert (event["event"], event["level"]) == ("sieveline.audit_tampering", "error")
    assert set(stored(url)) == {*shipped, *local(path)}
    assert "more than one version from entry 2 on" in faults(url)


def test_a_damaged_entry_or_policy_does_not_strand_the_rest(path, url):
    write_days(path, [1, 2, 3])
    tamper(path, "UPDATE entries SET body = x'ff' WHERE seq = 2; UPDATE policies SET body = '{}'")
    reported = " ".join(ship(path, url))
    assert "entry 2" in reported
    assert "was changed or removed" in reported
    assert [entry[1] for entry in stored(url)] == [1, 3]
    assert "entry 2: it was changed" in faults(url)


@pytest.mark.parametrize("key", ["", "a key"])
def test_a_prune_excuses_only_what_never_shipped(path, url, monkeypatch, key):
    monkeypatch.setenv(KEY_VARIABLE, key)
    checkpoints = write_days(path, [1, 2, 3, 4, 5])
    assert prune_before(path, 3) == 2
    if key:
        monkeypatch.delenv(KEY_VARIABLE)
        with pytest.raises(AuditError, match="needs its key when it first ships"):
            ship(path, url)
        monkeypatch.setenv(KEY_VARIABLE, key)
    assert ship(path, url) == []
    assert faults(url) == ""
    assert prune_before(path, 5) == 2
    assert ship(path, url) == []
    assert (faults(url), len(stored(url))) == ("", 3)
    for checkpoint in checkpoints[2:4]:
        call("DELETE", document(url, checkpoint))
    assert "up to 4, were shipped and are missing" in faults(url)


def test_an_index_that_lost_entries_gets_them_again(path, url):
    write_days(path, [1, 2])
    with closing(Shipper(path, url, (reported := []).append)) as shipper:
        shipper.ship()
        call("DELETE", url)
        write_days(path, [3])
        shipper.ship()
    assert ["no longer has it" in text for text in reported] == [True]
    assert (stored(url), faults(url)) == (local(path), "")


def test_an_index_that_cannot_be_trusted_is_an_error(node, path, url):
    write_days(path, [1])
    with pytest.raises(AuditError, match="there is no index"):
        FleetStore(url)
    call("PUT", f"{url}-a/_doc/1", {"ids": "Guessed As Text"})
    lax = {"settings": {"translog.durability": "async"}, "aliases": {"alias": {}}}
    call("PUT", f"{url}-b", {**lax, "mappings": MAPPING})
    for wrong, cause in [
        (f"{url}-a", "another mapping"),
        (f"{url}-b", "translog.durability"),
        (f"{node.url}/alias", "is not an index"),
    ]:
        for use in (FleetStore, lambda url: ship(path, url)):
            with pytest.raises(AuditError, match=cause):
                use(wrong)
    ship(path, url)
    with closing(FleetStore(url)) as store:
        call("DELETE", url)
        with pytest.raises(AuditError, match="there is no index"):
            why(store, "kept")


def test_a_partial_answer_is_an_error(node, name, path, url):
    write_days(path, [1])
    ship(path, url)

    def meddle(request, forward):
        status, answer = forward()
        return status, {**answer, **flaw} if "/_search?" in request.path else answer

    with front(node.url, meddle) as proxy:
        for flaw in (  # noqa: B007
            {"timed_out": True},
            {"_shards": {"total": 2, "successful": 1, "failed": 1}},
            {"_shards": {"total": 2, "successful": 1, "failed": 0}},
        ):
            for use in (stored, faults):
                with pytest.raises(Unavailable):
                    use(f"{proxy}/{name}")
    nowhere = {"routing.allocation.require._name": "nobody"}
    call("PUT", f"{url}-red?wait_for_active_shards=0", {"settings": nowhere, "mappings": MAPPING})
    with pytest.raises(Unavailable):
        stored(f"{url}-red")


def everything_in(url):
    call("POST", f"{url}/_refresh")
    return json.dumps(call("GET", f"{url}/_search?size=1000"))


def test_questions_about_people_and_texts_agree_with_the_local_log(path, url, tmp_path):
    sent = write_people(path, capture=True)
    with AuditLog(path) as log:
        run, receipt = traced()
        log.append(run._replace(tool_error=True), receipt)
        log.append(run._replace(id="f" * 32, shadow_of=run.id), receipt)
    audit("rotate", "--audit", path, "--new-secret", tmp_path / "next.key")
    assert ship(path, url) == []
    (tmp_path / "sent.txt").write_text(sent[ANN])
    (tmp_path / "key.pub").write_text(audit("key").stdout)
    first = entries(path)[0].document()
    for command, answers in [
        (["list", "--user", ANN], 1),
        (["list", "--session", "bob-session", "--agent", "helper"], 1),
        (["list", "--hits"], 2),
        (["list", "--tool-error"], 1),
        (["list", "--shadow"], 1),
        (["why", "kept"], 1),
        (["why", ANN, "--user", ANN], 1),
        (["match", tmp_path / "sent.txt"], 1),
        (["spread", first["trace_id"]], 2),
    ]:
        here, there = (audit(*command, "--json", "--audit", place) for place in (path, url))
        assert (there.exit_code, there.stdout) == (0, here.stdout)
        assert len(json.loads(there.stdout)) == answers, command
    audit("export", "--audit", url, "--user", BOB, "-o", tmp_path / "bob.evidence")
    assert audit("verify", "--audit", url, "--public-key", tmp_path / "key.pub").exit_code == 0
    assert (
        len(json.loads(audit("list", "--json", "--audit", tmp_path / "bob.evidence").stdout)) == 1
    )


def test_an_erasure_reaches_the_index_and_other_hosts_do_not_undo_it(path, url, tmp_path):
    other = tmp_path / "other.db"
    for log in (path, other):
        with sl.bind(user=ANN):
            write_days(log, [1])
        write_people(log, capture=True)
        ship(log, url)
    assert prune_before(path, 5) == 1  # so that only the index has this run
    about_bob = audit("why", "--user", BOB, "--json", "--audit", url).stdout
    assert ANN in everything_in(url)
    result = audit("erase", "--user", ANN, "--reason", "asked", "--json", "--audit", path)
    assert (result.exit_code, json.loads(result.stdout)["clusters"]) == (0, {url: 3})
    for _ in range(2):
        for name in (ANN, quote(ANN), "ann-session"):
            assert name not in everything_in(url)
        assert faults(url) == ""
        assert audit("why", "--user", BOB, "--json", "--audit", url).stdout == about_bob
        tamper(other, "UPDATE cursors SET seq = 0")
        assert ship(other, url) == []
    [bobs, _] = stored(url, user=BOB)
    edit(document(url, f"{bobs[0]}:{bobs[1]}:"), user=None, session=None, personal=None)
    assert "no erasure accounts for that" in faults(url)


@pytest.mark.parametrize("fixture", FORMAT_1_HEADS)
def test_an_index_of_format_1_opens_whole_and_carries_on(fixture, url, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "fixture" * ("keyed" in fixture))
    path, head = shutil.copy(DATA / fixture, tmp_path), FORMAT_1_HEADS[fixture]
    shipped = json.loads((DATA / fixture).with_suffix(".index.json").read_text())
    call("PUT", url, {"settings": {"number_of_replicas": 0}, "mappings": shipped["mappings"]})
    for found in shipped["documents"]:
        call("PUT", f"{url}/_doc/{found['_id']}?routing={found['_routing']}", found["_source"])
    assert faults(url, head) == ""
    with reading(path) as here, closing(FleetStore(url)) as there:
        assert why(there, "copy") == why(here, "copy") != []
    assert stored(url, user=ANN) == stored(url, tool_error=True) == []
    write_people(path)
    assert ship(path, url) == []
    assert (faults(url, head), len(stored(url, user=ANN))) == ("", 1)


def test_a_person_is_erased_from_entries_of_format_1(url, tmp_path):
    path = shutil.copy(DATA / "format-1-people.db", tmp_path)
    heads = [entry.checkpoint for entry in entries(path)]
    ship(path, url)
    assert len(stored(url, user=ANN)) == 2
    assert audit("erase", "--user", ANN, "--reason", "asked", "--audit", url).exit_code == 0
    assert ANN not in everything_in(url)
    assert audit("erase", "--user", ANN, "--reason", "asked", "--audit", path).exit_code == 0
    assert (faults(url, *heads), len(stored(url, user=BOB))) == ("", 1)


FORKING_AGENT = f"""
import multiprocessing, os, sys
import sieveline as sl

sl.instrument(audit=sl.AuditLog(sys.argv[1], ship_to=sys.argv[2]), log_level="error")
pipe = sl.pipeline([sl.stage(sl.dedupe)])

def work():
    for _ in range(5):
        pipe({ROWS})

work()
children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
for child in children:
    child.start()
for child in children:
    child.join()
work()
last = multiprocessing.get_context("fork").Process(target=work)
if sys.argv[3] == "child":
    last.start()
    last.join()
    os._exit(0)
"""


@pytest.mark.parametrize(("last", "runs"), [("parent", 25), ("child", 30)])
def test_forked_processes_share_the_shipping_and_flush_at_exit(node, name, path, url, last, runs):
    statuses = []

    def meddle(request, forward):
        status, answer = forward()
        if b'"kind":"run"' in request.body:
            statuses.extend(item["create"]["status"] for item in answer["items"])
        return status, answer

    ship_once = path.with_name("other.db")  # so that the exit's few seconds go on shipping alone
    AuditLog(ship_once).close()
    ship(ship_once, url)
    with front(node.url, meddle) as proxy:
        command = [sys.executable, "-c", FORKING_AGENT, path, f"{proxy}/{name}", last]
        subprocess.run(command, check=True, timeout=60)
    assert statuses == [201] * runs
    assert sorted(stored(url)) == local(path)


def test_follow_waits_for_the_log_and_ships_the_rest_when_stopped(path, url):
    command = [sys.executable, "-m", "sieveline", "audit", "ship", "--follow", "--to", url]
    with running([*command, "--audit", path], stderr=subprocess.PIPE) as follower:
        assert b"waiting for" in follower.stderr.readline()
        write_days(path, [1])
        with reading(path) as store:
            wait_until(lambda: 1 in store.cursors().values())
        write_days(path, [2])
        follower.send_signal(signal.SIGTERM)
        assert follower.wait(30) == 0
    assert stored(url) == local(path)


def test_four_hosts_through_an_outage_and_a_killed_shipper(node, tmp_path):
    outcome = outage_trial(node, tmp_path, 1200)
    assert (outcome["runs"], outcome["missing"], outcome["surplus"]) == (1200, 0, 0)
    assert outcome["verifies"]
    assert outcome["why agrees"]
    assert outcome["why answers"] >= 12
    assert outcome["after tampering"] == [
        ["entry 150: it was changed, moved or inserted: its hash does not match"],
        ["entry 150 is missing"],
        ["entry 300 is missing from the end: the checkpoint is of entry 300"],
        [],
    ]
