from sieveline import AuditLog
from tests.support.audit_logs import entries
from tests.support.exports import SECRET, command, plant_secrets
from tests.support.servers import receiving


def test_no_planted_secret_reaches_the_log_an_export_or_the_report(tmp_path):
    path = tmp_path / "default-audit.db"
    with AuditLog(path) as log:
        plant_secrets(log)
        journal = path.with_name(f"{path.name}-wal").read_bytes()
    errors = [entry.document()["error"] for entry in entries(path)]
    assert errors == [None] * 5 + ["InputError", "KeyError"]
    sent = []
    with receiving(lambda _, __, body: sent.append(body)) as collector:
        command("audit", "export", "--to", collector, check=True)
    outputs = [journal, path.read_bytes(), b"".join(sent)]
    outputs += [command("audit", "export", "--format", f).stdout for f in ("csv", "jsonl")]
    outputs += [command("audit", "export", "--format", "otlp-json").stdout]
    outputs += [command("audit", "report", "-o", "-").stdout]
    for output in outputs:
        assert b"token=[redacted]" in output
        assert SECRET.encode() not in output
