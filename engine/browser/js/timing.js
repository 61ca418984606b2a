// Waits for the page's own scheduled work, and only when there is some.
//
// A document numbers its timers, and its animation frame requests, in one sequence across all script worlds. A gap in
// the numbers that this library is given therefore means that the page has scheduled something.

/** Long enough for a dialog or menu to open or close. */
const TRANSITION_MS = 400;
/** How long after its load a page may still be hydrating. */
const STARTUP_MS = 3000;
const REVEALING = /^(opacity|visibility|display|transform|translate|scale|height|maxHeight|width)$/;

let lastTimer = 0;
let lastFrameRequest = 0;
/** When the page was last found to have set a timer. */
let timerNoticed = -Infinity;
/** Whether something may be waiting for the next frame. A new document's observers are. */
let frameIsOwed = true;

/** @param {() => void} callback @param {number} ms @returns {number} */
function later(callback, ms) {
  const id = setTimeout(callback, ms);
  if (id > lastTimer + 1) timerNoticed = performance.now();
  return (lastTimer = id);
}

/** @param {() => void} callback @returns {number} */
function onFrame(callback) {
  const id = requestAnimationFrame(callback);
  frameIsOwed ||= id > lastFrameRequest + 1;
  return (lastFrameRequest = id);
}

/** @param {number} ms @returns {Promise<void>} */
function pause(ms) {
  return new Promise((resolve) => {
    later(resolve, ms);
  });
}

/** Resolves after the tasks that are already queued, such as a form's submission. @returns {Promise<void>} */
function nextTask() {
  return pause(0);
}

/** A frame that is off screen gets no animation frames, hence the timer. @returns {Promise<void>} */
function nextFrame() {
  return new Promise((resolve) => {
    onFrame(resolve);
    frameIsOwed = false;
    later(resolve, 50);
  });
}

/** Resolves at the next change of the document, or after `ms`. @param {number} ms @returns {Promise<void>} */
function nextChange(ms) {
  return new Promise((resolve) => {
    const end = () => {
      observer.disconnect();
      clearTimeout(timer);
      resolve();
    };
    const [observer, timer] = [new MutationObserver(end), later(end, ms)];
    observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  });
}

/** Whether the page's scripts may not have taken over its controls yet. @returns {boolean} */
function isStartingUp() {
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType('navigation'));
  if (navigation?.loadEventEnd && performance.now() - navigation.loadEventEnd > STARTUP_MS) return false;
  clearTimeout(later(() => {}, 0));
  return timerNoticed > -Infinity || document.querySelector('script[src], script[type=module]') !== null;
}

/**
 * Gives the timers that the page has lately set the time to fire.
 * @param {{ horizon_ms: number }} args The longest delay of a timer that is waited for.
 * @returns {Promise<boolean>} Whether the page added elements meanwhile.
 */
async function outlastTimers({ horizon_ms: horizonMs }) {
  let hasGrown = false;
  const observer = new MutationObserver((changes) => {
    hasGrown ||= changes.some(({ addedNodes }) => [...addedNodes].some((node) => node instanceof Element));
  });
  observer.observe(document, { subtree: true, childList: true });
  await nextTask();
  await pause(timerNoticed + horizonMs - performance.now());
  observer.disconnect();
  return hasGrown;
}

/** Whether some text is on its way into or out of sight. @returns {boolean} */
function isInTransition() {
  return document.getAnimations().some(
    ({ effect, playState }) =>
      playState === 'running' &&
      effect instanceof KeyframeEffect &&
      Number(effect.getComputedTiming().endTime) <= TRANSITION_MS &&
      !effect.pseudoElement &&
      effect.target?.matches(':not(:hover, :focus, label)') &&
      effect.target.textContent?.trim() &&
      effect
        .getKeyframes()
        .flatMap(Object.keys)
        .some((property) => REVEALING.test(property)),
  );
}

/** Lets the page finish drawing its answer to an action. One that draws at every frame gets until a frame changes nothing. */
async function drawn() {
  const started = performance.now();
  let changed = true;
  const observer = new MutationObserver(() => {
    changed = true;
  });
  observer.observe(document, { subtree: true, childList: true, characterData: true });
  for (let elapsed = 0; elapsed < TRANSITION_MS; elapsed = performance.now() - started) {
    await nextTask();
    cancelAnimationFrame(onFrame(() => {}));
    const isDrawing =
      changed && elapsed < 150 && (frameIsOwed || performance.now() - Math.max(lastStir, lastScroll) < 20);
    if (!isDrawing && !isInTransition()) break;
    changed = false;
    await nextFrame();
  }
  observer.disconnect();
  changeLog.renderTime = performance.now();
}
