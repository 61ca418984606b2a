// Roles, accessible names and states, after WAI-ARIA, HTML-AAM and the accessible name computation.

/** @param {string} list @returns {Set<string>} */
const words = (list) => new Set(list.split(' '));

/** @type {Map<string, string>} */
const TAG_ROLES = new Map(
  Object.entries({
    article: 'article',
    aside: 'complementary',
    blockquote: 'blockquote',
    button: 'button',
    caption: 'caption',
    code: 'code',
    datalist: 'listbox',
    dd: 'definition',
    del: 'deletion',
    details: 'group',
    dfn: 'term',
    dialog: 'dialog',
    dt: 'term',
    em: 'emphasis',
    fieldset: 'group',
    figure: 'figure',
    h1: 'heading',
    h2: 'heading',
    h3: 'heading',
    h4: 'heading',
    h5: 'heading',
    h6: 'heading',
    hr: 'separator',
    ins: 'insertion',
    li: 'listitem',
    main: 'main',
    mark: 'mark',
    math: 'math',
    menu: 'list',
    meter: 'meter',
    nav: 'navigation',
    ol: 'list',
    optgroup: 'group',
    option: 'option',
    output: 'status',
    p: 'paragraph',
    progress: 'progressbar',
    search: 'search',
    strong: 'strong',
    sub: 'subscript',
    sup: 'superscript',
    svg: 'img',
    table: 'table',
    tbody: 'rowgroup',
    textarea: 'textbox',
    tfoot: 'rowgroup',
    thead: 'rowgroup',
    time: 'time',
    tr: 'row',
    ul: 'list',
  }),
);

/** @type {Record<string, string>} */
const INPUT_ROLES = {
  button: 'button',
  checkbox: 'checkbox',
  file: 'button',
  hidden: '',
  image: 'button',
  number: 'spinbutton',
  radio: 'radio',
  range: 'slider',
  reset: 'button',
  search: 'searchbox',
  submit: 'button',
};

const NAMED_BY_CONTENT = words(
  'button cell checkbox columnheader gridcell heading link menuitem menuitemcheckbox menuitemradio option radio row rowheader switch tab tooltip treeitem',
);
const CHECKABLE_ROLES = words('checkbox radio switch menuitemcheckbox menuitemradio');
const FIELD_ROLES = words('textbox searchbox combobox listbox spinbutton slider radiogroup');
const CLICKABLE_ROLES = words('button link tab menuitem option treeitem');

/** @param {string} role @returns {boolean} */
function isControlRole(role) {
  return CLICKABLE_ROLES.has(role) || FIELD_ROLES.has(role) || CHECKABLE_ROLES.has(role);
}

/** @param {Element} element @returns {string} The role, or '' for none. */
function roleOf(element) {
  const explicit = element.getAttribute('role')?.trim().split(/\s+/)[0].toLowerCase();
  if (!explicit) return implicitRole(element);
  if (explicit !== 'none' && explicit !== 'presentation') return explicit === 'image' ? 'img' : explicit;
  return element instanceof HTMLElement && element.tabIndex >= 0 ? implicitRole(element) : '';
}

/** @param {Element} element @returns {string} */
function implicitRole(element) {
  if (element instanceof HTMLInputElement) {
    const role = INPUT_ROLES[element.type] ?? 'textbox';
    return element.list && (role === 'textbox' || role === 'searchbox') ? 'combobox' : role;
  }
  if (element instanceof HTMLSelectElement) return element.multiple || element.size > 1 ? 'listbox' : 'combobox';
  const isLabelled = () => element.matches('[aria-label], [aria-labelledby]');
  const isTopLevel = () => !element.parentElement?.closest('article, aside, main, nav, section');
  switch (element.localName) {
    case 'a':
    case 'area':
      return element.hasAttribute('href') ? 'link' : '';
    case 'img':
      return element.getAttribute('alt') === '' && !isLabelled() ? '' : 'img';
    case 'header':
      return isTopLevel() ? 'banner' : '';
    case 'footer':
      return isTopLevel() ? 'contentinfo' : '';
    case 'form':
      return isLabelled() ? 'form' : '';
    case 'section':
      return isLabelled() ? 'region' : '';
    case 'td':
      return element.closest('table')?.matches('[role=grid], [role=treegrid]') ? 'gridcell' : 'cell';
    case 'th': {
      const scope = element.getAttribute('scope');
      return scope === 'row' || (scope !== 'col' && element.parentElement?.querySelector(':scope > td'))
        ? 'rowheader'
        : 'columnheader';
    }
    default:
      return TAG_ROLES.get(element.localName) ?? (isEditorRoot(element) ? 'textbox' : '');
  }
}

/** @param {Element} element @returns {boolean} */
function isEditorRoot(element) {
  return element.hasAttribute('contenteditable') && element instanceof HTMLElement && element.isContentEditable;
}

/** Whether assistive technology is told of the element. @param {Element} element @returns {boolean} */
function isExposed(element) {
  return isRendered(element) && !closestRendered(element, (each) => each.getAttribute('aria-hidden') === 'true');
}

/** @param {Element} element @returns {Element[]} */
function labelledBy(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const ids = element.getAttribute('aria-labelledby')?.split(/\s+/) ?? [];
  return ids.flatMap((id) => root.getElementById?.(id) ?? []);
}

/** Each root's labels by control, for the current look at the page. @type {Map<Node, Map<Element, Element[]>>} */
const labelIndex = new Map();

