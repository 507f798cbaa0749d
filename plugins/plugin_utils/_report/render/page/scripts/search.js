// SPDX-License-Identifier: GPL-3.0-or-later
// Turns the filters and the search box into conditions. Each says what it was taken for, and has its hosts.

const LONGEST_PHRASE = 8;
const lowerNames = names.map((name) => name.toLowerCase());
const spelling = (text) => text.toLowerCase().replace(/[\s_]+/g, " ");

const hostsBySpelling = new Map();
lowerNames.forEach((name, host) => addTo(hostsBySpelling, name, host));

const selectionsByWord = new Map();
for (const selection of facetList.flatMap((facet) => facet.selections)) {
  for (const word of new Set((selection.words ?? []).map(spelling))) {
    const [first] = selectionsByWord.get(word) ?? [selection];
    if (first.facet === selection.facet) addTo(selectionsByWord, word, selection);
  }
}

function conditionFor(selections) {
  const labels = selections.map((selection) => selection.label).join(" or ");
  return { text: `${selections[0].facet.title}: ${labels}`, hosts: selections.flatMap((one) => one.hosts), selections };
}

// One that this report does not know matches nothing, since showing every host would pass for an answer.
function filterCondition([key, value]) {
  if (key === "host" && hostCalled.has(value)) return { text: `Host: ${value}`, hosts: [hostCalled.get(value)] };
  const selection = selectionOf(key, value);
  if (selection) return conditionFor([selection]);
  // An address may be written by hand, with any name that the search knows.
  const isMeant = (one) => one.words?.some((word) => spelling(word) === spelling(value));
  const meant = facets.get(key)?.selections.filter(isMeant);
  if (meant?.length) return conditionFor(meant);
  const text = `${facets.get(key)?.title ?? key}: ${value}`;
  return { text, hosts: [], caution: `"${value}" is not in this report.` };
}

// `*` stands for anything. A regular expression could take for ever on a pattern with many of them.
function fitsPattern(name, [first, ...others]) {
  const last = others.pop();
  let end = name.startsWith(first) ? first.length : -1;
  for (const piece of others) {
    const start = end < 0 ? -1 : name.indexOf(piece, end);
    end = start < 0 ? -1 : start + piece.length;
  }
  return end >= 0 && name.length - last.length >= end && name.endsWith(last);
}

function notFound(word) {
  const near = [...selectionsByWord.keys()].filter((known) => known.startsWith(spelling(word))).slice(0, 3);
  if (near.length) return `Nothing is called exactly "${word}". Did you mean ${near.join(", or ")}?`;
  return `"${word}" is not in this report, which does not mean safe. To ask about a CVE, use mitigation_cve.`;
}

function nameCondition(word) {
  if (hostsBySpelling.has(word)) return { text: word, hosts: hostsBySpelling.get(word) };
  const pattern = word.includes("*") ? word : `*${word}*`;
  const pieces = pattern.split("*");
  const hosts = everyHost.filter((host) => fitsPattern(lowerNames[host], pieces));
  return { text: pattern, hosts, caution: !hosts.length && notFound(word) };
}

// The longest phrase wins, so that "not fixable" is never read as "fixable". Names are alternatives to each other.
function searchConditions(text) {
  const words = text.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const conditions = [];
  const named = [];
  while (words.length) {
    const phrase = (length) => selectionsByWord.get(spelling(words.slice(0, length).join(" ")));
    let length = Math.min(words.length, LONGEST_PHRASE);
    while (length && !phrase(length)) length -= 1;
    const typed = words.slice(0, length || 1).join(" ");
    const isPhrase = length && !(length === 1 && hostsBySpelling.has(typed));
    if (isPhrase) conditions.push({ ...conditionFor(phrase(length)), typed });
    else named.push({ ...nameCondition(typed), typed });
    words.splice(0, length || 1);
  }
  if (!named.length) return conditions;
  const label = named.length > 4 ? `any of ${named.length}` : named.map((one) => one.text).join(" or ");
  const caution = named.find((one) => one.caution)?.caution;
  const typed = named.map((one) => one.typed).join(" ");
  return [...conditions, { text: `Name: ${label}`, hosts: named.flatMap((one) => one.hosts), caution, typed }];
}

// Each keeps the filter or the typed words that it came from, so that a link can repeat it.
function conditionsOf(state) {
  return [...state.filters.map((filter) => ({ ...filterCondition(filter), filter })), ...searchConditions(state.q)];
}

function filtersFor(conditions) {
  const typed = conditions.flatMap((one) => one.typed ?? []).join(" ");
  return [...conditions.map((one) => one.filter), typed && ["q", typed]].filter(Boolean);
}

