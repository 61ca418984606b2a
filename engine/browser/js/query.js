// Evaluates parsed selectors.

/** A ref whose element has left the document. */
class Stale extends Error {}

/**
 * The matches of `parts`. It stops at an iframe that has more parts after it, as those are for the frame's document.
 * @param {Part[]} parts @returns {{ matches: Element[], used: number }}
 */
function locate(parts) {
  /** @type {Scope[]} */
  let scopes = [document];
  let used = 0;
  for (const part of parts) {
    const elements = scopes.filter((scope) => scope instanceof Element);
    if (part.engine === 'nth') scopes = elements.slice(part.index, part.index + 1 || undefined);
    else if (part.engine === 'visible') scopes = elements.filter((element) => isVisible(element) === part.visible);
    else if (elements.some(isFrame)) break;
    else scopes = [...new Set(scopes.flatMap((scope) => search(scope, part)))];
    used++;
  }
  return { matches: scopes.filter((scope) => scope instanceof Element), used };
}

/** @param {Scope} scope @param {Part} part @returns {Element[]} */
function search(scope, part) {
  switch (part.engine) {
    case 'css':
      return searchCss(scope, part.list);
    case 'xpath':
      return searchXpath(scope, part.path);
    case 'text':
      return [...(scope instanceof Element ? [scope] : []), ...descendants(scope)].filter(smallestWithText(part.text));
    case 'fuzzy': {
      const found = searchFuzzy(
        scope,
        part.kind === 'button' || part.kind === 'link' ? 'clickable' : part.kind,
        part.text,
      );
      const ofThatRole = found.filter((element) => roleOf(element) === part.kind);
      return ofThatRole.length ? ofThatRole : found;
    }
    case 'label': {
      const test = textTest(part.text);
      return descendants(scope).filter((element) => labelTexts(element).some(test));
    }
    case 'attribute': {
      const test = textTest(part.text);
      return descendants(scope).filter(
        (element) => element.hasAttribute(part.name) && test(tidy(element.getAttribute(part.name) ?? '')),
      );
    }
    case 'role': {
      const test = part.name && textTest(part.name);
      return descendants(scope).filter(
        (element) =>
          roleOf(element) === part.role &&
          part.states.every(([state, value]) => stateOf(element, state) === value) &&
          (!test || test(nameOf(element, part.role))) &&
          (part.hidden || isExposed(element)),
      );
    }
    case 'ref': {
      const element = refs.get(part.id);
      if (!element?.isConnected) throw new Stale();
      return [element];
    }
    default:
      return [];
  }
}

/** Tests for an element whose text matches while no child's does. @param {TextMatch} match @returns {(element: Element) => boolean} */
function smallestWithText(match) {
  const test = textTest(match);
  const cache = new Map();
  /** @param {Element} element */
  const hasText = (element) => test(tidy(sourceText(element, cache)));
  /** An exact match also accepts one of the element's own text nodes, as in `<a>Inbox<b>3</b></a>`. @param {Element} element */
  const hasOwnText = (element) =>
    match.how === 'equals' && [...element.childNodes].some((child) => child instanceof Text && test(tidy(child.data)));
  return (element) =>
    !NEVER_RENDERED.has(element.localName) &&
    (hasOwnText(element) ||
      (hasText(element) && ![...element.children, ...(element.shadowRoot?.children ?? [])].some(hasText)));
}

/** @param {Scope} scope @param {string} path @returns {Element[]} */
function searchXpath(scope, path) {
  // A variable's quotes arrive as private characters, because XPath has no escapes.
  const quoted = path.replace(/"[^"]*"|'[^']*'/g, (literal) =>
    /[\ue000\ue001]/.test(literal)
      ? `concat(${literal.replaceAll('\ue000', '",\'"\',"').replaceAll('\ue001', "',\"'\",'")})`
      : literal,
  );
  const relative = scope !== document && quoted.startsWith('/') ? `.${quoted}` : quoted;
  const result = document.evaluate(relative, scope, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  return Array.from({ length: result.snapshotLength }, (_, i) => result.snapshotItem(i)).filter(
    (node) => node instanceof Element,
  );
}

