// Names elements: briefly for messages, and as selectors that will match them again in a later run.

/** Longer text makes a poor locator. It is left out rather than cut, since half a secret cannot be masked. */
const MAX_NAME = 80;
const MAX_SELECTOR_COUNT = 3;
/** The attributes that have a selector engine of their own. */
const TEST_IDS = ['data-testid', 'data-test-id', 'data-test'];
/** Roles whose elements are one choice among several, and are identified by their exact name. */
const CHOICE_ROLES = words('option radio tab menuitem menuitemradio menuitemcheckbox treeitem');
const LANDMARK = 'main, nav, aside, header, footer, form, table, dialog';

/** The setting `browser.test_id_attribute`. */
let testIdAttribute = TEST_IDS[0];

/** @param {string} name */
function setTestIdAttribute(name) {
  testIdAttribute = name;
}

/** @typedef {{ text: string, parts: Part[] }} Candidate */

/**
 * @typedef {object} SelectorOptions
 * @property {'any' | 'required' | 'forbidden'} ownText Whether the selector uses the text of the element. It is required
 *   where that text is what an assertion claims, and forbidden where a step reads it.
 * @property {Candidate} [scope] What the selector must begin with.
 * @property {Candidate} [requested] The caller's own selector for the element, within `scope`.
 * @property {string} [requestedName] The name by which the caller asked for the element.
 * @property {string[]} [requestedTexts] The names and texts in the caller's scope.
 */

/** @type {Candidate} */
const EMPTY_CANDIDATE = { text: '', parts: [] };

/** @param {Element} element @returns {string} */
function preview(element) {
  const role = roleOf(element);
  const name = nameOf(element, role) || (FIELD_ROLES.has(role) ? '' : visibleText(element));
  const hint = element.id
    ? `#${element.id}`
    : [...element.classList]
        .slice(0, 2)
        .map((each) => `.${each}`)
        .join('');
  const tag = `<${element.localName}${hint}>`;
  return name && name.length <= MAX_NAME ? `${role || tag} ${quote(name)}` : tag;
}

/** @param {string} text @returns {string} */
function quote(text) {
  return `"${text.replace(/[\\"]/g, '\\$&')}"`;
}

/** @param {string} value @returns {TextMatch} */
function exactly(value) {
  return { how: 'equals', value, flags: '' };
}

/** @param {string | null | undefined} text @returns {text is string} */
function isUsableText(text) {
  return !!text && text.length <= MAX_NAME;
}

/** @param {string} css @param {Filter[]} [filters] @param {string} [suffix] @returns {Candidate} */
function cssCandidate(css, filters = [], suffix = '') {
  return { text: css + suffix, parts: [{ engine: 'css', list: [[{ combinator: null, css, filters }]] }] };
}

/** @param {string} role @param {TextMatch | null} [name] @returns {Candidate} */
function createRoleCandidate(role, name = null) {
  const nameText = name?.how === 'matches' ? `/${name.value}/` : quote(name?.value ?? '');
  const text = name ? `role=${role}[name${name.how === 'contains' ? '*' : ''}=${nameText}]` : `role=${role}`;
  return { text, parts: [{ engine: 'role', role, name, states: [], hidden: false }] };
}

/** @param {string} name @param {string} value @returns {Candidate} */
function createAttributeCandidate(name, value) {
  if (![...TEST_IDS, 'placeholder', 'alt', 'title'].includes(name))
    return cssCandidate(`[${CSS.escape(name)}=${quote(value)}]`);
  return { text: `${name}=${quote(value)}`, parts: [{ engine: 'attribute', name, text: exactly(value) }] };
}

/** @param {Candidate[]} candidates @returns {Candidate} */
function joinCandidates(...candidates) {
  const text = candidates
    .map((candidate) => candidate.text)
    .filter(Boolean)
    .join(' >> ');
  return { text, parts: candidates.flatMap(({ parts }) => parts) };
}

/** @param {Element} element @returns {Candidate[]} */
function createTestIdCandidates(element) {
  return [...new Set([testIdAttribute, ...TEST_IDS])].flatMap((name) => {
    const value = element.getAttribute(name);
    return isUsableText(value) && isStableAttributeValue(value) ? [createAttributeCandidate(name, value)] : [];
  });
}

/**
 * Returns the selectors that use the name, label or text of `element`.
 * @param {Element} element @param {SelectorOptions} options
 * @returns {{ stable: Candidate[], volatile: Candidate[] }} A volatile selector contains a count, time or status.
 */
