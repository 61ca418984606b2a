// Finds the region of the page in which an expected text appeared, so that the same text elsewhere cannot satisfy the
// saved assertion.

const MAX_OCCURRENCE_COUNT = 20;
const REGION_ROLES = words(
  'alert status dialog alertdialog heading tabpanel table grid tree list navigation banner complementary contentinfo main menu tablist listbox button',
);
/** Elements that offer a text as a choice, whatever the state of the app is. */
const CHOICE_ELEMENT =
  'nav, aside, select, button, [role=navigation], [role=menu], [role=menubar], [role=tablist], [role=listbox], [role=button]';
const NOTIFICATION_CLASS = /toast|flash|snackbar|notification|alert|message/i;

/**
 * Returns the innermost elements whose visible text passes `test`.
 * @param {(text: string) => boolean} test @param {(element: Element) => string} readText @returns {Element[]}
 */
function findOccurrences(test, readText) {
  /** @type {Element[]} */
  const occurrences = [];
  /** @param {Element} element */
  const visit = (element) => {
    const children = [...renderedChildren(element)].filter((child) => child instanceof Element);
    const matchingChildren = element.localName === 'select' ? [] : children.filter((child) => test(readText(child)));
    if (!matchingChildren.length) occurrences.push(element);
    for (const child of matchingChildren) if (occurrences.length < MAX_OCCURRENCE_COUNT) visit(child);
  };
  visit(document.body);
  return occurrences.filter((element) => element !== document.body);
}

/** Much faster than `visibleText`, but misses shadow roots. @param {Element} element @returns {string} */
function readInnerText(element) {
  const hasInnerText = element instanceof HTMLElement && element.localName !== 'select' && element.checkVisibility();
  return hasInnerText ? tidy(element.innerText) : visibleText(element);
}

/** Scores how likely it is that an assertion means this occurrence of its text. @param {Element} element @returns {number} */
function scoreOccurrence(element) {
  const changeScore = isChangedSinceInput(element) ? 8 : Number(isRevealedSinceInput(element)) * 2;
  const contentScore = element.closest(CHOICE_ELEMENT) ? 0 : 4;
  // A notification disappears, and does not show that the page itself was updated.
  const persistenceScore = element.closest('[role=alert], [role=status]') ? 0 : 1;
  return changeScore + contentScore + persistenceScore;
}

/**
 * Returns the selectors by which `container` could be a region, best first.
 * @param {Element} container @param {Element} occurrence @returns {{ candidate: Candidate, isKind: boolean }[]}
 */
function createRegionCandidates(container, occurrence) {
  const regions = createTestIdCandidates(container).map((candidate) => ({ candidate, isKind: true }));
  const role = roleOf(container);
  if (role === 'main')
    regions.push({
      candidate: container.localName === 'main' ? cssCandidate('main') : createRoleCandidate(role),
      isKind: false,
    });
  else if (REGION_ROLES.has(role)) regions.push({ candidate: createRoleCandidate(role), isKind: true });
  const id = container.getAttribute('id');
  if (id && isStableIdentifier(id)) regions.push({ candidate: cssCandidate(`#${id}`), isKind: false });
  const notificationClass = getStableClasses(container).find((name) => NOTIFICATION_CLASS.test(name));
  if (notificationClass) regions.push({ candidate: cssCandidate(`.${notificationClass}`), isKind: true });
  if (container.matches('form, section, article, fieldset'))
    regions.push({ candidate: cssCandidate(container.localName), isKind: true });
  const isPageWrapper =
    container.querySelector('nav, [role=navigation]') !== null && !occurrence.closest(CHOICE_ELEMENT);
  return isPageWrapper && role !== 'main' ? [] : regions;
}

/**
 * Yields the selectors for regions around `occurrence`, best first.
 * @param {Element} occurrence @param {(text: string) => boolean} test
 * @returns {Generator<{ candidate: Candidate, isKind: boolean }>}
 */
function* generateRegions(occurrence, test) {
  const row = findRow(occurrence);
  const identities = row ? rankIdentities(row, []) : [];
  // Where the text is the name of its row, the row would only repeat the assertion.
  const isAboutAnotherCell = identities[0]?.score > 1 && !encloses(occurrence, identities[0].owner);
  const otherIdentities = identities.filter(({ text }) => !test(text));
  const rowScopes = row && isAboutAnotherCell ? createIdentityCandidates(row, otherIdentities, []) : [];
  for (const rowScope of rowScopes.slice(0, 1)) {
    yield { candidate: rowScope, isKind: false };
    for (const kind of createKindCandidates(occurrence))
      yield { candidate: joinCandidates(rowScope, kind), isKind: true };
  }
  for (
    let container = /** @type {Element | null} */ (occurrence);
    container && container !== document.body;
    container = parentOf(container)
  ) {
    yield* createRegionCandidates(container, occurrence);
  }
  for (const candidate of createKindCandidates(occurrence)) yield { candidate, isKind: true };
}

/**
 * Describes where the text of a passing assertion about the whole page is.
 * @param {TextMatch} match @returns {TargetDescription | undefined} Undefined if no region smaller than the page has it.
 */
function describeTextRegion(match) {
  const test = textTest(match);
  let occurrences = findOccurrences(test, readInnerText);
  if (!occurrences.length) occurrences = findOccurrences(test, visibleText);
  const scored = occurrences.map((element) => ({ element, score: scoreOccurrence(element) }));
  const [best] = scored.toSorted((first, second) => second.score - first.score);
  if (!best) return undefined;
  const isChoice = best.element.closest(CHOICE_ELEMENT) !== null;
  const unrelated = scored.filter(({ score }) => score < best.score - 1).map(({ element }) => element);
  /** @param {{ candidate: Candidate }} region */
  const isSelective = ({ candidate }) => {
    const { matches } = locate(candidate.parts);
    const enclosesUnrelated = matches.some((region) => unrelated.some((element) => encloses(region, element)));
    const includesMenu = !isChoice && matches.some((region) => region.closest(CHOICE_ELEMENT));
    return !enclosesUnrelated && !includesMenu && matches.some((region) => encloses(region, best.element));
  };
  const [region, outerRegion] = generateRegions(best.element, test).filter(isSelective).take(2);
  const selectors = region ? [region.candidate.text] : [selectorFor(best.element, false)];
  // An id may turn out to be generated. A typed value gets no wider region, because an error message could repeat it.
  if (outerRegion && selectors[0].startsWith('#') && !containsKnownValue(match.value))
    selectors.push(outerRegion.candidate.text);
  const isChanged = isChangedSinceInput(best.element) || (!isChoice && isRevealedSinceInput(best.element));
  return {
    selectors,
    name: '',
    is_new: getContentChangeTime(best.element) > changeLog.renderTime,
    region: {
      may_match_several: !!region && (region.isKind || locate(region.candidate.parts).matches.length > 1),
      is_changed: isChanged,
      is_choice: isChoice,
    },
  };
}
