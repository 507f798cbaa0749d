// SPDX-License-Identifier: GPL-3.0-or-later
// Taking the listed hosts away, all of them: as names, as CSV, or on paper.

const listedNames = () => listed.map((host) => names[host]).join("\n");

function showNames() {
  byId("names").querySelector("pre").textContent = byId("names").open ? listedNames() : "";
}

async function copyNames() {
  try {
    await navigator.clipboard.writeText(`${listedNames()}\n`);
    byId("copied").textContent = `Copied ${counted(listed.length)}, one to a line, as --limit @FILE takes them.`;
  } catch {
    // A page that is served without TLS has no clipboard.
    byId("names").open = true;
    showNames();
    getSelection().selectAllChildren(byId("names").querySelector("pre"));
    byId("copied").textContent = "The names are selected below, for you to copy.";
  }
}

// As in samples.py: a spreadsheet runs a cell that starts like a formula, and may split one that is not quoted.
function csvCell(cell) {
  if (typeof cell === "number") return cell;
  return `"${cell.replace(/^(?='*\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
}

function leadCells(host) {
  const lead = leadOf(host);
  if (!lead) return ["", "", "", ""];
  const what = [lead.subject, lead.contrast, ...lead.cohort.traits].filter(Boolean).join(", ");
  return lead.contrast ? [what, leadNumber(host), lead.verdict, ""] : [what, "", "", lead.change];
}

function listedAsCsv() {
  const kept = facetList.filter((facet) => facet.hasTraits);
  const header = ["host", ...kept.map((facet) => facet.title.toLowerCase().replaceAll(" ", "_"))];
  if (contrasts.size) header.push("measured", "change_percent", "verdict", "figure");
  const rows = listed.map((host) => [
    names[host],
    ...kept.map((facet) => labelsOf(facet.key, host).join(" | ")),
    ...(contrasts.size ? leadCells(host) : []),
  ]);
  return [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\n`).join("");
}

function downloadCsv() {
  const href = URL.createObjectURL(new Blob([listedAsCsv()], { type: "text/csv;charset=utf-8" }));
  html("a", { href, download: "selected-hosts.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Paper has nothing to click on.
function unfoldForPrint() {
  const closed = document.querySelectorAll("details:not([open], #names)");
  const before = drawn;
  closed.forEach((details) => (details.open = true));
  drawUpTo(Infinity);
  const foldAgain = () => {
    closed.forEach((details) => (details.open = false));
    drawUpTo(before);
    document.body.classList.remove("only-hosts");
  };
  addEventListener("afterprint", foldAgain, { once: true });
}

byId("names").addEventListener("toggle", showNames);
byId("copy").addEventListener("click", copyNames);
byId("download").addEventListener("click", downloadCsv);
byId("print").addEventListener("click", () => {
  document.body.classList.add("only-hosts");
  print();
});
addEventListener("beforeprint", unfoldForPrint);

