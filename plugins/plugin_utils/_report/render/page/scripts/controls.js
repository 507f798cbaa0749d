// SPDX-License-Identifier: GPL-3.0-or-later
// What stands above the table: the menus, the filters in force, what they may hide, and the counts.

const MENUS = "group cohort status exposure cve flaw policy finding rule todo readiness".split(" ");
const COUNTED_BY = [...MENUS, "cpu", "kernel", "microcode"];
const LONGEST_OPTION = 110;
const menus = new Map();

const shortened = (text) => (text.length > LONGEST_OPTION ? `${text.slice(0, LONGEST_OPTION)}…` : text);
const option = (value, text) => html("option", { value }, text);
const divides = (facet) => facet.selections.some(({ hosts }) => hosts.length && hosts.length < names.length);

function drawMenus(choose) {
  for (const facet of MENUS.map((key) => facets.get(key)).filter(divides)) {
    const offered = facet.selections.filter((selection) => selection.hosts.length);
    const options = offered.map((one) => option(one.value, `${shortened(one.label)} (${one.hosts.length})`));
    const menu = html("select", { name: facet.key, autocomplete: "off" }, option("", "any"), fragment(options));
    menu.addEventListener("change", () => choose(facet.key, menu.value));
    menus.set(facet.key, menu);
    byId("menus").append(html("label", {}, facet.title, menu));
  }
  // On a phone they would fill the screen.
  Object.assign(byId("menu-fold"), { hidden: !menus.size, open: matchMedia("(min-width: 42rem)").matches });
  const countable = COUNTED_BY.map((key) => facets.get(key)).filter((facet) => facet.hasTraits);
  byId("count-by").append(option("", "nothing"), ...countable.map((facet) => option(facet.key, facet.title)));
}

function showControls(state) {
  // Setting the same text would move the caret.
  if (byId("search").value !== state.q) byId("search").value = state.q;
  for (const [key, menu] of menus) {
    menu.value = state.filters.findLast(([own]) => own === key)?.[1] ?? "";
    menu.classList.toggle("chosen", Boolean(menu.value));
  }
  byId("count-by").value = state.by;
  byId("copied").textContent = "";
}

// `drop` is given a filter's place, or one beyond the filters for the search.
function showConditions(conditions, drop) {
  const share = conditions.length ? `${numbers.format(listed.length)} of ` : "";
  byId("host-count").textContent = share + counted(names.length);
  const chips = conditions.map(({ text }, place) =>
    html("li", {}, text, button({ "aria-label": `Remove ${text}` }, "✕", () => drop(place))),
  );
  byId("filters").replaceChildren(...chips);
}

// "None is exposed" must not hide those that do not say.
function doubtsAbout(condition, conditions) {
  const others = conditions.filter((other) => other !== condition);
  return (condition.selections ?? []).flatMap((selection) => {
    const doubt = selection.doubt && selectionOf(...selection.doubt);
    const unsure = doubt ? inAll([doubt, ...others].map((one) => one.hosts), everyHost).length : 0;
    const caution = selection.caution && html("p", { class: "statement" }, selection.caution);
    if (!unsure) return [caution];
    const text = `For ${counted(unsure)} the answer is unknown, which is not safe. `;
    const link = linkTo([filterFor(doubt), ...filtersFor(others)], `Show the ${numbers.format(unsure)} unknown`);
    return [html("p", { class: "statement warn" }, text, link), caution];
  });
}

function showCautions(conditions) {
  const cautions = conditions.flatMap((condition) => [
    condition.caution && html("p", { class: "statement warn" }, condition.caution),
    ...doubtsAbout(condition, conditions),
  ]);
  byId("cautions").replaceChildren(...cautions.filter(Boolean));
}

function showBreakdown(state) {
  const isListed = new Set(state.by ? listed : []);
  const counts = (facets.get(state.by)?.selections ?? [])
    .filter((selection) => selection.isTrait)
    .map((selection) => [selection, selection.hosts.filter((host) => isListed.has(host)).length])
    .filter(([, hosts]) => hosts)
    .sort((one, other) => other[1] - one[1]);
  const items = counts.map(([selection, hosts]) => {
    const href = addressOf({ ...state, place: "hosts", by: "", filters: [...state.filters, filterFor(selection)] });
    return html("li", {}, html("a", { href }, html("b", {}, numbers.format(hosts)), ` ${selection.label}`));
  });
  byId("breakdown").replaceChildren(fragment(items));
}

