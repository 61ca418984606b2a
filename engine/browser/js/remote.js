// What a person who watches the page, or has taken it over, needs to know of it. Nothing here disturbs a step.

const MAX_CHECKED_TEXT = 200;

/** @param {Element} element @param {boolean} byText Whether its selector may use its text. @returns {object} */
function introduce(element, byText) {
  startChangeLog();
  const field = element.matches('textarea, input')
    ? !NOT_TYPED.has(/** @type {HTMLInputElement} */ (element).type)
    : isEditorRoot(element);
  const [box, style] = [element.getBoundingClientRect(), getComputedStyle(element)];
  return {
    selector: selectorFor(element, byText),
    handle: handles.idOf(element),
    text:
      visibleText(element)
        .split('\n')
        .map(tidy)
        .find((line) => line && line.length <= MAX_CHECKED_TEXT) ?? '',
    value: field ? typedValue(element) : null,
    is_password: isPassword(element) || element.matches('[autocomplete~=one-time-code]'),
    names: `${element.getAttribute('name') ?? ''} ${element.id}`,
    options:
      element instanceof HTMLSelectElement
        ? [...element.options].filter((option) => !option.disabled).map((option) => tidy(option.label))
        : null,
    frame: isFrame(element)
      ? {
          x: box.x + element.clientLeft + parseFloat(style.paddingLeft),
          y: box.y + element.clientTop + parseFloat(style.paddingTop),
        }
      : null,
  };
}

/** Unlike `fieldValue`, it does not take half a password for a secret. @param {Element | undefined} element @returns {string | null} */
function typedValue(element) {
  return element instanceof HTMLInputElement ? element.value : ((element && fieldValue(element)) ?? null);
}

/** @type {Record<string, (args: any) => unknown>} */
const REMOTE_METHODS = {
  element_at: ({ point, for_text: isForText }) => {
    const hit = elementAt(point) ?? document.documentElement;
    const control = isForText
      ? null
      : closestRendered(hit, (each) => isControlRole(roleOf(each)) || each.matches('summary, label, [onclick]'));
    return introduce(control ?? hit, !isForText);
  },
  focused: () => introduce(focusedElement() ?? document.documentElement, true),
  late_typing_effect: () => (changeLog.isAfterTyping ? takeLateChangeDelay() : null),
  typed_value: ({ handle }) => typedValue(handles.get(handle)),
  wheel: ({ point, by }) => {
    /** @param {Element} box */
    const scrolls = (box) =>
      box !== document.body &&
      /auto|scroll/.test(getComputedStyle(box).overflow) &&
      (box.scrollHeight > box.clientHeight || box.scrollWidth > box.clientWidth);
    (closestRendered(elementAt(point), scrolls) ?? window).scrollBy({ left: by.x, top: by.y, behavior: 'instant' });
  },
  secret_areas: ({ secrets }) => {
    const [showing, frames] = showingSecrets(secrets);
    /** An element without a box of its own shows its text in its parent's. @param {Element} element */
    const area = (element) =>
      areaOf(closestRendered(element, (each) => getComputedStyle(each).display !== 'contents') ?? element, {
        full_page: false,
      });
    return [showing.map(area), frames.map((frame) => [handles.idOf(frame), area(frame)])];
  },
};
