// SPDX-License-Identifier: GPL-3.0-or-later
// Every control changes the address, and the list follows the address alone. So reloading, Back and links agree.

let state = null;
let order = { sort: null, hosts: [] };
let isTyping = false;

function show(address) {
  state = readAddress(address);
  if (order.sort !== state.sort) order = { sort: state.sort, hosts: sortedHosts(state.sort) };
  const conditions = conditionsOf(state);
  listHosts(inAll(conditions.map((condition) => condition.hosts), order.hosts));
  markSort(state.sort);
  showControls(state);
  showConditions(conditions, dropCondition);
  showCautions(conditions);
  showBreakdown(state);
  showNames();
}

// All the keys of one search are one step for Back. An entry's state marks it as one that the page has been at.
function change(changes, byTyping = false) {
  const address = addressOf({ ...state, place: "hosts", ...changes });
  const isSameStep = address === location.hash || (byTyping && isTyping);
  isTyping = byTyping;
  // First, since a browser refuses more changes of address when they come very fast.
  show(address);
  history[isSameStep ? "replaceState" : "pushState"]("seen", "", address);
}

function chooseFilter(key, value) {
  const others = state.filters.filter(([own]) => own !== key);
  change({ filters: value ? [...others, [key, value]] : others });
}

function dropCondition(place) {
  change(place < state.filters.length ? { filters: state.filters.filter((_, own) => own !== place) } : { q: "" });
  focusOn(byId("host-count"));
}

function unfold(opener) {
  opener.setAttribute("aria-expanded", opener.parentElement.classList.toggle("unfolded"));
}

function focusOn(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

function goToPlace() {
  const target = byId(state.place);
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView();
  focusOn(state.place === "hosts" && state.filters.length ? byId("host-count") : target);
}

function followLink(event) {
  const href = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  change(href.includes("?") ? readAddress(href) : { place: href.slice(1) });
  goToPlace();
}

// The browser itself scrolls back to where the reader was in an entry.
function arrive() {
  const isNew = history.state !== "seen";
  isTyping = false;
  show(location.hash);
  if (isNew) goToPlace();
  history.replaceState("seen", "");
}

drawHeader((key) => change({ sort: (state.sort || "name") === key ? `-${key}` : key }));
drawMenus(chooseFilter);
byId("search").addEventListener("input", () => change({ q: byId("search").value }, true));
byId("count-by").addEventListener("change", () => change({ by: byId("count-by").value }));
for (const opener of document.querySelectorAll(".unfold")) opener.addEventListener("click", () => unfold(opener));
addEventListener("click", followLink);
addEventListener("popstate", arrive);
byId("explorer").hidden = false;
arrive();
