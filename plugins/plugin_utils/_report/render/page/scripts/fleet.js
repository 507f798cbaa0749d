// SPDX-License-Identifier: GPL-3.0-or-later
// The hosts and their selections, from page/index.py. A host is its place in `names`.

const { names, sets, facets: facetList } = JSON.parse(byId("host-index").textContent);
const everyHost = names.map((_, host) => host).sort((one, other) => naturally(names[one], names[other]));
const hostCalled = new Map(names.map((name, host) => [name, host]));
const facets = new Map(facetList.map((facet) => [facet.key, facet]));

for (const facet of facetList) {
  for (const selection of facet.selections) {
    Object.assign(selection, { facet, hosts: sets[selection.members], label: selection.label ?? selection.value });
  }
  // The others come with the worst or the largest first.
  if (["group", "cpu", "kernel", "microcode"].includes(facet.key)) {
    facet.selections.sort((one, other) => naturally(one.label, other.label));
  }
  facet.selections.forEach((selection, rank) => (selection.rank = rank));
  facet.byValue = new Map(facet.selections.map((selection) => [selection.value, selection]));
  facet.hasTraits = facet.selections.some((selection) => selection.isTrait && selection.hosts.length);
}

const selectionOf = (key, value) => facets.get(key)?.byValue.get(value);

// What one facet says of a host, such as its groups.
function traitsOf(key, host) {
  const facet = facets.get(key);
  if (!facet.byHost) {
    facet.byHost = names.map(() => []);
    for (const selection of facet.selections.filter((one) => one.isTrait)) {
      for (const member of selection.hosts) facet.byHost[member].push(selection);
    }
  }
  return facet.byHost[host];
}

const labelsOf = (key, host) => traitsOf(key, host).map((selection) => selection.label);

// The hosts of `order` that are in every list.
function inAll(lists, order) {
  const hits = new Uint16Array(names.length);
  lists.forEach((hosts, passed) => {
    for (const host of hosts) if (hits[host] === passed) hits[host] += 1;
  });
  return order.filter((host) => hits[host] === lists.length);
}