function createNameCandidates(element, { ownText, requestedName = '' }) {
  const hasRequestedNumber = /\d/.test(requestedName);
  /** @type {{ stable: Candidate[], volatile: Candidate[] }} */
  const found = { stable: [], volatile: [] };
  /** @param {string} value @param {(match: TextMatch) => Candidate} createCandidate */
  const addCandidates = (value, createCandidate) => {
    // The placeholder of a field may be an example value that the app picks at random.
    if (value === element.getAttribute('placeholder') && !isStableAttributeValue(value)) return;
    const pattern = ownText === 'required' ? null : createNamePattern(element, value, hasRequestedNumber);
    if (pattern) found.stable.push(createCandidate({ how: 'matches', value: pattern, flags: '' }));
    if (isUsableText(value)) found[pattern === null ? 'stable' : 'volatile'].push(createCandidate(exactly(value)));
  };
  /** @param {'label' | 'text'} engine @returns {(match: TextMatch) => Candidate} */
  const useEngine = (engine) => (text) => ({
    text: `${engine}=${text.how === 'matches' ? `/${text.value}/` : quote(text.value)}`,
    parts: [{ engine, text }],
  });

  const role = roleOf(element);
  const labels = labelTexts(element);
  // A combobox that labels itself has its current value in its name.
  const hasValueInName = FIELD_ROLES.has(role) && labelledBy(element).some((label) => encloses(element, label));
  const mayUseName = !hasValueInName && (ownText !== 'forbidden' || !NAMED_BY_CONTENT.has(role));
  const name = role && mayUseName ? nameOf(element, role) : '';
  if (name && name.length <= 2 * MAX_NAME) addCandidates(name, (match) => createRoleCandidate(role, match));
  for (const label of labels.filter(isUsableText)) addCandidates(label, useEngine('label'));
  const unattachedLabel = FIELD_ROLES.has(role) && !labels.length ? getUnattachedLabelText(element) : '';
  if (isUsableText(unattachedLabel) && !isVolatileText(unattachedLabel)) {
    found.stable.push({
      text: `field=${quote(unattachedLabel)}`,
      parts: [{ engine: 'fuzzy', kind: 'field', text: unattachedLabel }],
    });
  }
  if (ownText !== 'forbidden' && !FIELD_ROLES.has(role)) {
    const text = visibleText(element);
    const hasHiddenText = text !== tidy(sourceText(element, new Map()));
    const pieces =
      hasHiddenText || !isUsableText(text)
        ? getTextPieces(element).filter(({ owner }) => owner === element)
        : [{ text }];
    for (const piece of pieces.slice(0, 1)) addCandidates(piece.text, useEngine('text'));
    // The text may belong to a child, which `text=` would match instead.
    const kind = name ? '' : getContainerKind(element);
    for (const piece of kind ? rankIdentities(element, []).slice(0, 1) : []) {
      const exactText = createExactTextFilter(element, piece);
      found.stable.push(cssCandidate(kind, [exactText.filter], exactText.text));
    }
  }
  return found;
}

/** Returns the selectors that use an attribute other than a test id. @param {Element} element @returns {Candidate[]} */
function createAttributeCandidates(element) {
  const tag = CSS.escape(element.localName);
  const found = ['placeholder', 'alt', 'title'].flatMap((name) => {
    const value = element.getAttribute(name);
    return isUsableText(value) && !isVolatileText(value) && isStableAttributeValue(value)
      ? [createAttributeCandidate(name, value)]
      : [];
  });
  const id = element.getAttribute('id');
  if (id && isStableIdentifier(id)) found.push(cssCandidate(`#${id}`));
  for (const name of ['name', 'href']) {
    const value = element.getAttribute(name);
    const isUsable = isUsableText(value) && /\p{L}/u.test(value) && !value.includes('//');
    if (isUsable && isStableAttributeValue(value)) found.push(cssCandidate(`${tag}[${name}=${quote(value)}]`));
  }
  const sourcePath = isFrame(element) ? URL.parse(element.getAttribute('src') ?? '', location.href)?.pathname : '';
  const stablePath = sourcePath?.split('/').findLast((segment) => segment && isStableAttributeValue(segment));
  if (stablePath) found.push(cssCandidate(`${tag}[src*=${quote(`/${stablePath}`)}]`));
  if (element.matches('input[type=file], input[type=password]')) {
    found.push(cssCandidate(`input[type=${quote(element.getAttribute('type') ?? '')}]`));
  }
  return found;
}

