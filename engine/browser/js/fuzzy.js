// Finds a control by what a person would call it.

/** @type {Record<FuzzyKind, (element: Element, role: string) => boolean>} */
const FUZZY_KINDS = {
  clickable: (element, role) => isControlRole(role) || element.localName === 'summary',
  field: (element, role) => FIELD_ROLES.has(role) || element.matches('input[type=file], [aria-haspopup=listbox]'),
  checkable: (_, role) => CHECKABLE_ROLES.has(role),
  element: (_, role) => role !== '' && !CELL_ROLES.has(role) && role !== 'row',
};

/**
 * The matches of the first stage that finds a visible one. Several are a tie, which the caller reports.
 * @param {Scope} scope @param {FuzzyKind} kind @param {string} text @returns {Element[]}
 */
function searchFuzzy(scope, kind, text) {
  const all = descendants(scope);
  const controls = all.flatMap((element) => {
    const role = roleOf(element);
    if (!FUZZY_KINDS[kind](element, role)) return [];
    const isTextField = FIELD_ROLES.has(role) && (role !== 'combobox' || element.matches('input, select'));
    const shown = isTextField
      ? element.getAttribute('placeholder')
      : isControlRole(role)
        ? getFirstText(element, role)
        : '';
    const stray = FIELD_ROLES.has(role) ? getUnattachedLabelText(element) : '';
    const names = [
      nameOf(element, role),
      ...labelTexts(element),
      stray,
      tidy(shown ?? ''),
      tidy(element.getAttribute('title') ?? ''),
    ];
    return [
      { element, role, names: names.flatMap((name) => [name, name.replace(/[\s:*]+$/, '').replace(/[‘’]/g, "'")]) },
    ];
  });
  /** @param {TextMatch['how']} how @param {string} flags */
  const named = (how, flags) => () => {
    const test = textTest({ how, value: text, flags });
    const found = controls.filter(({ names }) => names.some(test));
    // "Search" means the button rather than the field beside it.
    const pressable = found.filter(
      ({ element, role }) => kind === 'clickable' && !FIELD_ROLES.has(role) && isReachable(element),
    );
    return (pressable.length ? pressable : found).map(({ element }) => element);
  };
  /** @param {TextMatch['how']} how @param {string} flags */
  const showing = (how, flags) => () =>
    kind === 'clickable' || kind === 'element' ? all.filter(smallestWithText({ how, value: text, flags })) : [];
  const byAttribute = () =>
    controls
      .map(({ element }) => element)
      .filter((element) => element.getAttribute('name') === text || element.id === text);
  const asCss = () => (CSS.supports(`selector(${text})`) ? all.filter((element) => element.matches(text)) : []);

  /** @type {Element[]} */
  let hidden = [];
  for (const stage of [
    named('equals', ''),
    named('equals', 'i'),
    byAttribute,
    showing('equals', ''),
    named('contains', 'i'),
    showing('contains', 'i'),
    asCss,
  ]) {
    const found = stage();
    const reachable = found.filter(isReachable);
    if (reachable.length) return inFront(reachable);
    if (!hidden.length) hidden = found;
  }
  return hidden;
}

/** Visible itself or, like a styled checkbox, through its label. @param {Element} element @returns {boolean} */
function isReachable(element) {
  return (
    isVisible(element) ||
    (element.matches('[type=checkbox], [type=radio], [type=file]') && labelsOf(element).some(isVisible))
  );
}

/** Of equal matches, those in an open modal dialog; and of nested ones, the innermost. @param {Element[]} elements @returns {Element[]} */
function inFront(elements) {
  if (elements.length > 50) return elements;
  const inModal = elements.filter((element) =>
    closestRendered(element, (each) => each.matches(':modal, [aria-modal=true]')),
  );
  const front = inModal.length ? inModal : elements;
  return front.filter((outer) => !front.some((inner) => inner !== outer && encloses(outer, inner)));
}

/** A custom combobox shows its label before its options. @param {Element} control @param {string} role @returns {string | null} */
function getFirstText(control, role) {
  return role === 'combobox' ? (getTextPieces(control)[0]?.text ?? null) : control.textContent;
}

/**
 * Returns the text of a `<label>` that stands before `field`, or before the widget around it, but labels no visible control.
 * @param {Element} field @returns {string}
 */
function getUnattachedLabelText(field) {
  let widget = /** @type {Element | null} */ (field);
  for (let depth = 0; widget && depth < 7; depth++) {
    const before = widget.previousElementSibling;
    if (before instanceof HTMLLabelElement)
      return before.control && isVisible(before.control) ? '' : visibleText(before);
    widget = roleOf(field) === 'combobox' ? widget.parentElement : null;
    if (widget && widget.querySelectorAll('[role=combobox]').length > 1) break;
  }
  return '';
}
