// SPDX-License-Identifier: GPL-3.0-or-later
// All that the report says of one host. Each fact leads to the other hosts that share it.

const SENTENCES = ["finding", "rule", "todo", "remedy", "note"];

function hostDetails(host) {
  const facts = facetList.flatMap(({ key, title }) => {
    const items = traitsOf(key, host).map((one) => html("li", {}, linkTo([filterFor(one)], one.label)));
    const list = html("ul", { class: SENTENCES.includes(key) ? "sentences" : "words" }, ...items);
    return items.length ? [html("dt", {}, title), html("dd", {}, list)] : [];
  });
  const ownLink = linkTo([["host", names[host]]], "Link to this host");
  return [...hostCharts(host), html("dl", {}, ...facts), html("p", { class: "own-link" }, ownLink)];
}

