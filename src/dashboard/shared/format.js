// Numbers, times and outcomes as people read them.
import { h } from './dom.js';

/** Each has a shape of its own, so that colour is not the only sign. @type {Record<string, string>} */
const MARKS = {
  passed: '✓',
  failed: '✕',
  flaky: '≈',
  stopped: '■',
  skipped: '–',
  paused: '‖',
  pending: '○',
  running: '',
};

/** @param {string} outcome @returns {import('./dom.js').Shape} */
export function mark(outcome) {
  return h('span.mark', { class: outcome, role: 'img', 'aria-label': outcome, title: outcome }, MARKS[outcome]);
}

/** @param {number} ms @returns {string} */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

/** @param {string} time @returns {string} */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 24 * 60) return minutes < 60 ? `${minutes} min ago` : `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString([], { month: 'short', day: 'numeric' });
}

/** @param {number} number @param {string} noun @returns {string} */
export function count(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? '' : 's'}`;
}

/** Lines that begin with + or - in their colours. @param {string} text @returns {import('./dom.js').Shape} */
export function diffText(text) {
  return h(
    'pre.diff',
    null,
    text
      .trimEnd()
      .split('\n')
      .map((line) => h('span', { class: { '+': 'added', '-': 'removed' }[line[0]] }, `${line}\n`)),
  );
}
