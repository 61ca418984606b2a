// CodeceptJS's `I`, for `run_code`. Each command lowers to a step of the test language and runs it before returning,
// which is why commands keep their order with or without `await`.

/** @typedef {Record<string, unknown>} Step */
/** @typedef {string | Record<string, any>} Locator */
/** @typedef {'clickable' | 'field' | 'checkable'} Kind */
/** @typedef {{ elementIndex?: number | 'first' | 'last', ignoreCase?: boolean, ime?: boolean, timeout?: number }} Options */

/** Stands on both sides of a variable's name in what `env` returns. Its value never enters this sandbox. */
const ENV_MARK = '\ue002';

const TAG = new RegExp(
  `^([a-z][a-z\\d]*-[a-z\\d-]+|h[1-6]|${`a abbr address article aside audio b blockquote body br button canvas caption circle code
  dd del details dialog div dl dt em fieldset figcaption figure footer form g head header hr html i iframe img input ins kbd label legend li link main
  mark menu meta meter nav object ol optgroup option output p path picture pre progress rect s script search section select small span strong style sub
  summary sup svg table tbody td template text textarea tfoot th thead time title tr u ul video`
    .split(/\s+/)
    .join('|')})$`,
);

/** The selectors of the enclosing `within` blocks. @type {string[]} */
const scopes = [];
/** The `step.opts` of the command in progress. @type {Options} */
let options = {};
/** The call site of the command in progress, where it is known. @type {number | null} */
let callSite = null;
/** Where steps go instead of being run, while a login is being written down. @type {Step[] | null} */
let collected = null;

class StepOptions {
  /** @param {Options} given */
  constructor(given) {
    this.given = given;
  }
}

/** Any value as text in which `${` is not a variable. @param {unknown} value @returns {string} */
function literal(value) {
  if (value === undefined || value === null) throw new TypeError('an argument is missing');
  return String(value)
    .replaceAll('${', '\\${')
    .replace(/\ue002(\w+)\ue002/g, (_, name) => `\${env.${name}}`);
}

/** @param {unknown} value @returns {unknown} */
function literals(value) {
  return JSON.parse(JSON.stringify(value ?? null), (_, each) => (typeof each === 'string' ? literal(each) : each));
}

/** @param {unknown} text @returns {string} */
function quoted(text) {
  return `"${String(text).replace(/[\\"]/g, '\\$&')}"`;
}

