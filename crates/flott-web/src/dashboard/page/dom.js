/** Builds and updates elements. A string only ever becomes a text node or an attribute, never markup. */

/**
 * @typedef {Node | string | null | false} Child
 * @typedef {Record<string, string | number | boolean>} Attributes
 */

/**
 * @param {string} tag With its classes, as in `td.number`.
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function html(tag, attributes, ...children) {
  return build("http://www.w3.org/1999/xhtml", tag, attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return build("http://www.w3.org/2000/svg", tag, attributes, children);
}

/**
 * @param {string} namespace
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(namespace, tag, attributes, children) {
  const [name = "", ...classes] = tag.split(".").filter(Boolean);
  const element = document.createElementNS(namespace, name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) set(element, key, String(value));
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
function present(children) {
  return children.filter((child) => child !== null && child !== false);
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {string} value
 */
function set(element, name, value) {
  // The content security policy forbids style attributes, but not the style property.
  if (name === "style" && element instanceof HTMLElement) element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * Makes an element's children like these. What has not changed stays, and with it selection, focus and scrolling.
 * @param {Element} parent
 * @param {...Child} children
 */
export function update(parent, ...children) {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof Element && node instanceof Element) {
      old.getAttributeNames().filter((name) => !node.hasAttribute(name)).forEach((name) => old.removeAttribute(name));
      for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) set(old, name, value);
      update(old, ...node.childNodes);
    } else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return element;
}

/**
 * Lets a button be pressed, or not. One that is `disabled` would lose the focus.
 * @param {HTMLButtonElement} button
 * @param {boolean} canBePressed
 */
export function offer(button, canBePressed) {
  button.setAttribute("aria-disabled", String(!canBePressed));
}

/** @param {HTMLButtonElement} button */
export const isOffered = (button) => button.getAttribute("aria-disabled") !== "true";

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad" | ""} [tone]
 */
export function pill(text, tone = "") {
  return html(`span.pill.${tone}`, {}, text);
}

/** @param {...[kind: string, share: number]} parts */
export function meter(...parts) {
  return html("span.meter", {}, ...parts.map(([kind, share]) => html(`i.${kind}`, { style: `width: ${100 * share}%` })));
}

/**
 * @template T
 * @param {T[]} rows
 * @param {[title: string, kind: string, cell: (row: T) => Child | Child[]][]} columns
 */
export function table(rows, columns) {
  const head = html("tr", {}, ...columns.map(([title, kind]) => html(`th.${kind}`, { scope: "col" }, title)));
  const body = rows.map((row) =>
    html("tr", {}, ...columns.map(([, kind, cell]) => html(`td.${kind}`, {}, ...[cell(row)].flat()))));
  return html("div.scroll", {}, html("table", {}, html("thead", {}, head), html("tbody", {}, ...body)));
}
