// What a reader must bear in mind about the runs in view.

function cautions(chosenRows, sums) {
  const byProfile = [...groupedBy(chosenRows, (row) => row.profile)];
  const runsWhere = (test) =>
    byProfile.reduce((sum, [profile, own]) => sum + (test(profile) ? runsIn(own) : 0), 0);
  const distinct = (part) => [
    ...new Set(byProfile.map(([profile]) => profile[part]).filter(Boolean)),
  ];
  const observed = runsWhere((profile) => !profile.enforced);
  const failed = runsWhere((profile) => profile.error !== null);
  const refused = runsWhere((profile) => profile.kind === "refusal");
  const unpinned = runsWhere((profile) => !report.policies[profile.policy].pinned);
  const erased = runsWhere((profile) => profile.erased);
  const items = [
    caution(
      observed,
      "only observed",
      "The policy was not enforced, so results reached the model as they came.",
      "observed",
    ),
    caution(
      failed,
      `failed (${distinct("error").join(", ")})`,
      "An enforced run that fails delivers nothing, and counts as no saving.",
      "failed",
    ),
    caution(
      refused,
      "refused a call",
      "Its arguments held a mark that stood for text that the model was not shown.",
      "refused",
    ),
    caution(
      unpinned,
      "under an unpinned policy",
      "Part of it could not be hashed, so it may have changed while its fingerprint did not.",
    ),
    caution(
      sums.of("caution", "without_ids"),
      "had records without an id",
      "Those are counted, but no search can find them.",
    ),
    caution(
      sums.of("caution", "rebuilt"),
      "had records rebuilt by a custom stage",
      "What became of those is unknown.",
    ),
    caution(erased, "had a person erased", "The user and session are no longer known."),
    distinct("tokenizer").length > 1 &&
      make(
        "li",
        make("b", "Tokens were counted in different ways"),
        ` (${distinct("tokenizer").join(", ")}), and the totals mix them.`,
      ),
    report.pruned && make("li", report.pruned),
  ].filter(Boolean);
  return items.length > 0 && make("ul#cautions", items);
}

function caution(runCount, what, meaning, outcome) {
  if (!runCount) return null;
  const lead = `${counted(runCount, "run")} ${what}.`;
  return make(
    "li",
    make("b", outcome ? link(overviewAddress({ outcome }), lead) : lead),
    ` ${meaning}`,
  );
}
