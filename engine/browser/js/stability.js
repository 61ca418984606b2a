// Decides which identifiers and texts will be the same in a later run, and so may be written into a selector.

/** Identifiers that a framework or a CSS-in-JS library generates, even where the rest of them looks like a word. */
const GENERATED_IDENTIFIER =
  /^(css|sc|jsx|emotion|svelte|makeStyles|radix|headlessui|reka|base-ui)-|^(jss|ember|ext)\d|^mantine-[a-z\d]{9}$|^[^_]+_[^_]+__[\w-]{5}$/;
/** The forms that React's `useId` has had. */
const REACT_ID = /[:«]r[\da-z]+[:»]|_r_[\da-z]+_/i;
/** Classes that depend on the state of an element, or on Angular's state of a form. */
const STATE_CLASS =
  /^ng-|(^|[-_])(active|selected|open|opened|closed|focus|focused|hover|disabled|checked|loading|visible|show|current|expanded|collapsed|odd|even|error|success)$/i;
const MONTH = '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?';
const TIME_TEXT = new RegExp(
  [
    '\\b\\d{1,2}:\\d{2}(?::\\d{2})?(?: ?[ap]m)?\\b',
    '\\b\\d{4}-\\d{2}-\\d{2}\\b',
    '\\b\\d{1,2}[/.]\\d{1,2}[/.]\\d{2,4}\\b',
    `\\b${MONTH} \\d{1,2}(?:, \\d{4})?\\b`,
    `\\b\\d{1,2} ${MONTH}(?: \\d{4})?\\b`,
    '\\b(?:(?:about|less than|over) )?(?:\\d+ ?|an? |a few )[a-z]+ ago\\b',
    '\\bjust now\\b',
  ].join('|'),
  'gi',
);
const RELATIVE_TIME_TEXT = /^(now|today|yesterday|tomorrow|last (week|month|year)|[\d.]+ ?(ms|s|min|m|h|d))$/i;
const COUNTED_WORDS = '(?:item|result|comment|file|message)s?|new|unread|open|closed|selected|more|left|remaining';
/** A number in parentheses, or a number before a word that implies a count. */
const CERTAIN_COUNT_TEXT = createCountPattern(COUNTED_WORDS);
/** Also a number before any plural, which may be part of a name, as in "Buy 10 credits". */
const COUNT_TEXT = createCountPattern(`\\p{L}+s|${COUNTED_WORDS}`);
const STATUS_TEXT =
  /^(open|closed|new|draft|pending|queued|running|in progress|done|completed?|finished|failed|passed|success|error|active|inactive|enabled|disabled|archived|published|live|approved|rejected|cancell?ed|paid|unpaid|overdue|shipped|online|offline|ready|todo|yes|no|true|false|on|off|ok)$/i;
const STATUS_ELEMENT = '[role=status], [class*=badge i], [class*=status i], [class*=chip i], [class*=counter i]';
const TIME_ELEMENT = 'time, relative-time';
const POSITIONAL_CSS = /:(nth-|first-|last-|only-)/;

/**
 * The values that the session typed or generated. They identify data, whatever they look like.
 * @type {string[]}
 */
let knownValues = [];

/** @param {string} countedWords The alternatives for the word after the number. @returns {RegExp} */
function createCountPattern(countedWords) {
  return new RegExp(String.raw`\(\d[\d.,]*\+?\)|(?<![\p{L}\d#-])\d[\d,]*(?= (?:${countedWords})\b)`, 'giu');
}

/** @param {string[]} values */
function setKnownValues(values) {
  knownValues = values;
}

/** @param {string} text @returns {boolean} */
function containsKnownValue(text) {
  return knownValues.some((value) => text.includes(value));
}

/** Whether `word` looks like a hash, such as `kqZwAb` or `x7f3`. @param {string} word @returns {boolean} */
function isRandomWord(word) {
  const humps = word.split(/(?=[A-Z])/);
  const hasRandomCase =
    word !== word.toUpperCase() && humps.length > 2 && humps.filter((hump) => hump.length < 3).length > 1;
  return hasRandomCase || /\d[a-z]|\d{3}|[b-df-hj-np-tv-xz]{6}/i.test(word);
}

/** Whether an id, class or name was written by a person. @param {string} identifier @returns {boolean} */
function isStableIdentifier(identifier) {
  const isWord = (/** @type {string} */ word) => /^[a-z]+\d?$/i.test(word) && !isRandomWord(word);
  return !GENERATED_IDENTIFIER.test(identifier) && identifier.split(/[-_]+/).every(isWord);
}

/**
 * Whether the value of a test id, `name` or `href` is stable. Unlike an id, it may have punctuation and small numbers.
 * @param {string} value @returns {boolean}
 */
function isStableAttributeValue(value) {
  const valueWords = removeKnownValues(value).split(/[^a-z\d]+/i);
  return !REACT_ID.test(value) && !valueWords.some(isRandomWord);
}

/** @param {Element} element @returns {string[]} */
function getStableClasses(element) {
  return [...element.classList].filter((name) => isStableIdentifier(name) && !STATE_CLASS.test(name));
}

/** @param {string} text @returns {string} */
function removeKnownValues(text) {
  return knownValues.reduce((rest, value) => rest.replaceAll(value, 'x'), text);
}

