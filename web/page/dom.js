// Building and updating elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`index.html has no #${id}`);
  return element;
}

/** @param {Node} node */
function identity(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/** @param {Node} shown @param {Node} wanted */
function patchNode(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (!(shown instanceof Element && wanted instanceof Element)) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  patchChildren(shown, [...wanted.childNodes]);
}

/** @param {Element} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const unclaimed = new Map();
  for (const child of parent.childNodes) {
    const alike = unclaimed.get(identity(child)) ?? [];
    alike.push(child);
    unclaimed.set(identity(child), alike);
  }
  const children = wanted.map((node) => {
    const shown = unclaimed.get(identity(node))?.shift();
    if (shown) patchNode(shown, node);
    return shown ?? node;
  });
  for (const gone of [...unclaimed.values()].flat()) gone.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * Makes the parent's content equal to `children` while keeping the nodes that it has, so that focus,
 * selection and scrolling outlive an update. Siblings are matched by tag and data-key, then in
 * order. Listeners are not carried over, so what is patched acts through links.
 * @param {Element} parent @param {(Child | Child[])[]} children
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, [...html("div", {}, ...children).childNodes]);
  // Moving an element among its siblings blurs it.
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    const heir = focused.isConnected ? focused : parent.closest("[tabindex]");
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }
}
