// A page's live picture, and a person's mouse and keyboard on it.
import { api, send, withQuery } from './api.js';
import { h } from './shared/dom.js';

/** A press that moves further than this, in pixels, is a drag. */
const DRAG_PIXELS = 6;
const MODIFIERS = ['Control', 'Alt', 'Meta', 'Shift'];

/** @typedef {{ x: number, y: number }} Point */

/**
 * Asks for the next picture only while the last one is on a visible page, so none is taken for nobody.
 * @param {import('./parts.js').Context} context @param {import('./parts.js').Session} session @param {number} pauseMs
 * @returns {(props?: Record<string, any>) => import('./shared/dom.js').Shape}
 */
export function livePicture({ draw, signal }, { id, process }, pauseMs) {
  let [url, element] = ['', /** @type {Element | null} */ (null)];
  const follow = async () => {
    while (!signal.aborted && element?.isConnected) {
      const asked = document.hidden
        ? null
        : send(withQuery(`GET /api/sessions/${id}/picture`, { process: process.id }));
      const blob = await asked?.then((reply) => reply.blob()).catch(() => null);
      if (blob) {
        const old = url;
        url = URL.createObjectURL(blob);
        draw();
        setTimeout(() => URL.revokeObjectURL(old), 1000);
      }
      await new Promise((resolve) => {
        setTimeout(resolve, blob ? pauseMs : 300);
      });
    }
    URL.revokeObjectURL(url);
  };
  const ref = (/** @type {Element} */ made) => {
    [element, url] = [made, ''];
    follow();
  };
  // A picture has no size of its own while the next one loads.
  const onload = (/** @type {any} */ { target }) => {
    target.dataset.width = target.naturalWidth;
  };
  return (props) =>
    h(
      'div.screen',
      { ...props, key: id, ref },
      url
        ? h('img', { src: url, onload, alt: 'The page, live', draggable: 'false' })
        : h('span.dim', null, 'Waiting for a picture…'),
    );
}

/** Where an event is on the page that the picture shows. @param {any} event @returns {Point} */
export function pointOf({ currentTarget, clientX, clientY }) {
  const [picture, box] = [currentTarget.querySelector('img'), currentTarget.getBoundingClientRect()];
  const scale = (picture?.dataset.width ?? 0) / box.width;
  return { x: (clientX - box.x) * scale, y: (clientY - box.y) * scale };
}

/** Sends input in the order that it was given. @param {import('./parts.js').Context} context @param {import('./parts.js').Session} session */
export function inputQueue({ attempt, sessions }, { id, process }) {
  let [last, waiting] = [Promise.resolve(), 0];
  return {
    isBusy: () => waiting > 0,
    drained: () => last,
    /** @param {Record<string, unknown>} input @param {(reply: any) => void} [then] */
    push(input, then) {
      const isTold = input.action !== 'move';
      waiting++;
      last = last
        .then(() => api(`POST /api/sessions/${id}/input`, { process: process.id }, { input }))
        .then(then, (error) => {
          if (isTold) attempt(() => Promise.reject(error));
        })
        .finally(() => {
          waiting--;
          if (isTold) sessions.refresh();
        });
    },
  };
}

/** @param {MouseEvent | KeyboardEvent} event @returns {string[]} */
const held = (event) => MODIFIERS.filter((name) => event.getModifierState(name));

/** The handlers that make a picture act like its page. @param {ReturnType<typeof inputQueue>} queue @param {(at: Point, options: string[]) => void} offer Gets the options of a `<select>`. */
export function controls(queue, offer) {
  let pressed = /** @type {Point | null} */ (null);
  return {
    onmousedown: (/** @type {MouseEvent} */ event) => {
      pressed = event.button === 0 ? pointOf(event) : null;
    },
    onmousemove: (/** @type {MouseEvent} */ event) => {
      if (!event.buttons && !queue.isBusy()) queue.push({ action: 'move', at: pointOf(event) });
    },
    onmouseup(/** @type {MouseEvent} */ event) {
      const [at, to] = [pressed, pointOf(event)];
      pressed = null;
      if (at && Math.hypot(to.x - at.x, to.y - at.y) > DRAG_PIXELS) queue.push({ action: 'drag', at, to });
      else if (at)
        queue.push(
          { action: 'click', at, count: event.detail, modifiers: held(event) },
          ({ options }) => options && offer(at, options),
        );
    },
    onwheel(/** @type {WheelEvent} */ event) {
      event.preventDefault();
      if (!queue.isBusy())
        queue.push({ action: 'scroll', at: pointOf(event), by: { x: event.deltaX, y: event.deltaY } });
    },
    onpaste: (/** @type {ClipboardEvent} */ event) =>
      queue.push({ action: 'type', text: event.clipboardData?.getData('text') ?? '' }),
    onkeydown(/** @type {KeyboardEvent} */ event) {
      const isShortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState('AltGraph');
      if (
        [...MODIFIERS, 'AltGraph', 'CapsLock', 'Dead', 'Unidentified'].includes(event.key) ||
        (isShortcut && event.key === 'v')
      )
        return;
      event.preventDefault();
      if (event.key === 'Escape' && event.shiftKey) /** @type {HTMLElement} */ (event.currentTarget).blur();
      else if ([...event.key].length === 1 && !isShortcut) queue.push({ action: 'type', text: event.key });
      else queue.push({ action: 'press', key: [...held(event), event.key].join('+') });
    },
  };
}
