// Identifies a row, card or section by the whole text of one of its cells.

const SEMANTIC_ROW = 'tr, li, article, [role=row], [role=listitem], [role=article]';
const CARD_CLASS = /(^|[-_])(card|tile|entry|list-item|list-group-item)$/i;
/** Containers whose items are commands or headers, not data. */
const NON_DATA_CONTAINER =
  'nav, header, footer, thead, [role=navigation], [role=menu], [role=menubar], [role=tablist], [role=toolbar], [role=listbox]';
const COMMAND_TEXT = /^(edit|delete|remove|view|show|details|more|actions?|select|change|copy|download)$/i;

/**
 * @typedef {object} TextPiece
 * @property {string} text
 * @property {Element} owner The element that `:text-is()` matches for this text.
 */

/** Returns the data row or card around `element`, or null. @param {Element} element @returns {Element | null} */
function findRow(element) {
  /** @param {Element} candidate */
  const isCard = (candidate) =>
    [...candidate.classList].some((name) => CARD_CLASS.test(name)) && !candidate.querySelector('form input, textarea');
  const row = closestRendered(
    parentOf(element),
    (each) => each.matches(`${SEMANTIC_ROW}, dialog, [role=dialog]`) || isCard(each),
  );
  if (!row || roleOf(row) === 'dialog' || row.closest(NON_DATA_CONTAINER)) return null;
  return row.querySelector(':scope > [role=columnheader]') ? null : row;
}

/** Returns the visible texts in `container`, each as `:text-is()` would match it. @param {Element} container @returns {TextPiece[]} */
function getTextPieces(container) {
  /** @type {TextPiece[]} */
  const pieces = [];
  const cache = new Map();
  for (const owner of [container, ...descendants(container).slice(0, 200)]) {
    const ownTexts = [...owner.childNodes].flatMap((child) => (child instanceof Text && tidy(child.data)) || []);
    if (!ownTexts.length || !isVisible(owner) || owner.matches('option, textarea, style, script')) continue;
    const { width, height } = owner.getBoundingClientRect();
    const isForScreenReaders = width <= 1 && height <= 1;
    if (isForScreenReaders) continue;
    const wholeText = tidy(sourceText(owner, cache));
    const isOnePhrase = [...owner.children].every((child) => child.matches('b, i, em, strong, mark, code, svg, img'));
    const texts = isOnePhrase && wholeText === visibleText(owner) ? [wholeText] : ownTexts;
    pieces.push(...texts.filter((text) => text.length <= MAX_NAME).map((text) => ({ text, owner })));
  }
  return pieces;
}

/**
 * Scores how well a text identifies its row. A negative score means that the text must not be used.
 * @param {TextPiece} piece @param {string[]} requestedTexts The texts in the selector that the caller gave.
 * @returns {number}
 */
function scoreIdentity({ text, owner }, requestedTexts) {
  if (owner.closest(TIME_ELEMENT) || isOnlyTime(text)) return -1;
  // Another cell in place of the requested one could select another row.
  if (requestedTexts.some((requested) => requested.toLowerCase() === text.toLowerCase())) return 6;
  if (isVolatileText(text)) return -1;
  if (containsKnownValue(text)) return 5;
  if (COMMAND_TEXT.test(text) || !/[\p{L}\d]/u.test(text)) return -1;
  const badge = owner.closest(STATUS_ELEMENT);
  if (badge && visibleText(badge) === text) return -1;
  if (owner.closest('button, [role=button]')) return 0;
  const isName = /\p{L}{2}/u.test(text) && !text.split(/[^a-z\d]+/i).some(isRandomWord);
  if (!isName) return 1;
  return owner.closest('h1, h2, h3, h4, h5, h6, th, legend, label, [role=heading], [role=rowheader]') ? 4 : 3;
}

/**
 * Returns the texts that could identify `container`, best first.
 * @param {Element} container @param {string[]} requestedTexts @returns {(TextPiece & { score: number })[]}
 */
function rankIdentities(container, requestedTexts) {
  return getTextPieces(container)
    .map((piece) => ({ ...piece, score: scoreIdentity(piece, requestedTexts) }))
    .filter(({ score }) => score > 0)
    .sort((first, second) => second.score - first.score);
}

