// Decides when and where an element can be clicked, and makes sure that the click lands on it.

/** How long after a scroll or an inline style change the page may still be moving by script. */
const RESTLESS_MS = 100;
/** How long to wait for movement by script, which gives no sign of whether it will ever end. */
const ENDLESS_MS = 2000;
/** An element that creeps less than this in two frames is still under the mouse when the click lands. */
const STILL_PIXELS = 1;
const EDGES = /** @type {const} */ (['left', 'top', 'right', 'bottom']);
const PAINT_ONLY =
  /^(offset|computedOffset|easing|composite|opacity|visibility|filter|fill|stroke|outline|background|backdrop)|color$|shadow$|radius$/i;
const OWN_BOX_ONLY = /^(transform|translate|scale|rotate)/;
const POINTER_EVENTS = [
  'pointerdown',
  'mousedown',
  'pointerup',
  'mouseup',
  'click',
  'auxclick',
  'dblclick',
  'contextmenu',
];

let lastStir = -Infinity;
let lastScroll = -Infinity;
/** @type {WeakMap<Element, number>} */
const movingSince = new WeakMap();
/** The click that is on its way. @type {{ target: Element, arrived: boolean, stolenBy: string | null } | null} */
let expectedClick = null;

/** Listens before the page's own scripts do. Adding a listener twice is harmless, and `document.open` drops them all. */
function listen() {
  addEventListener('scroll', noteScroll, { capture: true, passive: true });
  addEventListener('resize', stir, { capture: true, passive: true });
  for (const type of ['keydown', 'beforeinput']) addEventListener(type, guardTyping, { capture: true });
  for (const type of POINTER_EVENTS) addEventListener(type, guardClick, { capture: true });
}

function stir() {
  lastStir = performance.now();
}

function noteScroll() {
  lastScroll = performance.now();
}

