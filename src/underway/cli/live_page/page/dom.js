// Elements from data. Every string becomes a text node, so nothing from the cluster is ever markup.

// Control characters, and those that would turn the text around them.
const UNPRINTABLE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu;

function printable(text) {
  const code = (each) => each.charCodeAt(0).toString(16).padStart(4, "0");
  return String(text).replace(UNPRINTABLE, (each) => `\\u${code(each)}`);
}

/** `h("p.note", {title: "optional"}, ...children)`. Children may be nested lists, or absent. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (isPresent(value)) setAttribute(element, name, printable(value));
    }
  }
  element.append(...nodes(children));
  return element;
}

/** Gives `parent` these children. Only what differs changes, which keeps focus, selection and scrolling. */
export function update(parent, ...children) {
  const focused = document.activeElement;
  const section = focused.closest("section");
  reconcile(parent, nodes(children));
  // An element loses the focus when it is moved. If it has gone, the reader's place is still its section.
  const place = focused.isConnected ? focused : section;
  if (document.activeElement !== focused) place?.focus({ preventScroll: true });
}

function reconcile(parent, wanted) {
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...parent.childNodes]) if (!keys.has(keyOf(old))) old.remove();
  const named = new Map([...parent.children].filter((each) => each.id).map((each) => [each.id, each]));
  wanted.forEach((node, index) => {
    const here = parent.childNodes[index] ?? null;
    const old = here && keyOf(here) === keyOf(node) ? here : named.get(node.id);
    named.delete(node.id);
    if (old !== here) parent.insertBefore(old ?? node, here);
    if (old) adapt(old, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function adapt(old, node) {
  if (old.isEqualNode(node)) return;
  if (node instanceof Text) {
    old.data = node.data;
    return;
  }
  // Whether it is open is the reader's choice.
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  reconcile(old, [...node.childNodes]);
}

function setAttribute(element, name, value) {
  // The content security policy allows the property, and not the attribute.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

function nodes(children) {
  const present = children.flat(Infinity).filter(isPresent);
  return present.map((each) => (each instanceof Node ? each : new Text(printable(each))));
}

function keyOf(node) {
  return node.id || node.nodeName;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false && value !== "";
}