/** Returns the selectors that match every element of the kind of `element`. @param {Element} element @returns {Candidate[]} */
function createKindCandidates(element) {
  const tag = CSS.escape(element.localName);
  const role = roleOf(element);
  const byClass = getStableClasses(element)
    .slice(0, 3)
    .map((name) => cssCandidate(`${tag}.${name}`));
  return [...(role ? [createRoleCandidate(role)] : []), ...byClass, cssCandidate(tag)];
}

/**
 * Returns the selectors for `element`, best first. Each of them may also match other elements.
 * @param {Element} element @param {SelectorOptions} options @param {boolean} isNameItsIdentity
 * @returns {{ specific: Candidate[], generic: Candidate[], volatile: Candidate[] }}
 */
function createCandidates(element, options, isNameItsIdentity) {
  const { stable, volatile } = createNameCandidates(element, options);
  const requested = options.requested ? [options.requested] : [];
  const generic = createKindCandidates(element);
  if (options.ownText === 'required' && stable.length) return { specific: stable, generic: [], volatile };
  const testIds = createTestIdCandidates(element);
  const attributes = createAttributeCandidates(element);
  // All rows or options may share one test id, even where the page now has only one of them.
  const specific = isNameItsIdentity
    ? [...stable, ...volatile, ...testIds, ...attributes]
    : [...testIds, ...stable, ...attributes];
  const role = roleOf(element);
  const { requestedName } = options;
  if (role && requestedName && options.ownText === 'any' && !isNameItsIdentity) {
    specific.push(createRoleCandidate(role, { how: 'contains', value: requestedName, flags: '' }));
  }
  return { specific: [...requested, ...specific], generic, volatile };
}

/**
 * Returns the selectors for a container that is used as a scope, best first.
 * @param {Element} container @param {Part[]} scopeParts @param {string[]} requestedTexts @returns {Candidate[]}
 */
function createScopeCandidates(container, scopeParts, requestedTexts) {
  const { specific, generic } = createCandidates(container, { ownText: 'forbidden' }, false);
  const isLandmark = container.matches(LANDMARK) || container.hasAttribute('role');
  const byKind = generic.filter(({ text }) => isLandmark || text.includes('.'));
  const byText = createIdentityCandidates(container, rankIdentities(container, requestedTexts), scopeParts);
  // A row that is the only one now will have siblings later, so its text comes first.
  return container.matches(SEMANTIC_ROW)
    ? [...byText, ...specific]
    : [...specific, ...(isLandmark ? [...byKind, ...byText] : [...byText, ...byKind])];
}

/**
 * Returns selectors that match only `element`, best first. The others are for a replay in which the first matches nothing.
 * @param {Element} element @param {SelectorOptions} options @returns {string[]}
 */