/** @param {Element} container @param {TextPiece} piece @returns {{ text: string, filter: Filter }} */
function createExactTextFilter(container, { text, owner }) {
  /** @type {Filter} */
  const filter = { pseudo: 'text', text: exactly(text) };
  const textIs = `:text-is(${quote(text)})`;
  if (owner === container) return { text: textIs, filter };
  return {
    text: `:has(${textIs})`,
    filter: { pseudo: 'has', list: [[{ combinator: null, css: '', filters: [filter] }]] },
  };
}

/** Returns CSS for `container` and for its siblings of the same kind. @param {Element} container @returns {string} */
function getContainerKind(container) {
  const tag = CSS.escape(container.localName);
  if (container.matches('tr, li, article, section, fieldset, form')) return tag;
  const role = container.getAttribute('role');
  if (role) return `[role=${quote(role)}]`;
  const testId = container.getAttribute(testIdAttribute);
  if (testId && isStableAttributeValue(testId)) return `[${CSS.escape(testIdAttribute)}=${quote(testId)}]`;
  const classes = getStableClasses(container);
  const className = classes.find((name) => CARD_CLASS.test(name)) ?? classes[0];
  return className ? `${tag}.${className}` : '';
}

/**
 * Returns selectors that match `container` by its texts, and match no other element of its kind. Best first.
 * @param {Element} container @param {TextPiece[]} identities @param {Part[]} scopeParts @returns {Candidate[]}
 */
function createIdentityCandidates(container, identities, scopeParts) {
  const kind = getContainerKind(container);
  if (!kind) return [];
  /** @param {TextPiece[]} pieces */
  const createCandidate = (pieces) => {
    const filters = pieces.map((piece) => createExactTextFilter(container, piece));
    const suffix = filters.map(({ text }) => text).join('');
    return cssCandidate(
      kind,
      filters.map(({ filter }) => filter),
      suffix,
    );
  };
  /** A row of an outer list also has the text, and is no competitor. @param {Candidate} candidate */
  const isUnique = ({ parts }) => {
    const { matches } = locate([...scopeParts, ...parts]);
    return matches.includes(container) && matches.every((match) => encloses(match, container));
  };
  const singles = identities
    .slice(0, 5)
    .values()
    .map((piece) => createCandidate([piece]));
  const unique = singles.filter(isUnique).take(2).toArray();
  if (unique.length || identities.length < 2) return unique;
  return [createCandidate(identities.slice(0, 2))].filter(isUnique);
}

/**
 * Replaces each `:has-text()` in a caller's selector with a test of the whole text, so that "Room 1" cannot match
 * "Room 14".
 * @param {Candidate} candidate @param {Element} target The element that the whole selector matches.
 * @returns {Candidate}
 */
function makeTextFiltersExact(candidate, target) {
  let { text } = candidate;
  // In Firefox, `structuredClone` creates arrays with the page's prototypes, which the page may have overwritten.
  /** @type {Part[]} */
  const parts = JSON.parse(JSON.stringify(candidate.parts));
  for (const compound of parts.flatMap((part) => (part.engine === 'css' ? part.list.flat() : []))) {
    compound.filters = compound.filters.map((filter) => {
      if (filter.pseudo !== 'has_text') return filter;
      const { value } = filter.text;
      const written = [quote(value), `'${value}'`]
        .map((quoted) => `:has-text(${quoted})`)
        .find((each) => text.includes(each));
      const hasText = filterTest(filter, document);
      const container = closestRendered(target, (each) => each.matches(compound.css || '*') && hasText(each));
      const exact = written && container && findExactFilter(container, value);
      if (!exact) return filter;
      text = text.replace(written, () => exact.text);
      return exact.filter;
    });
  }
  return { text, parts };
}

/** @param {Element} container @param {string} value @returns {{ text: string, filter: Filter } | null} */
function findExactFilter(container, value) {
  const lowercase = tidy(value).toLowerCase();
  const pieces = getTextPieces(container).filter(({ text }) => text.toLowerCase().includes(lowercase));
  /** The rest of the text must not vary either. @param {TextPiece} piece */
  const hasStableRest = ({ text }) => !isVolatileText(text) && !/\d/.test(text.toLowerCase().replace(lowercase, ''));
  const piece = pieces.find(({ text }) => text.toLowerCase() === lowercase) ?? pieces.find(hasStableRest);
  if (piece) return createExactTextFilter(container, piece);
  /** @type {Filter} */
  const filter = { pseudo: 'has_words', words: value };
  return filterTest(filter, document)(container) ? { text: `:has-words(${quote(value)})`, filter } : null;
}
