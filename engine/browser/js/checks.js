// Assertions about the page, and values read from it.

/** More than this of what was seen is of no use in a message. */
const MAX_SEEN = 20000;

/** @param {boolean} holds @param {string} why @param {string} [seen] @returns {Verdict} */
function judge(holds, why, seen) {
  return holds ? { ok: null } : { wait: { why, seen: seen?.slice(0, MAX_SEEN) } };
}

/** @param {{ of: 'url' | 'title', match: TextMatch, negate: boolean }} args @returns {Verdict} */
function checkDocument({ of, match, negate }) {
  const seen = of === 'url' ? location.href : tidy(document.title);
  const readings = [
    seen,
    ...(of === 'url'
      ? [seen.replace(/(%[89a-f][\da-f]|%20)+/gi, (run) => new URLSearchParams(`=${run}`).get('') ?? run)]
      : []),
  ];
  return judge(readings.some(textTest(match)) !== negate, `the ${of === 'url' ? 'URL' : of} is otherwise`, seen);
}

/** Text matches as it is written or as CSS transforms it. @param {Element} element @param {{ match: TextMatch, negate: boolean }} args @returns {Verdict} */
function checkText(element, { match, negate }) {
  const test = textTest(match);
  // innerText is many times faster, but knows nothing of shadow roots and lists the options of a closed select.
  const isPlain =
    element instanceof HTMLElement && element.checkVisibility() && !element.matches('select, :has(select)');
  const drawn = isPlain ? tidy(element.innerText) : '';
  if (!negate && drawn && test(drawn)) return { ok: null };
  const written = visibleText(element);
  const transformed = !isPlain && element instanceof HTMLElement && written ? transformedText(element, written) : drawn;
  const found = test(written) || (transformed !== '' && test(transformed));
  if (!negate && !isRendered(element) && !written) return { wait: { why: `${preview(element)} is not visible` } };
  return judge(found !== negate, negate ? 'the text is there' : 'the text is not there', written);
}

/** Like `checkText`, for the text of any of `matches`. @param {Element[]} matches @param {{ match: TextMatch, negate: boolean }} args @returns {Verdict} */
function checkAnyText(matches, args) {
  if (!matches.length) return { wait: { why: 'nothing matches', missing: true } };
  const verdicts = matches.map((element) => checkText(element, args));
  const passCount = verdicts.filter((verdict) => typeof verdict === 'object' && 'ok' in verdict).length;
  if (args.negate ? passCount === matches.length : passCount > 0) return { ok: null };
  return judge(
    false,
    args.negate ? 'the text is there' : 'the text is not there',
    matches.map(visibleText).join(' | '),
  );
}

/** The element's drawn text without the options of closed selects. @param {HTMLElement} element @param {string} written @returns {string} */
function transformedText(element, written) {
  if (element instanceof HTMLSelectElement) return written;
  return tidy(
    [...element.querySelectorAll('select')].reduce(
      (text, select) => text.replace(select.innerText, ' '),
      element.innerText,
    ),
  );
}

/** @param {Element} element @param {{ expected: string, negate: boolean }} args @returns {Verdict} */
function checkValue(element, { expected, negate }) {
  const field = fieldOf(element);
  const value = fieldValue(field);
  if (value === undefined) return { fail: `${preview(field)} is not a field` };
  if (isPassword(field)) passwordsSeen.add(expected);
  const chosen =
    field instanceof HTMLSelectElement
      ? [...field.selectedOptions].flatMap((option) => [option.value, tidy(option.label)])
      : [];
  return judge(
    [value, ...chosen].includes(expected) !== negate,
    `${preview(field)} holds ${negate ? 'that' : 'another'} value`,
    value,
  );
}

/** @param {Element} element @param {{ name: string, expected: string | null, negate: boolean }} args @returns {Verdict} */
function checkAttribute(element, { name, expected, negate }) {
  const value = attributeOf(element, name);
  const why =
    value === null
      ? `${preview(element)} has no attribute ${name}`
      : `the attribute ${name} is ${negate ? 'there' : 'otherwise'}`;
  return judge((value !== null && (expected === null || value === expected)) !== negate, why, value ?? undefined);
}

/** @param {Element} element @param {string} name @returns {string | null} */
function attributeOf(element, name) {
  const value = element.getAttribute(name);
  if (value && name === 'value' && isPassword(element)) passwordsSeen.add(value);
  return value;
}

