// SPDX-License-Identifier: GPL-3.0-or-later
// Making elements. Data only ever becomes text nodes and attributes, never markup.

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("drawing").namespaceURI, tag), attributes, children);
const small = (text) => text && html("small", {}, text);

function button(attributes, label, action) {
  const made = html("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", action);
  return made;
}

// Spreading a fleet's worth of arguments can overflow the stack.
function fragment(nodes) {
  const made = document.createDocumentFragment();
  for (const node of nodes) made.append(node);
  return made;
}

const numbers = new Intl.NumberFormat("en");
const counted = (number) => `${numbers.format(number)} host${number === 1 ? "" : "s"}`;
const naturally = new Intl.Collator("en", { numeric: true }).compare;

function addTo(lists, key, item) {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key).push(item);
}

