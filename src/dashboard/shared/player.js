// Plays a recording: a video, or timed frames where there was no encoder.
import { h } from './dom.js';

/** @typedef {{ video?: string, frames?: { picture: string, ms: number, caption: string }[], autoplay?: boolean }} Recording */
/** The address that a picture or video can be shown from, once it has one. @typedef {(link: string) => string | undefined} Source */

/** @param {() => void} draw @param {Source} source @returns {(recording: Recording) => import('./dom.js').Shape} */
export function player(draw, source) {
  let [index, timer, hasBegun] = [0, 0, false];
  return ({ video, frames = [], autoplay }) => {
    if (video) return h('video', { controls: true, src: source(video) });
    /** @param {number} to @param {boolean} isPlaying */
    const show = (to, isPlaying) => {
      clearTimeout(timer);
      index = to;
      timer = isPlaying && to + 1 < frames.length ? window.setTimeout(() => show(to + 1, true), frames[to].ms) : 0;
      draw();
    };
    if (autoplay && !hasBegun) queueMicrotask(() => show(0, true));
    hasBegun = true;
    const [shown] = frames.slice(index, index + 10).map(({ picture }) => source(picture));
    return h(
      'figure.reel',
      null,
      h('img', { src: shown, alt: frames[index].caption }),
      frames.length > 1 &&
        h(
          'div.row',
          null,
          h(
            'button',
            { onclick: () => show(timer ? index : (index + 1) % frames.length, !timer) },
            timer ? 'Pause' : 'Play',
          ),
          h('input.grow', {
            type: 'range',
            'aria-label': 'Frame',
            max: frames.length - 1,
            value: index,
            oninput: (/** @type {any} */ event) => show(event.target.valueAsNumber, false),
          }),
        ),
      h('figcaption.dim', null, frames[index].caption),
    );
  };
}