function findSelectors(element, options) {
  const requestedTexts = options.requestedTexts ?? [];
  const scope = options.scope ?? findDialogScope(element, options);
  const scopeElements = locate(scope.parts).matches;
  const row = findRow(element);
  const isRowInScope = row !== null && scopeElements.some((each) => encloses(row, each));
  const identities = row && !isRowInScope ? rankIdentities(row, requestedTexts) : [];
  const usableIdentities = identities.filter(
    ({ owner }) => options.ownText !== 'forbidden' || !encloses(element, owner),
  );
  const name = options.ownText === 'forbidden' ? '' : nameOf(element) || visibleText(element);
  const isNamedByRow = usableIdentities.length > 0 && name.includes(usableIdentities[0].text);
  const isNameItsIdentity = isNamedByRow || containsKnownValue(name) || CHOICE_ROLES.has(roleOf(element));
  const { specific, generic, volatile } = createCandidates(element, options, isNameItsIdentity);

  /** @param {Candidate} candidate */
  const isUnique = ({ parts }) => {
    const { matches } = locate(parts);
    return matches.length === 1 && matches[0] === element;
  };
  /** @param {Candidate[]} candidates @param {Candidate} prefix @param {number} [limit] @returns {string[]} */
  const selectUnique = (candidates, prefix, limit = MAX_SELECTOR_COUNT) => {
    const joined = candidates.values().map((candidate) => joinCandidates(prefix, candidate));
    return joined
      .filter(isUnique)
      .take(limit)
      .map(({ text }) => text)
      .toArray();
  };

  const isLabelledField = FIELD_ROLES.has(roleOf(element)) && labelsOf(element).length > 0;
  const isIdentifiedByCaller = options.requested !== undefined && /["'#]/.test(options.requested.text);
  const needsRowScope = usableIdentities[0]?.score > 1 && !isNamedByRow && !isLabelledField && !isIdentifiedByCaller;
  if (row && needsRowScope) {
    const rowScopes = createIdentityCandidates(row, usableIdentities, scope.parts);
    const selectors = rowScopes.flatMap((rowScope) =>
      selectUnique([...specific, ...generic], joinCandidates(scope, rowScope), 1),
    );
    if (selectors.length) return selectors;
  }
  const direct = selectUnique(specific, scope);
  if (direct.length) return isNameItsIdentity ? direct.slice(0, 1) : direct;

  /** @param {Candidate} candidate */
  const withMatches = (candidate) => ({ ...candidate, matches: locate([...scope.parts, ...candidate.parts]).matches });
  const matching = [...specific, ...generic].map(withMatches).filter(({ matches }) => matches.includes(element));
  const best = matching[0];
  if (!best) return [CSS.escape(element.localName)];
  const isBestSpecific = specific.some(({ text }) => text === best.text);
  /** @type {Candidate} */
  const onlyVisible = { text: 'visible=true', parts: [{ engine: 'visible', visible: true }] };
  const containers = listContainers(element, scopeElements);
  /** @param {Element[]} candidates @param {(scope: Candidate) => boolean} isAccepted @returns {string | undefined} */
  const findScoped = (candidates, isAccepted) => {
    const selectors = candidates.values().flatMap((container) => {
      const inner = matching.find(({ matches }) => matches.filter((match) => encloses(container, match)).length === 1);
      if (!inner) return [];
      const outerCandidates = createScopeCandidates(container, scope.parts, requestedTexts).filter(isAccepted);
      return selectUnique(
        outerCandidates.map((outer) => joinCandidates(outer, inner)),
        scope,
        1,
      );
    });
    return selectors.next().value;
  };
  const findUnscoped = () =>
    selectUnique([...(isBestSpecific ? [] : generic), joinCandidates(best, onlyVisible)], scope, 1)[0];
  // A tag, role or class is unique only by chance, so the text beside a control without a name comes first.
  const findByNearbyText = () => findScoped(containers.slice(0, 4), ({ text }) => /["#]/.test(text));
  const isUnnamedControl = !isBestSpecific && isControlRole(roleOf(element));
  const searches = isUnnamedControl ? [findByNearbyText, findUnscoped] : [findUnscoped, findByNearbyText];
  const selector = [...searches, () => findScoped(containers, () => true)]
    .values()
    .map((search) => search())
    .find(Boolean);
  if (selector) return [selector];
  const positional = `${joinCandidates(scope, best).text} >> nth=${best.matches.indexOf(element)}`;
  return [selectUnique(volatile, scope, 1)[0] ?? positional];
}

/** Returns the nearest ancestors of `element` inside its scope. @param {Element} element @param {Element[]} scopeElements @returns {Element[]} */
function listContainers(element, scopeElements) {
  const containers = [];
  let container = parentOf(element);
  while (container && container !== document.body && !scopeElements.includes(container) && containers.length < 12) {
    containers.push(container);
    container = parentOf(container);
  }
  return containers;
}

/**
 * Returns a scope for the dialog around `element`. Without it, a replay could match a control of the same name on the
 * page behind the dialog, before the dialog has opened.
 * @param {Element} element @param {SelectorOptions} options @returns {Candidate}
 */
function findDialogScope(element, { requested }) {
  const dialog = closestRendered(parentOf(element), (each) => ['dialog', 'alertdialog'].includes(roleOf(each)));
  if (!dialog || requested) return EMPTY_CANDIDATE;
  const scope = createRoleCandidate(roleOf(dialog));
  return locate(scope.parts).matches.includes(dialog) ? scope : EMPTY_CANDIDATE;
}

/**
 * A readable selector that matches only `element`.
 * @param {Element} element @param {boolean} [byText] Whether the element's own text may be used. @returns {string}
 */
function selectorFor(element, byText = true) {
  return findSelectors(element, { ownText: byText ? 'any' : 'forbidden' })[0];
}