/** @param {Element} element @param {{ state: string, negate: boolean }} args @returns {Verdict} */
function checkState(element, { state, negate }) {
  const field = fieldOf(element);
  const checked = stateOf(field, 'checked');
  if (checked === null && state.endsWith('checked'))
    return { fail: `${preview(field)} is not a checkbox, radio button or switch` };
  const holds = {
    checked: checked === 'true',
    unchecked: checked === 'false',
    enabled: !isDisabled(field),
    disabled: isDisabled(field),
    editable: fieldValue(field) !== undefined && !isDisabled(field) && !isReadOnly(field),
    focused: encloses(field, focusedElement()),
  }[state];
  return judge(holds !== negate, `${preview(field)} is ${negate ? '' : 'not '}${state}`);
}

/** @param {Element[]} matches @param {{ negate: boolean }} args @returns {Verdict} */
function checkAnyVisible(matches, { negate }) {
  const visible = matches.find(isVisible);
  if (negate) return visible ? { wait: { why: `${preview(visible)} is visible` } } : { ok: null };
  return visible
    ? { ok: null }
    : { wait: { why: matches.length ? `${preview(matches[0])} is not visible` : 'nothing matches', missing: true } };
}

/** @param {Element[]} matches @param {{ expected: number, negate: boolean }} args @returns {Verdict} */
function checkCount(matches, { expected, negate }) {
  return judge(
    (matches.length === expected) !== negate,
    matches.length ? `there are ${matches.length} matches` : 'nothing matches',
    String(matches.length),
  );
}

/** @param {Element} element @param {{ from: string, key: string }} args @returns {string | null} */
function readElement(element, { from, key }) {
  switch (from) {
    case 'text':
      return visibleText(element);
    case 'value':
      return fieldValue(fieldOf(element)) ?? null;
    case 'attribute':
      return attributeOf(element, key);
    default:
      return withPasswordsSeen(element).innerHTML;
  }
}

/** Markup can carry a password in a `value` attribute. @param {Element} root @returns {Element} */
function withPasswordsSeen(root) {
  for (const input of root.querySelectorAll('input')) attributeOf(input, 'value');
  return root;
}

/** What hides secrets during a screenshot. Animations leave the DOM as it is. @type {Animation[]} */
let veils = [];

function unveil() {
  for (const veil of veils.splice(0)) veil.cancel();
}

/** @param {string[]} secrets @returns {[Element[], Element[]]} The elements that show any of them, and the frames that may. */
function showingSecrets(secrets) {
  /** @param {Element} element */
  const showsSecret = (element) => {
    const texts = [...element.childNodes].map((child) => (child instanceof Text ? child.data : ''));
    if (element.matches('input:not([type=password]), textarea')) texts.push(fieldValue(element) ?? '');
    return secrets.some((secret) => texts.some((text) => text.includes(secret)));
  };
  const all = secrets.length ? descendants(document) : [];
  return [all.filter(showsSecret), all.filter((element) => isFrame(element) && isVisible(element))];
}

/** Hides the caret, and the elements that show any of `secrets`. @param {{ secrets: string[] }} args @returns {[boolean, number[]]} Whether any does, and the frames to ask too. */
function veilSecrets({ secrets }) {
  unveil();
  const [showing, frames] = showingSecrets(secrets);
  veils = showing.map((element) => element.animate({ opacity: [0, 0] }, { fill: 'forwards' }));
  veils.push(
    (focusedElement() ?? document.documentElement).animate(
      { caretColor: ['transparent', 'transparent'] },
      { fill: 'forwards' },
    ),
  );
  return [showing.length > 0, frames.map((frame) => handles.idOf(frame))];
}

/** @param {Element} element @param {{ full_page: boolean }} args @returns {object} */
function areaOf(element, { full_page: isFullPage }) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + (isFullPage ? scrollX : 0), y: y + (isFullPage ? scrollY : 0), width, height };
}

/** @param {Element} element @param {{ full_page: boolean }} args @returns {Verdict} */
function elementArea(element, args) {
  if (!isVisible(element)) return { wait: { why: `${preview(element)} is not visible`, missing: true } };
  element.scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
  const { top, bottom } = element.getBoundingClientRect();
  if (!args.full_page && (top < -1 || bottom > innerHeight + 1))
    return { fail: `${preview(element)} is taller than the viewport; add full_page` };
  return { ok: [areaOf(element, args)] };
}
