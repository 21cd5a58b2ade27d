// Finds whatever an id can name. It looks at the whole report, however that is narrowed.

const HEX_ID = /^[0-9a-f]{6,64}$/;
const TRACEPARENT = /^00-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}$/;
const ENTRY = /^(?:entry )?(?:([0-9a-f]{24}(?:-k[0-9a-f]{8})?):)?(\d+)(?::([0-9a-f]{64}))?$/;
// An id that lost a secret, or was too long, ends with a digest of what it was.
const CLEANED_ENDING = / (?:hmac|sha256):[0-9a-f]{24}$/;
const REDACTION = /\[redacted(?::[^\]]*)?\]/;
const URL_LOGIN = /\/\/[^/?#\s]*@/g;

function search(typed) {
  const text = typed.trim();
  const tests = [...testsForRunIds(text), ...testsForNames(text)];
  const matches = tests.map((kind) => ({ ...kind, runs: runs.filter(kind.test) }));
  return {
    text,
    runKinds: matches.filter((kind) => kind.runs.length),
    possibleRuns: runs.filter((run) => mayBe(run.user, text) || mayBe(run.session, text)),
    ...matchingRecords(typed, text),
  };
}

// The text as the start of a hexadecimal id, or null if it cannot be one.
function hexDigitsOf(text) {
  const lower = text.toLowerCase();
  const digits = TRACEPARENT.exec(lower)?.[1] ?? lower.replaceAll("-", "");
  return HEX_ID.test(digits) ? digits : null;
}

// For ids that mostly name a single run.
function testsForRunIds(text) {
  const digits = hexDigitsOf(text);
  const fits = (id) => digits !== null && id?.startsWith(digits);
  const [, log, entry, hash] = ENTRY.exec(text.toLowerCase()) ?? [];
  const isEntry = (run) => run.entry === Number(entry) && (!log || run.log === log);
  const hasOtherHash = (run) => hash && run.detail && !run.detail.checkpoint.endsWith(hash);
  const tests = [
    { label: "with this run id", test: (run) => fits(run.id), isUnique: true },
    { label: "in this trace", test: (run) => fits(run.trace) },
    { label: "with a shadow run of this id", test: (run) => fits(run.shadowRun) },
    { label: "with this span id", test: (run) => fits(run.detail?.span) },
    { label: "in a log entry with this number", test: (run) => isEntry(run) && !hasOtherHash(run) },
    {
      label: "in this log entry, but with another hash",
      test: (run) => isEntry(run) && hasOtherHash(run),
    },
  ];
  return tests.map((kind) => ({ ...kind, namesOneRun: true }));
}

// For what many runs can share.
function testsForNames(text) {
  const digits = hexDigitsOf(text);
  const fits = (id) => digits !== null && id?.startsWith(digits);
  return [
    { label: "for this user", test: (run) => run.user === text },
    { label: "in this session", test: (run) => run.session === text },
    { label: "for this tool call", test: (run) => run.detail?.call === text },
    { label: "of this agent", test: (run) => run.detail?.agent === text },
    { label: "for this tenant", test: (run) => run.profile.tenant === text },
    { label: "of this tool", test: (run) => run.profile.tool === text },
    { label: "under this policy", test: (run) => fits(policyOf(run).fingerprint) },
    {
      label: "with a hit of this digest",
      test: (run) => run.detail?.hits.some((hit) => fits(hit.digest)),
    },
  ];
}

function matchingRecords(typed, text) {
  const found = { exact: [], possible: [], partial: [] };
  const part = text.toLowerCase();
  for (const run of runsWithDetail) {
    run.detail.ids.forEach((id, position) => {
      if (id === null || position >= run.detail.fates.length) return;
      if (id === text || id === typed) found.exact.push(recordAt(run, position));
      else if (id.toLowerCase().includes(part)) found.partial.push(recordAt(run, position));
      else if (mayBe(id, text)) found.possible.push(recordAt(run, position));
    });
  }
  return found;
}

const isCleaned = (stored) => Boolean(stored) && CLEANED_ENDING.test(stored);

// The digest needs the audit's key, so the page can only see whether what is left of the id fits.
function mayBe(stored, text) {
  if (!isCleaned(stored)) return false;
  const pieces = stored.replace(CLEANED_ENDING, "").split(REDACTION);
  if (pieces.every((piece) => !piece))
    return stored.startsWith("[redacted:email]") && text.includes("@");
  return [text, text.replace(URL_LOGIN, "//")].some((original) => holdsInOrder(original, pieces));
}

function holdsInOrder(text, pieces) {
  let from = 0;
  for (const piece of pieces) {
    const at = text.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return text.startsWith(pieces[0]);
}

// What was typed can hold a secret. It may go into the address only if the page holds it anyway.
function isInThePage({ runKinds: kinds, exact, partial }) {
  return kinds.length + exact.length + partial.length > 0;
}
