// Making elements. Strings always become text nodes, so that a name is never read as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const commandButton = (name) => document.querySelector(`[data-command="${name}"]`);

function html(tag, attributes, ...children) {
  return build(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

/** Replace the children. Keyboard focus passes to the new one with the same `data-key`. */
function refill(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children);
  children
    .find((child) => focused && child.dataset.key === focused)
    ?.focus({ preventScroll: true });
}

/** Where an event happened, in the units of an SVG element. */
function pointIn(element, { clientX, clientY }) {
  return new DOMPoint(clientX, clientY).matrixTransform(element.getScreenCTM().inverse());
}