/** A locator as a selector. Plain words are fuzzy; without a `kind`, only if they are not the names of tags. @param {Locator} locator @param {Kind} [kind] @returns {string} */
function lower(locator, kind) {
  if (typeof locator === 'string') {
    const text = locator.trim();
    if (/^\{.*\}$/s.test(text)) return lower(JSON.parse(text), kind);
    const ref = /^(?:@|\[|\[?ref=)?(e\d+)\]?$/.exec(text);
    if (ref) return `ref=${ref[1]}`;
    const isSelector =
      /^([#.][\p{L}_\\-]|\[[\w-]+\s*[\]=~|^$*]|\(*\.?\/\/|\.\/|(css|xpath|text|role|label|placeholder|alt|title|id|data-test[\w-]*)=)/u.test(
        text,
      ) || /^[a-z][\w-]*(\[.*\]|:(has|text|nth|visible|first|last|not)\b)| >> /.test(text);
    const tags = [...text.replace(/\[.*?\]|\(.*?\)/g, '').matchAll(/(?:^|[\s>+~,])([^\s>+~,.#:*[]+)/g)];
    const isCss = !kind && tags.every(([, tag]) => TAG.test(tag));
    return isSelector || isCss || /^["']/.test(text) ? text : `${kind ?? 'element'}=${quoted(text)}`;
  }
  const [[key, value] = []] = Object.entries(locator ?? {});
  if (locator?.role) {
    const name = locator.name ?? locator.text;
    return `role=${locator.role}${name === undefined ? '' : locator.exact ? `[name=${quoted(name)}]` : `[name*=${quoted(name)} i]`}`;
  }
  switch (key) {
    case 'css':
    case 'pw':
    case 'frame':
      return value;
    case 'xpath':
      return `xpath=${value}`;
    case 'ref':
      return `ref=${value}`;
    case 'id':
    case 'label':
    case 'text':
    case 'placeholder':
      return `${key}=${quoted(value)}`;
    case 'name':
      return `[name=${quoted(value)}]`;
    case 'shadow':
      return value.join(' >> ');
    default:
      throw new TypeError(`${JSON.stringify(locator)} is not a locator`);
  }
}

/** @param {Locator} locator @param {Locator} [context] @param {Kind} [kind] @returns {string} */
function selector(locator, context, kind) {
  const own = lower(locator, kind);
  const index = { first: 1, last: -1 }[/** @type {'first'} */ (options.elementIndex)] ?? options.elementIndex;
  const nth = typeof index === 'number' ? [`nth=${index > 0 ? index - 1 : index}`] : [];
  const outer = own.startsWith('ref=') ? [] : [...scopes, ...(context ? [lower(context)] : [])];
  return literal([...outer, own, ...nth].join(' >> '));
}

/** Where to look for text. @param {Locator} [context] @returns {string} */
function area(context) {
  return context ? selector(context) : literal(scopes.join(' >> ') || 'body');
}

/** @param {Step} step @returns {any} */
function run(step) {
  if (collected) return void collected.push({ ...step, timeout: step.timeout ?? options.timeout });
  const request = {
    step: { ...step, timeout: step.timeout ?? options.timeout },
    tolerated: tolerance > 0,
    site: callSite,
  };
  const { value, error } = JSON.parse(host.step(JSON.stringify(request)));
  if (error) throw Object.assign(new Error(error), { name: 'StepFailure' });
  return value;
}

/** @param {Step} assertion @param {number} [timeout] */
const check = (assertion, timeout) => run({ action: 'assert', assertion, timeout });
/** @param {Step} what @returns {any} */
const grab = (what) => run({ action: 'capture', into: 'grabbed', ...what });
/** @param {Locator} locator @param {Locator} [context] @param {Step} [how] */
const click = (locator, context, how) =>
  run({ action: 'click', selector: selector(locator, context, 'clickable'), ...how });
/** @param {Locator} field @param {unknown} text @param {Locator} [context] @param {Step} [how] */
const fill = (field, text, context, how) =>
  run({ action: 'type', selector: selector(field, context, 'field'), text: literal(text), ime: options.ime, ...how });
/** @param {unknown} value @returns {string | string[]} */
const oneOrMany = (value) => (Array.isArray(value) ? value.map(literal) : literal(value));

/** @param {unknown} text @param {Locator} [context] @returns {Step} */
function hasText(text, context) {
  if (!options.ignoreCase) return { type: 'element_contains_text', selector: area(context), expected: literal(text) };
  return {
    type: 'element_text_matches',
    selector: area(context),
    expected: literal(`(?i)${String(text).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}`),
  };
}

/** The checks that each have a `see` and a `dontSee` command. @type {Record<string, [string, (...args: any[]) => Step]>} */
const CHECKS = {
  '': ['text, context?', hasText],
  Element: [
    'locator, context?',
    (locator, context) => ({ type: 'element_visible', selector: selector(locator, context), any: true }),
  ],
  ElementInDOM: ['locator', (locator) => ({ type: 'element_exists', selector: selector(locator) })],
  InField: [
    'field, value',
    (field, value) => ({
      type: 'element_value',
      selector: selector(field, undefined, 'field'),
      expected: literal(value),
    }),
  ],
  InCurrentUrl: ['part', (part) => ({ type: 'url_contains', expected: literal(part) })],
  CurrentUrlEquals: ['url', (url) => ({ type: 'url_equals', expected: literal(url) })],
  InPopup: ['text', (text) => ({ type: 'dialog_contains', expected: literal(text) })],
  Request: ['url, {method, status}?', (url, more) => ({ type: 'request_made', url: literal(url), ...more })],
  Download: [
    'name?, text?',
    (name, text) => ({ type: 'downloaded', expected: name && literal(name), contains: text && literal(text) }),
  ],
  AriaSnapshot: [
    'lines, context?',
    (lines, context) => ({ type: 'aria_snapshot', selector: area(context), expected: literal(lines) }),
  ],
  Attribute: [
    'locator, name, value?',
    (locator, name, value) => ({
      type: 'element_attribute',
      selector: selector(locator),
      attribute: literal(name),
      expected: value === undefined ? value : literal(value),
    }),
  ],
  State: [
    'locator, state',
    (locator, state) => ({ type: 'element_state', selector: selector(locator), expected: state }),
  ],
  InTitle: ['text', (text) => ({ type: 'title_contains', expected: literal(text) })],
  CheckboxIsChecked: [
    'field',
    (field) => ({ type: 'element_state', selector: selector(field, undefined, 'checkable'), expected: 'checked' }),
  ],
};

/** Every command, with its parameters. @type {Record<string, [string, (...args: any[]) => unknown]>} */
const COMMANDS = {
  do: [
    'plainEnglishSteps',
    (text) =>
      JSON.parse(host.english(String(text).replace(/\ue002(\w+)\ue002/g, (_, name) => `\${env.${name}}`))).forEach(run),
  ],
  amOnPage: ['url, status?', (url, status) => run({ action: 'navigate', url: literal(url), status })],
  refreshPage: ['', () => run({ action: 'reload' })],
  goBack: ['', () => run({ action: 'back' })],
  goForward: ['', () => run({ action: 'forward' })],
  resizeWindow: ['width, height', (width, height) => run({ action: 'resize', width, height })],
  scrollTo: [
    'locator, x?, y?',
    (...args) => {
      const [locator, x, y] = typeof args[0] === 'number' ? [null, ...args] : args;
      return run({ action: 'scroll', selector: locator ? selector(locator) : undefined, x, y });
    },
  ],
  switchTo: ['frame?', (frame) => run({ action: 'switch_frame', selector: frame ? selector(frame) : undefined })],
  openNewTab: ['', () => run({ action: 'open_tab' })],
  switchToNextTab: ['n?', (n = 1) => run({ action: 'switch_tab', offset: n })],
  switchToPreviousTab: ['n?', (n = 1) => run({ action: 'switch_tab', offset: -n })],
  closeCurrentTab: ['', () => run({ action: 'close_tab' })],

  click: ['locator, context?', (locator, context) => click(locator, context)],
  doubleClick: ['locator, context?', (locator, context) => click(locator, context, { count: 2 })],
  rightClick: ['locator, context?', (locator, context) => click(locator, context, { button: 'right' })],
  forceClick: ['locator, context?', (locator, context) => click(locator, context, { force: true })],
  moveCursorTo: [
    'locator, x?, y?',
    (locator, x, y) =>
      run({
        action: 'hover',
        selector: selector(locator, undefined, 'clickable'),
        position: x || y ? { x: x ?? 0, y: y ?? 0 } : undefined,
      }),
  ],
  dragAndDrop: [
    'from, to',
    (from, to) =>
      run({
        action: 'drag',
        selector: selector(from, undefined, 'clickable'),
        to: selector(to, undefined, 'clickable'),
      }),
  ],

  fillField: ['field, value, context?', (field, value, context) => fill(field, value, context)],
  appendField: ['field, value, context?', (field, value, context) => fill(field, value, context, { clear: false })],
  clearField: ['field, context?', (field, context) => fill(field, '', context)],
  selectOption: [
    'select, option, context?',
    (select, option, context) =>
      run({ action: 'select', selector: selector(select, context, 'field'), option: oneOrMany(option) }),
  ],
  checkOption: [
    'field, context?',
    (field, context) => run({ action: 'check', selector: selector(field, context, 'checkable') }),
  ],
  uncheckOption: [
    'field, context?',
    (field, context) => run({ action: 'uncheck', selector: selector(field, context, 'checkable') }),
  ],
  attachFile: [
    'field, path, context?',
    (field, path, context) =>
      run({ action: 'upload', selector: selector(field, context, 'clickable'), files: oneOrMany(path) }),
  ],
  pressKey: ['key', (key) => run({ action: 'press', key: literal(Array.isArray(key) ? key.join('+') : key) })],
  type: [
    'text, delayMs?',
    (text, delay) =>
      run({
        action: 'keys',
        text: literal(Array.isArray(text) ? text.join('') : text),
        delay: delay ? delay / 1000 : undefined,
      }),
  ],
  acceptPopup: [
    'text?',
    (text) => run({ action: 'dialog', accept: true, text: text === undefined ? undefined : literal(text) }),
  ],
  cancelPopup: ['', () => run({ action: 'dialog', accept: false })],

  ...Object.fromEntries(
    Object.entries(CHECKS).flatMap(([name, [parameters, claim]]) => [
      [`see${name}`, [parameters, (/** @type {unknown[]} */ ...args) => check(claim(...args))]],
      [`dontSee${name}`, [parameters, (/** @type {unknown[]} */ ...args) => check({ ...claim(...args), not: true })]],
    ]),
  ),
  dontSeeConsoleErrors: [
    'ignore?',
    (ignore) => check({ type: 'no_console_errors', ignore: ignore && oneOrMany(ignore) }),
  ],
  seeScreenshotMatches: [
    'name, {selector, mask, threshold, fullPage, update}?',
    (name, { selector: locator, mask, threshold, fullPage, update } = {}) =>
      check({
        type: 'screenshot_matches',
        name: literal(name),
        selector: locator && selector(locator),
        mask: mask && [mask].flat().map((each) => selector(each)),
        threshold,
        full_page: fullPage,
        update,
      }),
  ],
  seeTextEquals: [
    'text, context?',
    (text, context) => check({ type: 'element_text_equals', selector: area(context), expected: literal(text) }),
  ],
  seeTitleEquals: ['text', (text) => check({ type: 'title_equals', expected: literal(text) })],
  seeNumberOfElements: [
    'locator, count',
    (locator, count) => check({ type: 'element_count', selector: selector(locator), expected: count }),
  ],
  seeNumberOfVisibleElements: [
    'locator, count',
    (locator, count) =>
      check({ type: 'element_count', selector: `${selector(locator)} >> visible=true`, expected: count }),
  ],

  wait: ['seconds', (seconds) => run({ action: 'wait', duration: seconds })],
  waitForElement: ['locator, seconds?', (locator, seconds) => check(CHECKS.ElementInDOM[1](locator), seconds)],
  waitForVisible: ['locator, seconds?', (locator, seconds) => check(CHECKS.Element[1](locator), seconds)],
  waitForInvisible: [
    'locator, seconds?',
    (locator, seconds) => check({ type: 'element_hidden', selector: selector(locator) }, seconds),
  ],
  waitForEnabled: [
    'locator, seconds?',
    (locator, seconds) => check({ type: 'element_state', selector: selector(locator), expected: 'enabled' }, seconds),
  ],
  waitForText: [
    'text, seconds?, context?',
    (text, seconds, context) => check(hasText(text, context), seconds ?? undefined),
  ],
  waitInUrl: ['part, seconds?', (part, seconds) => check(CHECKS.InCurrentUrl[1](part), seconds)],

  grabTextFrom: ['locator', (locator) => grab({ from: 'text', selector: selector(locator) })],
  grabTextFromAll: ['locator', (locator) => grab({ from: 'text', selector: selector(locator), all: true })],
  grabValueFrom: ['locator', (locator) => grab({ from: 'value', selector: selector(locator, undefined, 'field') })],
  grabAttributeFrom: [
    'locator, name',
    (locator, name) => grab({ from: 'attribute', selector: selector(locator), key: literal(name) }),
  ],
  grabHTMLFrom: ['locator', (locator) => grab({ from: 'html', selector: selector(locator) })],
  grabNumberOfVisibleElements: [
    'locator',
    (locator) => grab({ from: 'count', selector: `${selector(locator)} >> visible=true` }),
  ],
  grabCurrentUrl: ['', () => grab({ from: 'url' })],
  grabTitle: ['', () => grab({ from: 'title' })],
  grabSource: ['', () => grab({ from: 'source' })],
  grabAriaSnapshot: ['locator?', (locator) => grab({ from: 'aria', selector: area(locator) })],
  grabBrowserLogs: ['', () => grab({ from: 'console' })],
  grabCookie: [
    'name?',
    (name) => (name ? grab({ from: 'cookie', key: literal(name), all: true })[0] : grab({ from: 'cookie' })),
  ],

  emulate: [
    '{viewport, locale, timezone, colorScheme, permissions, geolocation}',
    ({ colorScheme, ...rest }) => run({ action: 'emulate', ...rest, color_scheme: colorScheme }),
  ],
  mockRequest: [
    'url, {method, status, headers, body, json}?',
    (url, reply) => run({ action: 'mock', url: literal(url), .../** @type {object} */ (literals(reply)) }),
  ],
  blockRequests: ['url', (url) => run({ action: 'block', url: literal(url) })],
  stopMocking: ['url?', (url) => run({ action: 'unmock', url: url && literal(url) })],
  login: [
    'account, () => { steps that end with a check }',
    (account, body) => {
      /** @type {Step[]} */
      const steps = (collected = []);
      try {
        if (body.constructor !== Function) throw new TypeError('the function of I.login must not be async');
        body();
      } finally {
        collected = null;
      }
      const last = steps.pop();
      if (!last?.assertion)
        throw new TypeError('the last command of I.login must be a check that holds only while signed in');
      return run({ action: 'login', account: literal(account), steps, check: last.assertion, timeout: last.timeout });
    },
  ],
  grabDownload: ['', () => grab({ from: 'download' })],
  executeScript: [
    'fn, ...args',
    (code, ...args) => run({ action: 'script', code: String(code), args: args.length ? literals(args) : undefined }),
  ],
  saveScreenshot: [
    'name, fullPage?',
    (name, fullPage) => run({ action: 'screenshot', name: literal(name ?? 'screenshot'), full_page: fullPage }),
  ],
  setCookie: [
    'cookie',
    (cookies) => [cookies].flat().forEach((cookie) => run({ action: 'set_cookie', cookie: literals(cookie) })),
  ],
  clearCookie: ['name?', (name) => run({ action: 'clear_cookies', cookie: name ? literal(name) : undefined })],
};

/**
 * Runs the command `name`. A last argument from `step.opts` or `step.timeout` is taken as its options.
 * @param {string} name @param {unknown[]} args @param {number | null} site @returns {unknown}
 */
function runCommand(name, args, site) {
  options = args.at(-1) instanceof StepOptions ? /** @type {StepOptions} */ (args.pop()).given : {};
  callSite = site;
  return COMMANDS[name][1](...args);
}
