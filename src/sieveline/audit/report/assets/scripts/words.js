// The page's wording: one term for each thing, and how numbers and times are written.

const NONE = "(none)"; // in place of a tool's or tenant's name

const MEANINGS = {
  run: "A run is one result from a tool, and a record is one item in it.",
  hit: "A hit is a passage that looks like prompt injection.",
};
const REASONS = new Map([
  ["not_allowed", "not from an allowed source"],
  ["quarantined", "possible prompt injection"],
  ["duplicate", "a duplicate"],
  ["over_budget", "over the token budget"],
  ["no_match", "did not meet a condition"],
  ["filtered", "removed by a custom stage"],
  ["blocked", "no rule covers the tool"],
  ["unexpected_shape", "not of the shape that the rule expects"],
  ["writes_mark", "would have written back a mark"],
  ["rebuilt", "rebuilt by a custom stage"],
  ["error", "the run failed"],
]);
const CHANGES = new Map([
  ["masked", "a passage masked"],
  ["redacted", "secrets redacted"],
  ["trimmed", "cut to fit the budget"],
  ["clipped", "a long field shortened"],
  ["focused", "cut to its relevant sentences"],
  ["flagged", "flagged as a hit"],
]);
const FATES = { delivered: "delivered", dropped: "withheld", unknown: "unknown" };
const KINDS = { page: "later page", refusal: "call refused", definitions: "tool definitions" };

const reasonInWords = (reason) => REASONS.get(reason) ?? reason.replaceAll("_", " ");
const changeInWords = (change) => CHANGES.get(change) ?? change.replaceAll("_", " ");
const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const WHOLE_NUMBERS = new Intl.NumberFormat("en");
const SHORT_NUMBERS = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumFractionDigits: 1,
});
const AVERAGES = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

const number = (value) => WHOLE_NUMBERS.format(value);
const average = (value) =>
  Math.abs(value) < 100 ? AVERAGES.format(value) : number(Math.round(value));
const shortNumber = (value) =>
  Math.abs(value) < 10_000 ? number(value) : SHORT_NUMBERS.format(value);
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

const isoTime = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19);
const toTheSecond = (seconds) => isoTime(seconds).replace("T", " ");
const toTheMinute = (seconds) => toTheSecond(seconds).slice(0, 16);
const secondsOf = (text) => Date.parse(`${text}Z`) / 1000;

function period(first, last) {
  return [...new Set([toTheMinute(first), toTheMinute(last)])].join(" to ");
}

const policyInWords = (policy) => `${policy.name ?? "unnamed"} ${policy.fingerprint}`;
const toolOf = (row) => row.profile.tool ?? policyOf(row).name ?? "no tool";