/** @param {Scope} scope @param {Complex[]} list @returns {Element[]} */
function searchCss(scope, list) {
  const all = descendants(scope);
  const compounds = list.flat();
  // Throws for CSS that the browser does not know, even when there is nothing to match it against.
  for (const { css } of compounds) if (css) document.createDocumentFragment().querySelector(css);
  const isSimple = compounds.length === 1 && !compounds[0].filters.length && !compounds[0].combinator;
  if (isSimple) return all.filter((element) => element.matches(compounds[0].css));
  const reachesOut = list.some(
    ([first]) =>
      first.combinator === '+' || first.combinator === '~' || first.filters.some((filter) => filter.pseudo === 'scope'),
  );
  const candidates = reachesOut && scope instanceof Element ? descendants(parentOf(scope) ?? document) : all;
  return candidates.filter(listTest(list, scope));
}

/** @param {Complex[]} list @param {Scope} scope @returns {(element: Element) => boolean} */
function listTest(list, scope) {
  const tests = list.map((complex) => complexTest(complex, scope));
  return (element) => tests.some((test) => test(element));
}

/** Matches right to left, crossing shadow boundaries. @param {Complex} complex @param {Scope} scope @returns {(element: Element) => boolean} */
function complexTest(complex, scope) {
  const anchor = scope instanceof Element ? scope : document.documentElement;
  /** @type {((element: Element) => boolean) | null} */
  let before = complex[0].combinator ? (element) => element === anchor : null;
  for (const { combinator, css, filters } of complex) {
    const tests = filters.map((filter) => filterTest(filter, scope));
    const isRelated = before && relationTest(combinator, before);
    before = (element) =>
      (!css || element.matches(css)) && tests.every((test) => test(element)) && (!isRelated || isRelated(element));
  }
  return before ?? (() => false);
}

/** @param {Compound['combinator']} combinator @param {(element: Element) => boolean} test @returns {(element: Element) => boolean} */
function relationTest(combinator, test) {
  /** @param {Element} element */
  const step = (element) =>
    combinator === '+' || combinator === '~' ? element.previousElementSibling : parentOf(element);
  /** Whether the element or one further along passes. Remembering it keeps long chains linear. @type {Map<Element, boolean>} */
  const known = new Map();
  return (element) => {
    let next = step(element);
    if (combinator === '>' || combinator === '+') return next !== null && test(next);
    const passed = [];
    for (; next && !known.has(next) && !test(next); next = step(next)) passed.push(next);
    const result = next !== null && (known.get(next) ?? true);
    for (const each of next ? [...passed, next] : passed) known.set(each, result);
    return result;
  };
}

/** @param {Filter} filter @param {Scope} scope @returns {(element: Element) => boolean} */
function filterTest(filter, scope) {
  switch (filter.pseudo) {
    case 'visible':
      return isVisible;
    case 'scope':
      return (element) => element === (scope instanceof Element ? scope : document.documentElement);
    case 'text':
      return smallestWithText(filter.text);
    case 'is':
      return listTest(filter.list, scope);
    case 'has':
      return (element) => searchCss(element, filter.list).length > 0;
    case 'has_text': {
      const [test, cache] = [textTest(filter.text), new Map()];
      return (element) => test(tidy(sourceText(element, cache)));
    }
    case 'has_words': {
      const spaced = (/** @type {string} */ text) =>
        ` ${
          text
            .toLowerCase()
            .match(/[\p{L}\p{N}]+/gu)
            ?.join(' ') ?? text
        } `;
      /** @type {(node: Node) => string} */
      const textOf = (node) => (node instanceof Text ? node.data : [...node.childNodes].map(textOf).join(' '));
      return (element) => spaced(textOf(element)).includes(spaced(filter.words));
    }
    case 'not': {
      const test = listTest(filter.list, scope);
      return (element) => !test(element);
    }
    case 'nth_match': {
      const chosen = searchCss(scope, filter.list)[filter.index - 1];
      return (element) => element === chosen;
    }
  }
}

/** A word of a CSS selector that names no element, and so was probably meant as text. @param {Part[]} parts @returns {string | undefined} */
function unknownTag(parts) {
  const tags = parts
    .flatMap((part) => (part.engine === 'css' ? part.list.flat() : []))
    .flatMap(({ css }) => /^\p{L}[\p{L}\d_]*(?![\w-])/u.exec(css) ?? []);
  return tags.find(
    (tag) =>
      document.createElement(tag) instanceof HTMLUnknownElement &&
      document.createElementNS('http://www.w3.org/2000/svg', tag).constructor === SVGElement &&
      !document.getElementsByTagName(tag).length,
  );
}