/** Swallows a click that something else got in the way of since the hit test. @param {Event} event */
function guardClick(event) {
  if (!expectedClick || !event.isTrusted) return;
  if (!expectedClick.arrived) {
    const path = event.composedPath();
    expectedClick.arrived = true;
    if (!path.includes(expectedClick.target))
      expectedClick.stolenBy = path[0] instanceof Element ? preview(path[0]) : 'the page';
  }
  if (expectedClick.stolenBy) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

/** @returns {Promise<string | null>} Why the last click did not reach its target, if it did not. */
async function clickOutcome() {
  const click = expectedClick;
  expectedClick = null;
  await nextTask();
  if (click?.stolenBy) return `${click.stolenBy} got in the way of the click`;
  return click && !click.arrived ? 'the page did not receive the click' : null;
}

/** @param {Element} element @returns {Promise<boolean>} */
async function isMoving(element) {
  let mayMove = performance.now() - Math.max(lastStir, lastScroll) < RESTLESS_MS;
  const roots = new Set([document]);
  for (let each = /** @type {Element | null} */ (element); each; each = renderedParent(each))
    roots.add(/** @type {Document} */ (each.getRootNode()));
  for (const { effect, playState, timeline } of [...roots].flatMap((root) => root.getAnimations())) {
    if (
      playState !== 'running' ||
      !(effect instanceof KeyframeEffect) ||
      !effect.target ||
      timeline !== document.timeline
    )
      continue;
    const moved = effect
      .getKeyframes()
      .flatMap(Object.keys)
      .filter((property) => !PAINT_ONLY.test(property));
    if (!moved.length || effect.getComputedTiming().endTime === Infinity) continue;
    if (!effect.pseudoElement && encloses(effect.target, element)) return true;
    mayMove ||= moved.some((property) => !OWN_BOX_ONLY.test(property));
  }
  if (!mayMove) return false;
  const before = element.getBoundingClientRect();
  await nextFrame();
  const scrolled = lastScroll;
  await nextFrame();
  // A scroll that goes on does so in every frame.
  if (lastScroll === scrolled) lastScroll = -Infinity;
  const after = element.getBoundingClientRect();
  if (EDGES.every((edge) => Math.abs(after[edge] - before[edge]) < STILL_PIXELS)) {
    movingSince.delete(element);
    return false;
  }
  if (!movingSince.has(element)) movingSince.set(element, performance.now());
  return performance.now() - (movingSince.get(element) ?? 0) < ENDLESS_MS;
}

/** @param {Point} point @returns {Element | null} */
function elementAt({ x, y }) {
  let hit = document.elementFromPoint(x, y);
  while (hit?.shadowRoot) {
    const inner = hit.shadowRoot.elementFromPoint(x, y);
    if (!inner || inner === hit) break;
    hit = inner;
  }
  return hit;
}

/** The points worth trying, among those in the viewport. @param {Element} element @param {Point | null} offset @returns {Point[]} */
function pointsOn(element, offset) {
  const whole = element.getBoundingClientRect();
  if (offset) return [{ x: whole.left + offset.x, y: whole.top + offset.y }];
  const contents = new Range();
  contents.selectNodeContents(element);
  const boxes = [...element.getClientRects(), ...(whole.width ? [] : contents.getClientRects())];
  return boxes.slice(0, 8).flatMap((box) => {
    const [left, top, right, bottom] = [
      Math.max(box.left, 0),
      Math.max(box.top, 0),
      Math.min(box.right, innerWidth),
      Math.min(box.bottom, innerHeight),
    ];
    return right - left >= 1 && bottom - top >= 1 ? [{ x: (left + right) / 2, y: (top + bottom) / 2 }] : [];
  });
}

/**
 * A point at which the mouse would reach `element`, scrolling it clear of sticky bars if need be.
 * @param {Element} element @param {{ offset: Point | null, scroll: boolean }} how @returns {Point | string} The point, or what is in the way.
 */
function aimAt(element, { offset, scroll }) {
  let obstacle = 'it is outside the viewport';
  /** @type {(ScrollLogicalPosition | null)[]} */
  const alignments = scroll ? [null, 'center', 'end', 'start'] : [null];
  // A frame cannot tell whether its parent shows it.
  if (scroll && window !== window.top)
    element.scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
  for (const block of alignments) {
    if (block) element.scrollIntoView({ block, inline: 'center', behavior: 'instant' });
    for (const point of pointsOn(element, offset)) {
      const hit = elementAt(point);
      if (encloses(element, hit) || (hit && encloses(hit, element) && hit.shadowRoot && isSlottedText(hit, element)))
        return point;
      if (hit)
        obstacle = `it is covered by ${preview(closestRendered(hit, (each) => each.id || roleOf(each) === 'dialog') ?? hit)}`;
    }
  }
  return obstacle;
}

/** Bare text in a slot hit-tests as the shadow host, though the click goes through the slot. @param {Element} host @param {Element} element @returns {boolean} */
function isSlottedText(host, element) {
  return [...host.childNodes].some((child) => child instanceof Text && encloses(element, child.assignedSlot));
}

/** What stands in for `element` under the mouse: its label if it is a styled checkbox, or the button that it is part of. @param {Element} element @returns {Element[]} */
function standIns(element) {
  if (element.matches('input[type=checkbox], input[type=radio], input[type=file]'))
    return [element, ...labelsOf(element)];
  const button =
    getComputedStyle(element).pointerEvents === 'none' && element.parentElement?.closest('button, a, [role=button], g');
  return button ? [button] : [element];
}

/**
 * Waits until the element is visible, enabled, still and not covered.
 * @param {Element} element @param {{ offset: Point | null, scroll: boolean, press: boolean }} how @returns {Promise<Verdict>}
 */
async function pointerTarget(element, how) {
  const targets = standIns(element).filter(isVisible);
  if (!targets.length) return { wait: { why: `${preview(element)} is not visible`, missing: true } };
  if (how.press && isDisabled(element)) return { wait: { why: `${preview(element)} is disabled` } };
  if (await isMoving(targets[0])) return { wait: { why: `${preview(element)} is moving` } };
  let obstacle = '';
  for (const target of targets) {
    const point = aimAt(target, how);
    if (typeof point === 'string') {
      obstacle ||= point;
      continue;
    }
    listen();
    const swallowsEvents = isFrame(target) || target.matches('embed, object');
    expectedClick = how.press && !swallowsEvents ? { target, arrived: false, stolenBy: null } : null;
    return { ok: { point, handle: handles.idOf(element), is_new: how.press && isStartingUp() } };
  }
  return { wait: { why: `${preview(element)} cannot be reached: ${obstacle}` } };
}

/** Moves a point from a frame's viewport to this document's. @param {{ owner: number, point: Point }} args @returns {Promise<Verdict>} */
async function liftPoint({ owner, point }) {
  const frame = handles.get(owner);
  if (!(frame instanceof HTMLElement)) return { wait: { why: 'its frame is gone' } };
  if (await isMoving(frame)) return { wait: { why: 'its frame is moving' } };
  const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
  const offset = {
    x: (frame.clientLeft + parseFloat(style.paddingLeft) + point.x) * (box.width / frame.offsetWidth),
    y: (frame.clientTop + parseFloat(style.paddingTop) + point.y) * (box.height / frame.offsetHeight),
  };
  const lifted = aimAt(frame, { offset, scroll: true });
  return typeof lifted === 'string' ? { wait: { why: `its frame cannot be reached: ${lifted}` } } : { ok: lifted };
}