/** The element's `<label>`s. Its own `labels` property would search the whole document for every control. @param {Element} element @returns {Element[]} */
function labelsOf(element) {
  if (!('labels' in element)) return [];
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  let index = labelIndex.get(root);
  if (!index) {
    labelIndex.set(root, (index = new Map()));
    for (const label of root.querySelectorAll('label')) {
      if (label.control) index.set(label.control, [...(index.get(label.control) ?? []), label]);
    }
  }
  return index.get(element) ?? [];
}

/** @param {Element} element @param {string} [role] @returns {string} */
function nameOf(element, role = roleOf(element)) {
  const visited = new Set([element]);
  const referenced = labelledBy(element).map((label) =>
    label === element ? ownName(element, true, visited) : textAlternative(label, visited, !isRendered(label)),
  );
  return (
    tidy(referenced.join(' ')) ||
    tidy(ownName(element, NAMED_BY_CONTENT.has(role) || element.localName === 'summary', visited))
  );
}

/** The texts that label a field. @param {Element} element @returns {string[]} */
function labelTexts(element) {
  const labels = [...labelledBy(element), ...labelsOf(element)].map((label) =>
    textAlternative(label, new Set([element]), !isRendered(label)),
  );
  return [...labels, element.getAttribute('aria-label') ?? ''].map(tidy).filter(Boolean);
}

/** @param {Element} element @param {boolean} fromContent @param {Set<Element>} visited @param {boolean} [evenHidden] @returns {string} */
function ownName(element, fromContent, visited, evenHidden = false) {
  /** @param {string} name */
  const attribute = (name) => element.getAttribute(name)?.trim() ?? '';
  /** @param {Iterable<Element>} sources */
  const from = (sources) =>
    [...sources]
      .map((source) => textAlternative(source, visited, !isRendered(source)))
      .join(' ')
      .trim();
  const caption = { fieldset: 'legend', figure: 'figcaption', table: 'caption' }[element.localName];
  return (
    attribute('aria-label') ||
    from(labelsOf(element)) ||
    (isInputButton(element) && (element.value || { submit: 'Submit', reset: 'Reset' }[element.type])) ||
    (caption && from(element.querySelectorAll(`:scope > ${caption}`))) ||
    (element.localName === 'svg' && element.querySelector(':scope > title')?.textContent) ||
    attribute('alt') ||
    (fromContent && contentText(element, visited, evenHidden).replace(/^\s+$/, '')) ||
    attribute('title') ||
    attribute('placeholder') ||
    attribute('aria-placeholder')
  );
}

/** What `element` adds to the name of something else. @param {Element} element @param {Set<Element>} visited @param {boolean} evenHidden @returns {string} */
function textAlternative(element, visited, evenHidden) {
  if (visited.has(element) || NEVER_RENDERED.has(element.localName)) return '';
  visited.add(element);
  if (!evenHidden && (element.getAttribute('aria-hidden') === 'true' || !isRendered(element))) return '';
  if (element instanceof HTMLSelectElement) return element.selectedOptions[0]?.label ?? '';
  if ('value' in element && FIELD_ROLES.has(roleOf(element)))
    return isPassword(element) ? '' : (fieldValue(element) ?? '');
  return ownName(element, true, visited, evenHidden) || (element.textContent ? ' ' : '');
}

/** @param {Element} element @param {Set<Element>} visited @param {boolean} evenHidden @returns {string} */
function contentText(element, visited, evenHidden) {
  let text = generatedText(element, '::before');
  for (const child of renderedChildren(element)) {
    if (child instanceof Text) text += child.data;
    if (!(child instanceof Element)) continue;
    const part = textAlternative(child, visited, evenHidden);
    text += child.localName === 'br' || (part && !isInline(getComputedStyle(child))) ? ` ${part} ` : part;
  }
  return text + generatedText(element, '::after');
}

/** Visible text from CSS `content`, without the private characters of icon fonts. @param {Element} element @param {string} pseudo @returns {string} */
function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  const text = /"((?:[^"\\]|\\.)*)"$/.exec(style.content)?.[1] ?? '';
  if (!text || style.display === 'none' || style.visibility !== 'visible') return '';
  return text
    .replace(/\\[0-9a-f]{1,6} ?/g, ' ')
    .replace(/\\(.)/g, '$1')
    .replace(/\p{Co}/gu, '');
}

/** @param {Element} element @returns {boolean} */
function isDisabled(element) {
  return (
    closestRendered(
      element,
      (each) =>
        each.getAttribute('aria-disabled') === 'true' || (each.matches(':disabled') && each.localName !== 'fieldset'),
    ) !== null
  );
}

/** An ARIA state as text, or null where it does not apply. @param {Element} element @param {string} state @returns {string | null} */
function stateOf(element, state) {
  const declared = element.getAttribute(`aria-${state}`);
  switch (state) {
    case 'disabled':
      return String(isDisabled(element));
    case 'level':
      return declared ?? /^h([1-6])$/.exec(element.localName)?.[1] ?? null;
    case 'selected':
      return element instanceof HTMLOptionElement ? String(element.selected) : (declared ?? 'false');
    case 'pressed':
      return declared ?? 'false';
    case 'expanded':
      return element.localName === 'summary' ? String(element.parentElement?.hasAttribute('open')) : declared;
    case 'checked':
      if (element instanceof HTMLInputElement && (element.type === 'checkbox' || element.type === 'radio')) {
        return element.indeterminate ? 'mixed' : String(element.checked);
      }
      return declared ?? (CHECKABLE_ROLES.has(roleOf(element)) ? 'false' : null);
    default:
      return declared;
  }
}
