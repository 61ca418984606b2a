// Selects an option of an ARIA combobox or listbox. Each call returns the next input for the driver to send.

/** How long a popup gets to open, or to load its options, before the option's text is typed to search for it. */
const POPUP_DELAY_MS = 300;
const OPTION_ROLES = words('option menuitem menuitemradio menuitemcheckbox treeitem');
const POPUP = '[role=listbox], [role=menu], [role=tree]';

/**
 * @typedef {object} SelectionState
 * @property {Element} control
 * @property {Element[]} earlierPopups The popups that were visible before the control was clicked.
 * @property {number | null} clickTime When the control was clicked, or null if it has not been.
 * @property {boolean} hasTyped
 * @property {boolean} hasScrolled
 */

/** @type {SelectionState | null} */
let currentSelection = null;

/** Returns the combobox or listbox that `element` is, contains or stands for. @param {Element} element @returns {Element | null} */
function findSelectControl(element) {
  /** @param {Element} each */
  const isControl = (each) => ['combobox', 'listbox'].includes(roleOf(each)) && !(each instanceof HTMLSelectElement);
  if (isControl(element) || roleOf(element) === 'button' || element.hasAttribute('aria-haspopup')) return element;
  // A library hides the native field, or shows the value in a sibling of the combobox.
  let container = /** @type {Element | null} */ (element);
  for (let depth = 0; container && container !== document.body && depth < 3; depth++) {
    if (isControl(container)) return container;
    const comboboxes = descendants(container).filter((each) => isControl(each) && roleOf(each) === 'combobox');
    if (comboboxes.length) return comboboxes.length === 1 ? comboboxes[0] : null;
    container = parentOf(container);
  }
  return null;
}

/** @returns {Element[]} */
function findVisiblePopups() {
  return descendants(document).filter((element) => element.matches(POPUP) && isVisible(element));
}

/** Returns the open popup that belongs to the control, or null. @param {SelectionState} selection @returns {Element | null} */
function findPopup({ control, earlierPopups, clickTime }) {
  if (roleOf(control) === 'listbox') return control;
  if (clickTime === null && control.getAttribute('aria-expanded') === 'false') return null;
  const root = /** @type {Document | ShadowRoot} */ (control.getRootNode());
  const ids = [control, fieldOf(control)].flatMap((each) =>
    ['aria-controls', 'aria-owns'].flatMap((name) => each.getAttribute(name)?.split(/\s+/) ?? []),
  );
  const owned = ids.flatMap((id) => root.getElementById?.(id) ?? []);
  if (!owned.length) {
    const isOpen = clickTime !== null || control.getAttribute('aria-expanded') === 'true';
    const isOwn = (/** @type {Element} */ popup) =>
      !earlierPopups.includes(popup) || encloses(parentOf(control) ?? control, popup);
    return isOpen ? (findVisiblePopups().findLast(isOwn) ?? null) : null;
  }
  // A virtual list owns an empty listbox for screen readers, and renders its options beside that.
  const popup = closestRendered(owned.find(isRendered) ?? null, isVisible);
  return popup === document.body || popup === document.documentElement ? null : popup;
}

/** @param {Element} popup @returns {Element[]} */
function findOptions(popup) {
  return descendants(popup).filter((element) => OPTION_ROLES.has(roleOf(element)) && isVisible(element));
}

/** @param {Element} popup @param {Choice} choice @returns {Element | undefined} */
function findOption(popup, { by, text }) {
  const options = findOptions(popup);
  const label = tidy(text);
  const byValue = () =>
    options.find((option) => [option.getAttribute('data-value'), option.getAttribute('value')].includes(text));
  const byName = () => options.find((option) => nameOf(option) === label);
  // An option may have a description beside its label, or no role at all.
  const byText = () =>
    descendants(popup)
      .filter(smallestWithText(exactly(label)))
      .find(isVisible);
  const searches = { value: [byValue, byName], label: [byName, byText], option: [byName, byValue, byText] }[by];
  return searches
    .values()
    .map((search) => search())
    .find(Boolean);
}

