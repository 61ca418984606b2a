// What the recorder needs to know about the target of a step, and about the page between steps.

const SIGN_OUT_TEXT =
  /\b((sign|log)[ _-]?(out|off)|abmelden|ausloggen|uitloggen|cerrar sesi.n|sair|esci)\b|d.connexion|se d.connecter|ログアウト|退出|登出|выйти/i;
const ACCOUNT_MENU_TEXT = /profile|avatar|(user|account)[ _-]?menu|my account/i;
const MAX_PAGE_TEXT_LENGTH = 200_000;

/** The operations that assert or read, and whether their selector uses the element's text. @type {Record<string, SelectorOptions['ownText']>} */
const READING_OPERATIONS = {
  text: 'forbidden',
  any_text: 'forbidden',
  read: 'forbidden',
  read_all: 'forbidden',
  value: 'any',
  attribute: 'any',
  state: 'any',
  visible: 'required',
  any_visible: 'required',
  count: 'required',
  counted: 'required',
};

/** @param {Part} part @returns {string[]} */
function getPartTexts(part) {
  switch (part.engine) {
    case 'fuzzy':
      return [part.text];
    case 'text':
      return [part.text.value];
    case 'role':
      return part.name ? [part.name.value] : [];
    case 'xpath':
      return [...part.path.matchAll(/(["'])(.*?)\1/g)].map((literal) => literal[2]);
    case 'css':
      return part.list
        .flat()
        .flatMap(({ filters }) => filters.flatMap((filter) => ('text' in filter ? [filter.text.value] : [])));
    default:
      return [];
  }
}

/** Whether `part` is only a tag or a role. @param {Part} part @returns {boolean} */
function isBarePart(part) {
  if (part.engine === 'role') return !part.name;
  return (
    part.engine === 'css' && part.list.flat().every(({ css, filters }) => /^[\w*-]*$/.test(css) && !filters.length)
  );
}

/**
 * Returns the selectors to save for `element`, best first. They keep what is stable in the caller's selector.
 * @param {Element} element @param {Candidate[]} requestedParts The caller's selector, with a candidate for each part.
 * @param {string} operation @returns {string[]}
 */
function findSelectorsForRequest(element, requestedParts, operation) {
  const whole = joinCandidates(...requestedParts);
  /** @param {Candidate} candidate */
  const makeExact = (candidate) => {
    const exact = makeTextFiltersExact(candidate, element);
    return locate(exact.parts).matches.some((match) => encloses(match, element)) ? exact : candidate;
  };
  const ownText = READING_OPERATIONS[operation];
  // The selector of an assertion is part of what it claims, including a position or a status.
  if (ownText && !whole.parts.some(isGeneratedPart)) return [makeExact(whole).text];

  const targetIndex = whole.parts.findLastIndex(({ engine }) => engine !== 'nth' && engine !== 'visible');
  const requestedScope = joinCandidates(...requestedParts.slice(0, targetIndex));
  const requestedTarget = joinCandidates(...requestedParts.slice(targetIndex));
  // One CSS or XPath part can name both a row and the control in it.
  const pathParts = requestedTarget.parts.filter(({ engine }) => engine === 'css' || engine === 'xpath');
  const targetText = visibleText(element).toLowerCase();
  const ancestorTexts = pathParts.flatMap(getPartTexts).filter((text) => !targetText.includes(text.toLowerCase()));
  const requestedTexts = [...requestedScope.parts.flatMap(getPartTexts), ...ancestorTexts];
  const [requestedName] = requestedTarget.parts.flatMap(getPartTexts);
  /** @param {Candidate} candidate */
  const isStable = ({ parts }) => !parts.some((part) => isGeneratedPart(part) || isImprecisePart(part));
  /** @type {SelectorOptions} */
  const options = { ownText: ownText ?? 'any', requestedTexts, requestedName };
  const container = locate(requestedScope.parts).matches.findLast((match) => encloses(match, element));
  if (container && container !== element) {
    const isAnyRow = container.matches(SEMANTIC_ROW) && requestedScope.parts.every(isBarePart);
    const isKept = isStable(requestedScope) && !isAnyRow;
    options.scope = isKept ? makeExact(requestedScope) : findScope(container, requestedTexts);
    // A generated scope that stops matching fails the test. Without a scope, the test could act on another element.
    const isReplayable = requestedScope.parts.every(({ engine }) => engine !== 'ref' && engine !== 'fuzzy');
    if (isReplayable && !isAnyRow) options.scope ??= makeExact(requestedScope);
  }
  if (isStable(requestedTarget) && !requestedTarget.parts.every(isBarePart)) {
    options.requested = makeTextFiltersExact(requestedTarget, element);
  }
  const selectors = findSelectors(element, options);
  const isRequestBetter = selectors[0].includes(' >> nth=') && !whole.parts.some(isGeneratedPart);
  return isRequestBetter ? [whole.text] : selectors;
}

/** @param {Element} container @param {string[]} requestedTexts @returns {Candidate | undefined} */
function findScope(container, requestedTexts) {
  return createScopeCandidates(container, [], requestedTexts).find(({ parts }) => {
    const { matches } = locate(parts);
    return matches.includes(container) && matches.every((match) => encloses(match, container));
  });
}

/** @param {Element} element @returns {FieldDescription | undefined} */
function describeField(element) {
  const field = fieldOf(element);
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return undefined;
  const hints = `${field.autocomplete} ${field.name} ${field.id} ${nameOf(field)}`;
  /** @type {FieldDescription['kind']} */
  let kind = 'other';
  if (isPassword(field)) kind = /new|confirm|repeat|again|re-?type|choose/i.test(hints) ? 'new_password' : 'password';
  else if (field.type === 'textarea') kind = 'text';
  else if (['text', 'email', 'url'].includes(field.type) && !/search|filter/i.test(hints)) {
    kind = /name|title|slug|mail|user|login|key|code|sku|label|summary|subject/i.test(hints) ? 'name' : 'text';
  }
  return { kind, max_length: field.maxLength >= 0 ? field.maxLength : null };
}

/**
 * Returns a part of the caller's selector. A name such as `button.primary` that matched as CSS is returned as CSS.
 * @param {Part} part @param {string} text @param {Element} element @returns {Candidate}
 */
function createRequestedPart(part, text, element) {
  const isCss = part.engine === 'fuzzy' && /[.#]/.test(part.text) && CSS.supports(`selector(${part.text})`);
  return isCss && element.matches(part.text) ? cssCandidate(part.text) : { text, parts: [part] };
}

/**
 * Describes the target of a step for the recorder.
 * @param {Element} element @param {Attempt} request @param {number} partCount How many parts of the selector led to it.
 * @returns {TargetDescription | undefined}
 */
function describeTarget(element, { parts, op, args, describe }, partCount) {
  startChangeLog();
  setKnownValues(describe?.known_values ?? []);
  const isPageText = op === 'text' && element === document.body && !args.negate && args.match.how !== 'equals';
  if (isPageText) return describeTextRegion(args.match);
  const requestedParts = parts
    .slice(0, partCount)
    .map((part, index) => createRequestedPart(part, describe?.part_texts[index] ?? '', element));
  const name = nameOf(element) || (FIELD_ROLES.has(roleOf(element)) ? '' : visibleText(element));
  return {
    selectors: findSelectorsForRequest(element, requestedParts, partCount < parts.length ? 'frame' : op),
    name: isUsableText(name) ? name : '',
    is_new: getContentChangeTime(element) > changeLog.renderTime,
    is_sign_out: op === 'point' && SIGN_OUT_TEXT.test(`${name.slice(0, 40)} ${element.closest('a')?.pathname ?? ''}`),
    field: op === 'type' ? describeField(element) : undefined,
  };
}

/**
 * Describes the selector of a step about any number of elements, by replacing the ref that it starts with.
 * @param {Attempt} request @returns {TargetDescription | undefined}
 */
function describeRefScope({ parts: [first], describe }) {
  const scope = first?.engine === 'ref' ? refs.get(first.id) : undefined;
  if (!scope || !describe || !isExposed(scope)) return undefined;
  return { selectors: [[selectorFor(scope), ...describe.part_texts.slice(1)].join(' >> ')], name: '', is_new: false };
}

/** Returns a selector that matches only while `username` is signed in, or null. @param {string} username @returns {string | null} */
function findSignedInSelector(username) {
  const controls = descendants(document).filter((element) =>
    element.matches('a, button, [role=button], [role=menuitem], input[type=submit]'),
  );
  const cache = new Map();
  for (const control of controls) {
    const text = tidy(sourceText(control, cache));
    const label = control.getAttribute('aria-label') ?? '';
    if (text.length < 30 && SIGN_OUT_TEXT.test(text)) return `text=${quote(text)}`;
    if (label.length < 30 && SIGN_OUT_TEXT.test(label)) return `[aria-label=${quote(label)}]`;
  }
  const accountMenu = controls.find((control) => {
    const hints = `${control.getAttribute('aria-label')} ${control.getAttribute(testIdAttribute)}`;
    const hasAvatar = control.hasAttribute('aria-expanded') && control.querySelector('[class*=avatar i]') !== null;
    return (ACCOUNT_MENU_TEXT.test(hints) || hasAvatar) && isVisible(control);
  });
  if (accountMenu) return selectorFor(accountMenu);
  const usernameElements = username ? descendants(document.body).filter(smallestWithText(exactly(username))) : [];
  return usernameElements.some((element) => !element.closest('form')) ? `text=${quote(username)}` : null;
}

/** @param {string} text @returns {number} */
function hashText(text) {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
  return hash;
}

/** @returns {boolean} */
function hasWebStorage() {
  try {
    return localStorage.length + sessionStorage.length > 0;
  } catch {
    // A sandboxed or data: document has no storage.
    return false;
  }
}

/**
 * Reads the state of the page between two steps.
 * @param {{ with_text: boolean, username: string | null }} args `username` is given after a sign-in form was submitted.
 * @returns {Promise<object>}
 */
async function readPageState({ with_text: withText, username }) {
  startChangeLog();
  labelIndex.clear();
  const text = document.body?.innerText ?? '';
  const fields = [...document.querySelectorAll('input, textarea, select')].map(
    (field) => /** @type {HTMLInputElement} */ (field),
  );
  const fieldStates = fields.filter(({ type }) => type !== 'hidden').map(({ value, checked }) => `${value} ${checked}`);
  const isAfterSignIn = username !== null;
  return {
    url: location.href,
    signature: hashText(`${location.href} ${text} ${fieldStates}`),
    text: withText ? tidy(text.slice(0, MAX_PAGE_TEXT_LENGTH)) : null,
    late_change_ms: takeLateChangeDelay(),
    is_after_typing: changeLog.isAfterTyping,
    sign_in: isAfterSignIn
      ? {
          has_password_field: descendants(document).some((element) => isPassword(element) && isVisible(element)),
          has_storage: hasWebStorage() || (await indexedDB.databases().catch(() => [])).length > 0,
          signed_in_selector: findSignedInSelector(username),
        }
      : null,
  };
}
