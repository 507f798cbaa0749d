// SPDX-License-Identifier: GPL-3.0-or-later
// The address holds the whole state of the host list, as in #hosts?group=web&flaw=mds&q=db*&sort=-change&by=group.

const SETTINGS = ["q", "sort", "by"];

function readAddress(hash) {
  const [, place, query] = /^#?([^?]*)\??(.*)$/s.exec(hash);
  const given = new URLSearchParams(query);
  const settings = Object.fromEntries(SETTINGS.map((key) => [key, given.get(key) ?? ""]));
  return { place, filters: [...given].filter(([key]) => !SETTINGS.includes(key)), ...settings };
}

function addressOf(state) {
  const settings = SETTINGS.filter((key) => state[key]).map((key) => [key, state[key]]);
  const query = new URLSearchParams([...state.filters, ...settings]).toString();
  return `#${state.place}${query && "?"}${query}`;
}

// The "?" tells a link that sets the filters from one that only leads to a section.
const linkTo = (filters, ...content) => html("a", { href: `#hosts?${new URLSearchParams(filters)}` }, ...content);
const filterFor = (selection) => [selection.facet.key, selection.value];