/** Whether `text` is a time and nothing else. @param {string} text @returns {boolean} */
function isOnlyTime(text) {
  const rest = text.replace(TIME_TEXT, '');
  return RELATIVE_TIME_TEXT.test(text) || (rest !== text && !/\p{L}{2}/u.test(rest));
}

/** Whether `text` is a status, or contains a time or a count. @param {string} text @returns {boolean} */
function isVolatileText(text) {
  const rest = removeKnownValues(text);
  return (
    STATUS_TEXT.test(rest) ||
    RELATIVE_TIME_TEXT.test(rest) ||
    rest.search(TIME_TEXT) >= 0 ||
    rest.search(COUNT_TEXT) >= 0
  );
}

/**
 * Returns a regular expression that matches `name` whatever its counts, times and statuses are.
 * @param {Element} element The element whose name it is. @param {string} name
 * @param {boolean} hasRequestedNumber Whether the caller wrote a number. Then only a certain count is replaced.
 * @returns {string | null} Null if no part of the name varies, and '' if all of it does.
 */
function createNamePattern(element, name, hasRequestedNumber) {
  const COUNT_MARK = '\ue010';
  const ANY_MARK = '\ue011';
  let marked = name;
  for (const child of descendants(element).slice(0, 30)) {
    const text = child.firstElementChild ? '' : visibleText(child);
    if (!text || text === name || containsKnownValue(text)) continue;
    if (hasRequestedNumber && child.matches('b, strong, em, i') && !child.closest(STATUS_ELEMENT)) continue;
    const isStatus = child.closest(STATUS_ELEMENT) !== null && STATUS_TEXT.test(text);
    const index = marked.lastIndexOf(text);
    if (index < 0) continue;
    if (/^\d[\d.,]*[k+]?$/.test(text)) marked = marked.slice(0, index) + COUNT_MARK + marked.slice(index + text.length);
    else if (isStatus || child.closest(TIME_ELEMENT)) marked = marked.replace(text, ANY_MARK);
  }
  /** @param {string} mark @returns {(found: string) => string} */
  const markUnlessKnown = (mark) => (found) =>
    knownValues.some((value) => value.includes(found) && name.includes(value)) ? found : mark;
  marked = marked.replace(TIME_TEXT, markUnlessKnown(ANY_MARK));
  marked = marked.replace(hasRequestedNumber ? CERTAIN_COUNT_TEXT : COUNT_TEXT, markUnlessKnown(COUNT_MARK));
  if (marked === name) return null;
  if (!/\p{L}/u.test(marked)) return '';
  const pattern = marked
    .replace(/[\\^$.*+?()[\]{}|/>'"]/g, '\\$&')
    .replace(/(\ue010 \p{Ll}+?)s?(?= |$)/gu, '$1s?')
    .replace(/ ?\ue010 ?/g, '[\\W\\d]*')
    .replace(/(,? ?\ue011,? ?)+/g, '.*');
  return `^${pattern}$`;
}

/** Whether a part of a selector depends on the session or on a generated identifier. @param {Part} part @returns {boolean} */
function isGeneratedPart(part) {
  switch (part.engine) {
    case 'ref':
    case 'fuzzy':
      return true;
    case 'css':
      return part.list.flat().some(({ css }) => hasGeneratedIdentifier(css));
    case 'xpath':
      return hasGeneratedIdentifier(part.path.replaceAll('@', ''));
    case 'attribute':
      if (part.name === 'id') return !isStableIdentifier(part.text.value);
      return part.name.startsWith('data-') && !isStableAttributeValue(part.text.value);
    default:
      return false;
  }
}

/** @param {string} css A compound selector. @returns {boolean} */
function hasGeneratedIdentifier(css) {
  const identifiers = css.replace(/\[.*?\]/g, '').matchAll(/[#.]((?:\\.|[\w\u0080-\uffff-])+)/g);
  const attributes = css.matchAll(/\[(id|for|aria-controls|aria-labelledby|name|data-[\w-]+)=["']?([^"'\]]+)/g);
  return (
    identifiers.some(([, identifier]) => !isStableIdentifier(identifier)) ||
    attributes.some(
      ([, name, value]) => !(/^(name|data-)/.test(name) ? isStableAttributeValue : isStableIdentifier)(value),
    )
  );
}

/**
 * Whether a part of a selector could match another element in a later run, because it depends on a position, on a
 * substring, or on text that varies.
 * @param {Part} part @returns {boolean}
 */
function isImprecisePart(part) {
  /** @param {TextMatch | null} match */
  const isImpreciseMatch = (match) =>
    match !== null &&
    match.how !== 'matches' &&
    (match.how !== 'equals' || (/\d/.test(match.value) && isVolatileText(match.value)));
  switch (part.engine) {
    case 'nth':
      return true;
    case 'xpath':
      return /\[\d+\]|last\(\)|contains\(\s*[^@\s]/.test(part.path);
    case 'text':
      return isImpreciseMatch(part.text);
    case 'role':
      return isImpreciseMatch(part.name);
    case 'css':
      return part.list.flat().some(({ css, filters }) => POSITIONAL_CSS.test(css) || filters.some(isImpreciseFilter));
    default:
      return false;
  }
}

/** @param {Filter} filter @returns {boolean} */
function isImpreciseFilter(filter) {
  return filter.pseudo === 'nth_match' || (filter.pseudo === 'has_text' && isVolatileText(filter.text.value));
}
