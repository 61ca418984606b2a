// Prepares fields for typing, and does what trusted input cannot.

/** Inputs that have a picker instead of a caret. */
const PICKED_TYPES = words('color date datetime-local month range time week');
/** Keys that only prepare for the text that follows them. */
const LEADING_KEYS = words('Unidentified ArrowRight Shift');
const NOT_TYPED = words('button checkbox file hidden image radio reset submit');

/** The field that typing is on its way to, until the first of it has arrived. @type {{ field: Element, isStolen: boolean } | null} */
let expectedTyping = null;

/** @param {Element} element @returns {boolean} */
function hasFocus(element) {
  const focused = focusedElement();
  return focused !== null && (encloses(element, focused) || (encloses(focused, element) && isEditorRoot(focused)));
}

/** Swallows typing for a field that has lost the focus since it was prepared. @param {Event} event */
function guardTyping(event) {
  if (!expectedTyping || !event.isTrusted) return;
  expectedTyping.isStolen ||= !hasFocus(expectedTyping.field);
  if (expectedTyping.isStolen) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else if (!(event instanceof KeyboardEvent) || !(LEADING_KEYS.has(event.key) || event.ctrlKey || event.metaKey)) {
    expectedTyping = null;
  }
}

/** A field's state once the page has answered the input. Null if the field is gone. @param {{ handle: number }} args @returns {Promise<object | null>} */
async function readBack({ handle }) {
  const missed = expectedTyping !== null && (expectedTyping.isStolen || !hasFocus(expectedTyping.field));
  expectedTyping = null;
  await nextTask();
  const field = handles.get(handle);
  return missed || field?.isConnected
    ? { missed, value: (field && fieldValue(field)) ?? '', checked: !!field && stateOf(field, 'checked') === 'true' }
    : null;
}

/** The field that a label or a custom element stands for. @param {Element} element @returns {Element} */
function fieldOf(element) {
  if (element.matches('input, textarea, select') || (element instanceof HTMLElement && element.isContentEditable))
    return element;
  if (element instanceof HTMLLabelElement) return element.control ?? element;
  if (CHECKABLE_ROLES.has(roleOf(element))) return element;
  const inside =
    element.shadowRoot || roleOf(element) === 'combobox'
      ? descendants(element).filter((each) => each.matches('input:not([type=hidden]), textarea, select'))
      : [];
  return inside.length === 1 ? inside[0] : (element.closest('label')?.control ?? element);
}

/** @param {Element} field @returns {boolean} */
function isReadOnly(field) {
  return field.matches('input[readonly], textarea[readonly], [aria-readonly=true]');
}

/** @param {Element} element @returns {Verdict | null} Why the user could not use the element now. */
function unusable(element) {
  if (!isVisible(element)) return { wait: { why: `${preview(element)} is not visible`, missing: true } };
  return isDisabled(element) ? { wait: { why: `${preview(element)} is disabled` } } : null;
}

/** @param {Element} element @returns {Verdict} */
function focusElement(element) {
  const blocked = unusable(element);
  if (blocked) return blocked;
  if (window !== window.top) window.focus();
  if (element instanceof HTMLElement || element instanceof SVGElement) element.focus();
  return hasFocus(element) || element === document.body
    ? { ok: null }
    : { wait: { why: `${preview(element)} does not take the focus` } };
}

/** Focuses a field and selects its text, or puts the caret after it. @param {Element} element @param {{ keep: boolean }} args @returns {Verdict} */
function prepareTyping(element, { keep }) {
  const field = fieldOf(element);
  const isInput = field instanceof HTMLInputElement;
  const hasValue = (isInput && !NOT_TYPED.has(field.type)) || field instanceof HTMLTextAreaElement;
  if (!hasValue && !(field instanceof HTMLElement && field.isContentEditable)) {
    return field.hasAttribute('contenteditable')
      ? { wait: { why: `${preview(field)} is read-only` } }
      : { fail: `${preview(field)} is not a text field` };
  }
  if (isReadOnly(field)) return { wait: { why: `${preview(field)} is read-only` } };
  const focus = focusElement(field);
  if (typeof focus === 'string' || !('ok' in focus)) return focus;
  listen();
  expectedTyping = isInput && PICKED_TYPES.has(field.type) ? null : { field, isStolen: false };
  if (hasValue) field.select();
  else getSelection()?.selectAllChildren(field);
  if (keep && !hasValue) getSelection()?.collapseToEnd();
  if (keep && hasValue && field.selectionStart !== null)
    field.setSelectionRange(field.value.length, field.value.length);
  return {
    ok: {
      handle: handles.idOf(field),
      is_new: isStartingUp(),
      password: isPassword(field),
      // A code editor draws its own text, and takes input through a tiny text area.
      is_proxy:
        field instanceof HTMLTextAreaElement && (field.offsetWidth <= 2 || field.hasAttribute('aria-roledescription')),
      // An email or number field gives scripts no way to move its caret.
      is_selected: hasValue && field.selectionStart === null && field.value !== '',
      picked: isInput && PICKED_TYPES.has(field.type),
      before: fieldValue(field),
      max_length: hasValue && field.maxLength >= 0 ? field.maxLength : null,
    },
  };
}

