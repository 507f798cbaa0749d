// SPDX-License-Identifier: GPL-3.0-or-later
// The table of hosts. Only the rows on show are in the document, and a row is built once.

const FIRST_ROWS = 25;
const MORE_ROWS = 100;
const table = byId("host-table");

const badge = (tone, label) => html("span", { class: `badge ${tone}` }, label);
const badges = (key, host) => traitsOf(key, host).map((one) => badge(one.value, one.label));

function firstOf(labels, most) {
  const others = labels.length - most;
  return labels.slice(0, most).join(", ") + (others > 0 ? `, +${others}` : "");
}

function leadCell(host) {
  const lead = leadOf(host);
  if (!lead) return [];
  const absolute = fromTo(lead, lead.subject, seriesOf(host).get(lead.cohort)?.get(lead.subject));
  const about = [contrasts.size > 1 && lead.contrast, lead.verdict, ...lead.cohort.traits].filter(Boolean);
  const what = [lead.subject, absolute].filter(Boolean).join(": ");
  return [html("b", {}, lead.change), small(what), small(about.join(", "))];
}

const contrasts = new Set(everyHost.filter(leadOf).map((host) => leadOf(host).contrast));
const leadTitle = contrasts.size > 1 ? "Change" : [...contrasts][0] || "Figure";

// `cell` gives a cell's content, and `rank` what a host sorts by, or undefined to come last.
function facetColumn(key, cell, importance = "") {
  const { title, hasTraits } = facets.get(key);
  return hasTraits && { key, title, cell, importance, rank: (host) => traitsOf(key, host)[0]?.rank };
}

const leftBadges = (host) => labelsOf("left", host).map((label) => badge("bad", label));
const columns = [
  { key: "name", title: "Host", importance: "", rank: () => 0 },
  facetColumn("status", (host) => [...badges("status", host), ...leftBadges(host)]),
  facetColumn("exposure", (host) => [...badges("exposure", host), small(firstOf(labelsOf("flaw", host), 1))]),
  facetColumn("policy", (host) => [...badges("policy", host), small(firstOf(labelsOf("todo", host), 1))]),
  facetColumn("readiness", (host) => badges("readiness", host), "minor"),
  contrasts.size > 0 && { key: "change", title: leadTitle, cell: leadCell, importance: "", rank: leadNumber },
  facetColumn("group", (host) => [firstOf(labelsOf("group", host), 4)], "minor"),
  facetColumn("kernel", (host) => [labelsOf("kernel", host)[0], small(labelsOf("microcode", host)[0])], "minor"),
].filter(Boolean);

// A sort is a column's key, with "-" before it for the reverse order.
function sortedHosts(sort) {
  const direction = sort.startsWith("-") ? -1 : 1;
  const column = columns.find(({ key }) => key === sort.replace(/^-/, "")) ?? columns[0];
  if (column.key === "name") return direction > 0 ? everyHost : [...everyHost].reverse();
  const ranks = names.map((_, host) => column.rank(host));
  const ranked = everyHost.filter((host) => ranks[host] !== undefined);
  ranked.sort((one, other) => direction * (ranks[one] - ranks[other]));
  return ranked.concat(everyHost.filter((host) => ranks[host] === undefined));
}

function drawHeader(sortBy) {
  const cells = columns.map(({ key, title, importance }) =>
    html("th", { scope: "col", class: importance, "data-key": key }, button({}, title, () => sortBy(key))),
  );
  table.tHead.append(html("tr", {}, ...cells));
}

function markSort(sort) {
  for (const cell of table.tHead.rows[0].cells) {
    const orders = { [cell.dataset.key]: "ascending", [`-${cell.dataset.key}`]: "descending" };
    cell.setAttribute("aria-sort", orders[sort || "name"] ?? "none");
  }
}

const builtRows = new Map();
const detailRows = new Map();
let listed = [];
let drawn = 0;

function hostRow(host) {
  if (!builtRows.has(host)) {
    const opener = button({ "aria-expanded": false }, names[host], () => setOpen(host, !detailRows.has(host)));
    const cellOf = ({ key, importance, cell }) => html("td", { class: `${importance} of-${key}` }, ...cell(host));
    const cells = columns.slice(1).map(cellOf);
    builtRows.set(host, html("tr", { class: "host" }, html("th", { scope: "row" }, opener), ...cells));
  }
  return builtRows.get(host);
}

function setOpen(host, isOpen) {
  hostRow(host).querySelector("button").setAttribute("aria-expanded", isOpen);
  detailRows.get(host)?.remove();
  detailRows.delete(host);
  if (!isOpen) return;
  detailRows.set(host, html("tr", { class: "detail" }, html("td", { colspan: columns.length }, ...hostDetails(host))));
  hostRow(host).after(detailRows.get(host));
}

const rowsOf = (hosts) => hosts.flatMap((host) => [hostRow(host), detailRows.get(host)]).filter(Boolean);

// Adds rows or takes them away at the end, and leaves the others alone.
function drawUpTo(wanted) {
  const total = Math.min(wanted, listed.length);
  rowsOf(listed.slice(total, drawn)).forEach((row) => row.remove());
  table.tBodies[0].append(fragment(rowsOf(listed.slice(drawn, total))));
  drawn = total;
  const left = listed.length - drawn;
  byId("more").hidden = !left;
  byId("more").textContent = `Show ${left > MORE_ROWS ? `${MORE_ROWS} of ` : ""}the other ${numbers.format(left)}`;
}

function listHosts(hosts) {
  if (hosts.length === listed.length && hosts.every((host, place) => host === listed[place])) return;
  // One that opened only because it was alone must not stay so.
  if (listed.length === 1) setOpen(listed[0], false);
  [listed, drawn] = [hosts, 0];
  table.classList.toggle("unmeasured", !hosts.some((host) => figures.leads[host]));
  table.tBodies[0].replaceChildren();
  drawUpTo(FIRST_ROWS);
  if (hosts.length === 1) setOpen(hosts[0], true);
}

byId("more").addEventListener("click", () => {
  const next = listed[drawn];
  drawUpTo(drawn + MORE_ROWS);
  hostRow(next).querySelector("button").focus();
});