/** Scrolls a list that renders only some of its options by one page. @param {Element} popup @param {SelectionState} selection */
function scrollOptions(popup, selection) {
  const scroller = [popup, ...descendants(popup), parentOf(popup) ?? popup].find(
    (each) =>
      each.scrollHeight > each.clientHeight + 1 &&
      each.clientHeight > 0 &&
      getComputedStyle(each).overflowY !== 'visible',
  );
  if (!scroller) return;
  scroller.scrollTop = selection.hasScrolled ? scroller.scrollTop + scroller.clientHeight : 0;
  selection.hasScrolled = true;
}

/** Aims at the control or, where its input is tiny or covered by its value, at the box around it. @param {Element} control @returns {Promise<Verdict>} */
async function aimAtControl(control) {
  const pointerOptions = { offset: null, scroll: true, press: true };
  const direct = await pointerTarget(control, pointerOptions);
  if (
    typeof direct === 'string' ||
    ('ok' in direct && control.getBoundingClientRect().width > 10) ||
    isDisabled(control)
  )
    return direct;
  let box = parentOf(control);
  for (let depth = 0; box && box !== document.body && depth < 3; depth++) {
    const verdict = box.getBoundingClientRect().width > 10 ? await pointerTarget(box, pointerOptions) : 'stale';
    if (typeof verdict !== 'string' && 'ok' in verdict) return verdict;
    box = parentOf(box);
  }
  return pointerTarget(control, pointerOptions);
}

/**
 * Returns the next input that selecting `choice` needs.
 * @param {{ handle: number, choice: Choice, restart: boolean }} args `restart` is true for the first call for a choice,
 *   and after a click that did not arrive.
 * @returns {Promise<object | string>}
 */
async function getNextSelectionInput({ handle, choice, restart }) {
  labelIndex.clear();
  const control = handles.get(handle);
  if (!control) return { wait: { why: 'the combobox was removed' } };
  if (restart || !currentSelection) {
    currentSelection = {
      control,
      earlierPopups: findVisiblePopups(),
      clickTime: null,
      hasTyped: false,
      hasScrolled: false,
    };
  }
  const selection = currentSelection;
  const popup = findPopup(selection);
  if (!popup && selection.clickTime === null) {
    const verdict = await aimAtControl(control);
    if (typeof verdict === 'string' || !('ok' in verdict)) return verdict;
    selection.clickTime = performance.now();
    return { click_control: verdict.ok };
  }

  const option = popup && findOption(popup, choice);
  if (popup && option) {
    const isMultiple =
      popup.matches('[aria-multiselectable=true], :has([aria-multiselectable=true])') ||
      control.closest('[class*=multiple]');
    // A click on a selected option of a multiple select would deselect it.
    if (isMultiple && option.closest('[aria-selected=true], [class*=option-selected]')) return 'selected';
    const verdict = await pointerTarget(option, { offset: null, scroll: true, press: true });
    return typeof verdict !== 'string' && 'ok' in verdict ? { click_option: verdict.ok } : verdict;
  }

  const field = fieldOf(control);
  const isSearchable = field instanceof HTMLInputElement && !isReadOnly(field) && field.inputMode !== 'none';
  const hasWaited = performance.now() - (selection.clickTime ?? 0) > POPUP_DELAY_MS;
  if (isSearchable && hasWaited && !selection.hasTyped) {
    selection.hasTyped = true;
    field.focus();
    field.select();
    return 'type_text';
  }
  if (!popup) return { wait: { why: `${preview(control)} did not open a list of options` } };
  const seen = findOptions(popup)
    .slice(0, 30)
    .map((each) => quote(nameOf(each)))
    .join(', ');
  if (!isSearchable) scrollOptions(popup, selection);
  await nextFrame();
  return { wait: { why: `${preview(control)} has no option ${quote(choice.text)}`, seen: seen || visibleText(popup) } };
}

/** Whether the popup stays open after a selection, as that of a multiple select does. @param {{ handle: number }} args @returns {Promise<boolean>} */
async function isPopupLeftOpen({ handle }) {
  const isExpanded = () => handles.get(handle)?.getAttribute('aria-expanded') === 'true';
  if (isExpanded()) await pause(POPUP_DELAY_MS / 2);
  return isExpanded() && !!currentSelection && findPopup(currentSelection) !== null;
}
