// While a session is recorded: when each part of the page changed, relative to the last input.

/** A change that comes later than this after an input is not taken for its effect. */
const MAX_EFFECT_DELAY_MS = 3500;
/** A change this soon after typing is part of the input event itself. */
const IMMEDIATE_EFFECT_MS = 40;
/** Elements that appear and disappear on their own timers, without changing what a step would act on. */
const TRANSIENT_ELEMENT =
  '[role=alert], [role=status], [role=tooltip], [role=dialog], [role=menu], [role=listbox], [role=progressbar], [aria-live], time, relative-time';

const changeLog = {
  /** @type {MutationObserver | null} */
  observer: null,
  inputTime: -Infinity,
  isAfterTyping: false,
  /** When a step last found its element. A replay waits for every change up to then. */
  stepTime: -Infinity,
  /** When the page was last rendered for a response. */
  renderTime: -Infinity,
  /** The times at which content changed since the last input. @type {number[]} */
  contentChangeTimes: [],
  /** @type {WeakMap<Node, number>} */
  insertionTimes: new WeakMap(),
  /** @type {WeakMap<Node, number>} */
  textChangeTimes: new WeakMap(),
  /** @type {WeakMap<Node, number>} */
  attributeChangeTimes: new WeakMap(),
};

function startChangeLog() {
  if (changeLog.observer) return;
  changeLog.observer = new MutationObserver((records) => records.forEach(logMutation));
  const attributeFilter = ['hidden', 'open', 'class', 'style'];
  changeLog.observer.observe(document, { subtree: true, childList: true, characterData: true, attributeFilter });
  for (const type of ['pointerdown', 'keydown', 'input']) addEventListener(type, logInput, { capture: true });
}

/** @param {Event} event */
function logInput(event) {
  changeLog.inputTime = performance.now();
  changeLog.isAfterTyping = event instanceof InputEvent;
  changeLog.contentChangeTimes = [];
}

/** @param {MutationRecord} record */
function logMutation({ type, target, addedNodes, removedNodes }) {
  const now = performance.now();
  const element = target instanceof Element ? target : target.parentElement;
  if (!element) return;
  if (type === 'attributes') changeLog.attributeChangeTimes.set(element, now);
  if (type === 'characterData') changeLog.textChangeTimes.set(element, now);
  for (const node of addedNodes) {
    if (node instanceof Element) changeLog.insertionTimes.set(node, now);
    else changeLog.textChangeTimes.set(element, now);
  }

  const times = changeLog.contentChangeTimes;
  if (now - changeLog.inputTime > MAX_EFFECT_DELAY_MS || now - (times.at(-1) ?? -Infinity) < 10) return;
  if (element.closest('head') || element.closest(TRANSIENT_ELEMENT)?.matches(':not([role=dialog])')) return;
  const modal = document.querySelector(':modal, [aria-modal=true]');
  if (modal?.checkVisibility() && !modal.contains(element)) return;
  /** @param {Node} node */
  const isContent = (node) =>
    !!node.textContent?.trim() &&
    !(
      node instanceof Element &&
      (NEVER_RENDERED.has(node.localName) ||
        node.matches(TRANSIENT_ELEMENT) ||
        node.querySelector('[role=dialog], [role=alert], [role=tooltip], [role=menu], [role=listbox]'))
    );
  // A filter may hide rows instead of removing them.
  const isRowToggled = type === 'attributes' && changeLog.isAfterTyping && !element.checkVisibility();
  if (type === 'characterData' || isRowToggled || [...addedNodes, ...removedNodes].some(isContent)) times.push(now);
}

/** Returns when `element` was inserted or its text was changed. @param {Element} element @returns {number} */
function getContentChangeTime(element) {
  let time = changeLog.textChangeTimes.get(element) ?? -Infinity;
  for (let each = /** @type {Element | null} */ (element); each; each = parentOf(each)) {
    time = Math.max(time, changeLog.insertionTimes.get(each) ?? -Infinity);
  }
  return time;
}

/** Whether the content of `element` is an effect of the last input, or of a navigation. @param {Element} element @returns {boolean} */
function isChangedSinceInput(element) {
  return getContentChangeTime(element) >= changeLog.inputTime;
}

/** Whether an attribute that could reveal `element` changed since the last input. @param {Element} element @returns {boolean} */
function isRevealedSinceInput(element) {
  const isChanged = (/** @type {Element} */ each) =>
    (changeLog.attributeChangeTimes.get(each) ?? -Infinity) >= changeLog.inputTime;
  const changed = closestRendered(element, isChanged);
  return changed !== null && changed !== document.body && changed !== document.documentElement;
}

/**
 * Returns how many milliseconds after the last input the page changed while no step was waiting for it, or null.
 * A replay has no pause between calls, so it would act before that change.
 * @returns {number | null}
 */
function takeLateChangeDelay() {
  const { inputTime, isAfterTyping, stepTime, renderTime, contentChangeTimes } = changeLog;
  const awaitedTime = Math.max(stepTime, isAfterTyping ? inputTime + IMMEDIATE_EFFECT_MS : renderTime);
  const lateTime = contentChangeTimes.find((time) => time > awaitedTime);
  changeLog.contentChangeTimes = [];
  return lateTime === undefined ? null : Math.round(lateTime - inputTime);
}