/** @param {Element} field */
function announceChange(field) {
  field.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  field.dispatchEvent(new Event('change', { bubbles: true }));
}

/** Sets a date, colour or range. The prototype's setter is the one that frameworks do not wrap. @param {{ handle: number, value: string }} args */
function pickValue({ handle, value }) {
  const field = handles.get(handle);
  if (!field) return;
  Reflect.set(HTMLInputElement.prototype, 'value', value, field);
  announceChange(field);
}

/** @typedef {{ by: 'value' | 'label' | 'option', text: string }} Choice */

/** Finds the options of a `<select>`, or says what kind of control this is instead. @param {Element} element @param {{ choices: Choice[] }} args @returns {Verdict} */
function prepareSelecting(element, { choices }) {
  const select = fieldOf(element);
  if (roleOf(element) === 'radiogroup') return unusable(element) ?? { ok: { kind: 'radiogroup' } };
  const isNative = select instanceof HTMLSelectElement;
  const control = isNative && isVisible(select) ? null : findSelectControl(element);
  if (control) {
    // The input of a combobox may have no area, so it is enough that the box around it is rendered.
    if (!isRendered(control)) return { wait: { why: `${preview(control)} is not visible`, missing: true } };
    return { ok: { kind: 'popup', handle: handles.idOf(control) } };
  }
  if (!isNative) return { fail: `${preview(element)} has no options to select` };
  const blocked = unusable(select);
  if (blocked) return blocked;
  if (choices.length > 1 && !select.multiple) return { fail: `${preview(select)} takes only one option` };
  const options = [...select.options];
  const indexes = [];
  for (const { by, text } of choices) {
    const option =
      (by !== 'value' && options.find(({ label }) => tidy(label) === tidy(text))) ||
      (by !== 'label' && options.find(({ value }) => value === text));
    const seen = options
      .slice(0, 30)
      .map((each) => quote(by === 'value' ? each.value : tidy(each.label)))
      .join(', ');
    if (!option) return { wait: { why: `${preview(select)} has no option ${quote(text)}`, seen } };
    if (option.matches(':disabled')) return { wait: { why: `the option ${quote(text)} is disabled` } };
    indexes.push(option.index);
  }
  return { ok: { kind: 'select', handle: handles.idOf(select), indexes } };
}

/** @param {{ handle: number, indexes: number[] }} args */
function selectOptions({ handle, indexes }) {
  const select = handles.get(handle);
  if (!(select instanceof HTMLSelectElement)) return;
  select.focus();
  for (const option of select.options) option.selected = indexes.includes(option.index);
  announceChange(select);
}

/** @param {Element} element @param {{ checked: boolean }} args @returns {Verdict | Promise<Verdict>} */
function prepareChecking(element, { checked }) {
  const box = fieldOf(element);
  const state = stateOf(box, 'checked');
  if (state === null) return { fail: `${preview(box)} is not a checkbox, radio button or switch` };
  if (state === String(checked))
    return isReachable(box) || isVisible(element)
      ? { ok: null }
      : { wait: { why: `${preview(box)} is not visible`, missing: true } };
  if (!checked && roleOf(box) === 'radio') return { fail: 'a radio button cannot be unchecked; check another one' };
  return pointerTarget(box, { offset: null, scroll: true, press: true });
}

/** Returns the file input that `element` is, labels, contains or is covered by. @param {Element} element @returns {HTMLInputElement | undefined} */
function findFileInput(element) {
  /** @param {Element | null} each @returns {each is HTMLInputElement} */
  const isFileInput = (each) => each instanceof HTMLInputElement && each.type === 'file';
  const field = fieldOf(element);
  if (isFileInput(field)) return field;
  const contained = descendants(element).filter(isFileInput);
  if (contained.length === 1) return contained[0];
  element.scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
  return pointsOn(element, null).map(elementAt).find(isFileInput);
}

/** @param {Element} element @param {{ count: number }} args @returns {Verdict} */
function prepareUpload(element, { count }) {
  const input = findFileInput(element);
  if (!input) return { ok: null };
  if (count > 1 && !input.multiple) return { fail: `${preview(input)} takes only one file` };
  return input.disabled ? { wait: { why: `${preview(input)} is disabled` } } : { ok: handles.idOf(input) };
}
