// The document as it is rendered: shadow roots and slots included, hidden things left out.

const NEVER_RENDERED = new Set(['head', 'script', 'style', 'template', 'noscript', 'title', 'datalist']);

/** Numbers for elements. A number never passes to another element, and holds none alive. */
class Registry {
  /** @type {WeakMap<Element, number>} */ ids = new WeakMap();
  /** @type {Map<number, WeakRef<Element>>} */ elements = new Map();

  /** @param {number} next */
  constructor(next) {
    this.next = next;
  }

  /** @param {Element} element @returns {number} */
  idOf(element) {
    let id = this.ids.get(element);
    if (id === undefined) {
      this.ids.set(element, (id = this.next++));
      this.elements.set(id, new WeakRef(element));
    }
    return id;
  }

  /** @param {number} id @returns {Element | undefined} */
  get(id) {
    return this.elements.get(id)?.deref();
  }
}

/** What snapshots show as `e12`. The session says where this document's numbers start. */
const refs = new Registry(1);
/** Private names for elements between calls. The random start keeps one from meaning something in the next document. */
const handles = new Registry(Math.floor(Math.random() * 2 ** 48));

/** @param {string} text @returns {string} */
function tidy(text) {
  return text
    .replace(/[\u200b\u00ad]/g, '')
    .replace(/\s+/g, ' ')
    .trim()
    .normalize();
}

/** @param {TextMatch} match @returns {(text: string) => boolean} */
function textTest({ how, value, flags }) {
  if (how === 'matches') {
    const pattern = new RegExp(value, flags);
    return (text) => pattern.test(text);
  }
  const fold = flags.includes('i') ? (/** @type {string} */ text) => text.toLowerCase() : String;
  const wanted = fold(tidy(value));
  if (how === 'equals') return (text) => fold(text) === wanted;
  const method = /** @type {const} */ ({ contains: 'includes', starts: 'startsWith', ends: 'endsWith' })[how];
  return (text) => fold(text)[method](wanted);
}

/** The parent, or the host of a shadow root. @param {Node} node @returns {Element | null} */
function parentOf(node) {
  const parent = node.parentNode;
  return parent instanceof ShadowRoot ? parent.host : node.parentElement;
}

/** The parent in the rendered tree. @param {Element} element @returns {Element | null} */
function renderedParent(element) {
  return element.assignedSlot ?? parentOf(element);
}

/** @param {Element} element @returns {Iterable<Node>} */
function renderedChildren(element) {
  if (element.shadowRoot) return element.shadowRoot.childNodes;
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  if (assigned.length) return assigned;
  if (element instanceof HTMLDetailsElement && !element.open) return element.querySelectorAll(':scope > summary');
  return element.childNodes;
}

/** @param {Element | null} element @param {(element: Element) => unknown} test @returns {Element | null} */
function closestRendered(element, test) {
  while (element && !test(element)) element = renderedParent(element);
  return element;
}

/** @param {Element} outer @param {Element | null} inner @returns {boolean} */
function encloses(outer, inner) {
  return closestRendered(inner, (element) => element === outer) !== null;
}

/** Every element below `scope`, through open shadow roots. @param {Scope} scope @returns {Element[]} */
function descendants(scope) {
  /** @type {Element[]} */
  const found = [];
  /** @param {Scope | ShadowRoot} root */
  const visit = (root) => {
    if (root instanceof Element && root.shadowRoot) visit(root.shadowRoot);
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
    while (walker.nextNode()) {
      const element = /** @type {Element} */ (walker.currentNode);
      found.push(element);
      if (element.shadowRoot) visit(element.shadowRoot);
    }
  };
  visit(scope);
  return found;
}

/** @param {Element} element @returns {boolean} */
function isFrame(element) {
  return element.localName === 'iframe' || element.localName === 'frame';
}

/** Whether the element is drawn, even if it has no area. @param {Element} element @returns {boolean} */
function isRendered(element) {
  if (element.checkVisibility({ visibilityProperty: true })) return true;
  const parent = renderedParent(element);
  const boxless =
    element.localName === 'option' ||
    element.localName === 'optgroup' ||
    getComputedStyle(element).display === 'contents';
  return boxless && parent !== null && isRendered(parent);
}

