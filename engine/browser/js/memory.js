// What a passing step remembers of the page and of its element. It runs on every step, so it avoids computed styles.

const GLANCE = { elements: 6000, lines: 1500, chars: 200 };
const MAYBE_CONTROL = 'a, button, input, select, textarea, summary, [role], [contenteditable]';
const ROW = 'tr, li, article, [role=row], [role=listitem]';

/** Text that is short enough to keep whole. Half a secret could not be masked. @param {string | null | undefined} text @returns {string} */
function brief(text) {
  const whole = text && text.length < GLANCE.chars * 10 ? tidy(text) : '';
  return whole.length <= GLANCE.chars ? whole : '';
}

/** The element's role if it is a control, and otherwise ''. @param {Element} element @returns {string} */
function controlRole(element) {
  if (!element.matches(MAYBE_CONTROL)) return '';
  const role = element.localName === 'summary' ? 'button' : roleOf(element);
  return isControlRole(role) ? role : '';
}

/** @param {Element} element @returns {string} */
function ownText(element) {
  let text = '';
  for (let child = element.firstChild; child; child = child.nextSibling) if (child instanceof Text) text += child.data;
  return text;
}

/** Nearly the accessible name, at a fraction of its cost. @param {Element} element @param {string} role @returns {string} */
function quickName(element, role) {
  const labels = [...labelledBy(element), ...labelsOf(element)].map(
    (label) => (label.contains(element) && tidy(ownText(label))) || label.textContent,
  );
  const inner = () => element.querySelector('[alt], [aria-label]');
  return (
    brief(element.getAttribute('aria-label')) ||
    brief(labels.join(' ')) ||
    (FIELD_ROLES.has(role) ? '' : brief(isInputButton(element) ? element.value : element.textContent)) ||
    brief(element.getAttribute('placeholder') ?? element.getAttribute('title') ?? element.getAttribute('alt')) ||
    brief(inner()?.getAttribute('alt') ?? inner()?.getAttribute('aria-label'))
  );
}

/** A line for each visible control and piece of text, and the element of each. @returns {{ glance: Glance, owners: Element[] }} */
function glance() {
  const all = descendants(document);
  /** @type {string[]} */
  const lines = [];
  /** @type {Element[]} */
  const owners = [];
  /** The control or label whose text is already in a name. @type {Element | null} */
  let named = null;
  let visited = 0;
  for (; visited < Math.min(all.length, GLANCE.elements) && lines.length < GLANCE.lines; visited++) {
    const element = all[visited];
    const role = controlRole(element);
    // Reading it makes it a known secret, in case the page repeats it.
    if (role && isPassword(element)) fieldValue(element);
    if (!role && named?.contains(element)) continue;
    const isLabel = element instanceof HTMLLabelElement && element.control !== null;
    if ((role || isLabel) && !named?.contains(element)) named = element;
    const line = role ? `${role} ${quote(quickName(element, role))}` : !isLabel && brief(ownText(element));
    if (
      !line ||
      !(element.checkVisibility({ visibilityProperty: true }) || (role && labelsOf(element).some(isVisible)))
    )
      continue;
    lines.push(line);
    owners.push(element);
  }
  return { glance: { url: location.origin + location.pathname, lines, is_cut: visited < all.length }, owners };
}

/** The first texts of the row around the element, or else of the nearest ancestor that says anything more. @param {Element} element @returns {{ around: string[], in_row: boolean }} */
function surroundings(element) {
  /** @param {Element} container */
  const textsOf = (container) => {
    /** @type {string[]} */
    const texts = [];
    const walker = document.createTreeWalker(container, NodeFilter.SHOW_TEXT);
    for (let seen = 0; seen < 200 && texts.length < 10 && walker.nextNode(); seen++) {
      const { nodeValue, parentElement } = walker.currentNode;
      const text = brief(nodeValue);
      if (text && !element.contains(parentElement) && !parentElement?.closest('button, option, script, style'))
        texts.push(text);
    }
    return texts;
  };
  const row = parentOf(element)?.closest(ROW);
  const inRow = row ? textsOf(row) : [];
  if (inRow.length) return { around: inRow, in_row: true };
  for (let container = parentOf(element), hops = 0; container && hops < 6; container = parentOf(container), hops++) {
    const around = textsOf(container);
    if (around.length) return { around, in_row: false };
  }
  return { around: [], in_row: false };
}

/** @param {Element} element @param {number} line Its place in the glance, or -1. @returns {Fingerprint} */
function fingerprint(element, line) {
  const role = controlRole(element);
  const isChoice = CHECKABLE_ROLES.has(role) || element.localName === 'button';
  const telling = element
    .getAttributeNames()
    .filter(
      (name) =>
        /^(name|href|src|title|placeholder|autocomplete|onclick|formaction|aria-controls|data-(?!v-).*)$/.test(name) ||
        (name === 'id' && isStableIdentifier(element.getAttribute('id') ?? '')) ||
        (name === 'value' && isChoice),
    );
  const icon = element.querySelector(':is(svg, i)[data-testid], [data-icon], use, img');
  const attributes = [
    ...telling.slice(0, 12).map((name) => [name, element.getAttribute(name)]),
    ['icon', ['data-testid', 'data-icon', 'href', 'src'].map((name) => icon?.getAttribute(name)).find(Boolean)],
  ];
  const path = [];
  for (
    let each = /** @type {Element | null} */ (element);
    each && each !== document.body && path.length < 6;
    each = parentOf(each)
  ) {
    let position = 1;
    for (let before = each.previousElementSibling; before; before = before.previousElementSibling)
      if (before.localName === each.localName) position++;
    path.unshift(`${each.localName}[${position}]`);
  }
  return {
    role,
    tag: element instanceof HTMLInputElement ? `input ${element.type}` : element.localName,
    name: quickName(element, role),
    attributes: Object.fromEntries(
      attributes.map(([name, value]) => [name, brief(value)]).filter(([, value]) => value && value !== '#'),
    ),
    classes: [element, element.firstElementChild].flatMap((each) => [...(each?.classList ?? [])]).slice(0, 12),
    path: path.join('/'),
    line: line < 0 ? null : line,
    disabled: element.matches(':disabled, [aria-disabled=true]'),
    ...surroundings(element),
  };
}

/** @param {Element | undefined} element @returns {{ glance: Glance, element?: Fingerprint }} */
function sighting(element) {
  const seen = glance();
  return {
    glance: seen.glance,
    element:
      element &&
      fingerprint(
        element,
        seen.owners.findIndex((owner) => element.contains(owner)),
      ),
  };
}

/** The page now, with every element that might have taken the place of one with this tag and name. @param {{ tag?: string, name?: string }} was @returns {object} */
function survey({ tag, name }) {
  const seen = glance();
  /** @type {Map<Element, number>} */
  const lineOf = new Map();
  seen.owners.forEach((owner, line) => {
    for (let each = /** @type {Element | null} */ (owner); each && !lineOf.has(each); each = each.parentElement)
      lineOf.set(each, line);
  });
  /** @param {Element} element */
  const mayBeIt = (element) =>
    (controlRole(element) || element.localName === tag || (name && brief(ownText(element)) === name)) &&
    isReachable(element);
  const candidates = tag ? descendants(document).filter(mayBeIt).slice(0, GLANCE.lines) : [];
  return {
    glance: seen.glance,
    candidates: candidates.map((element) => [handles.idOf(element), fingerprint(element, lineOf.get(element) ?? -1)]),
  };
}