/** Drawn with some area. As in Playwright, a transparent element counts. @param {Element} element @returns {boolean} */
function isVisible(element) {
  if (!isRendered(element)) return false;
  const { width, height } = element.getBoundingClientRect();
  if (width > 0 && height > 0) return true;
  return getComputedStyle(element).display === 'contents' && visibleText(element) !== '';
}

/** @param {CSSStyleDeclaration} style @returns {boolean} */
function isInline({ display }) {
  return display === 'inline' || display === 'contents' || display === 'ruby';
}

/** @param {Element} element @returns {element is HTMLInputElement} */
function isInputButton(element) {
  return element instanceof HTMLInputElement && ['button', 'submit', 'reset'].includes(element.type);
}

/** Whether none of the element's content is drawn. @param {Element} element @param {CSSStyleDeclaration} style @returns {boolean} */
function hidesContent(element, style) {
  return style.display === 'none' || NEVER_RENDERED.has(element.localName) || style.contentVisibility === 'hidden';
}

/** The text that a person can read in the element. @param {Element} root @returns {string} */
function visibleText(root) {
  /** @param {Element} element @returns {string} */
  const read = (element) => {
    const style = getComputedStyle(element);
    if (hidesContent(element, style)) return '';
    const shown = style.visibility === 'visible';
    let text = '';
    if (isInputButton(element)) {
      text = shown ? element.value : '';
    } else if (element instanceof HTMLSelectElement && !element.multiple && element.size < 2) {
      text = shown ? (element.selectedOptions[0]?.label ?? '') : '';
    } else if (!isFrame(element) && element.localName !== 'textarea') {
      for (const child of renderedChildren(element)) {
        if (child instanceof Element) text += read(child);
        else if (shown && child instanceof Text) text += child.data;
      }
    }
    return isInline(style) && element.localName !== 'br' ? text : ` ${text} `;
  };
  const boxed = closestRendered(
    root,
    (element) => element.localName !== 'option' && getComputedStyle(element).display !== 'contents',
  );
  return boxed?.checkVisibility() ? tidy(read(root)) : '';
}

/** All text in the element, hidden or not, which is what text selectors match. @param {Element} element @param {Map<Element, string>} cache @returns {string} */
function sourceText(element, cache) {
  let text = cache.get(element);
  if (text !== undefined) return text;
  text = isInputButton(element) ? element.value : '';
  if (!NEVER_RENDERED.has(element.localName)) {
    for (const parent of element.shadowRoot ? [element, element.shadowRoot] : [element]) {
      for (let child = parent.firstChild; child; child = child.nextSibling) {
        if (child instanceof Text) text += child.data;
        else if (child instanceof Element) text += sourceText(child, cache);
      }
    }
  }
  cache.set(element, text);
  return text;
}

/** @returns {Element | null} */
function focusedElement() {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element;
}

/** "Show password" turns the field into a plain one. @type {WeakSet<Node>} */
const passwordFields = new WeakSet();

/** @param {Element} element @returns {boolean} */
function isPassword(element) {
  if (element instanceof HTMLInputElement && (element.type === 'password' || /-password$/.test(element.autocomplete)))
    passwordFields.add(element);
  return passwordFields.has(element);
}

/** Whether a key or token is being typed into `field`, which need not be a password field. @param {Element} field @returns {boolean} */
function hasTypedCredential(field) {
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return false;
  if (field.readOnly || field !== focusedElement() || !/^\S{12,}$/.test(field.value)) return false;
  const labels = [...(field.labels ?? [])].map((label) => label.textContent);
  const hints = [field.name, field.id, field.ariaLabel, ...labels].join(' ');
  const isAboutCredential = /name|title|label|description|search|filter|scope|expir|url/i.test(hints);
  return /(api|access|private)[ _-]?key|secret|token/i.test(hints) && !isAboutCredential;
}

/** The values of password fields met during the current call, which the session then masks everywhere. @type {Set<string>} */
const passwordsSeen = new Set();

/** What a field holds, or undefined if the element is no field. @param {Element} element @returns {string | undefined} */
function fieldValue(element) {
  if (
    element instanceof HTMLInputElement ||
    element instanceof HTMLTextAreaElement ||
    element instanceof HTMLSelectElement
  ) {
    if (isPassword(element) || hasTypedCredential(element)) passwordsSeen.add(element.value);
    return element.value;
  }
  if (element instanceof HTMLElement && element.isContentEditable) return element.innerText.replace(/\n$/, '');
  return element.getAttribute('aria-valuenow') ?? undefined;
}
