// Small charts over time.
import { h } from './shared/dom.js';

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [340, 132, 42, 6, 114];

/** @typedef {{ time: string, value: number | null, failed?: number }} Point */
/** @typedef {{ label: string, format: (value: number) => string, most?: number, from: number, to: number, isHourly: boolean }} Axes */

/** The next of 2, 4, 6, 8 or 10 times a power of ten. @param {number} value @returns {number} */
function roundUp(value) {
  const unit = 2 * 10 ** Math.max(Math.floor(Math.log10(value)), 0);
  return Math.max(Math.ceil(value / unit) * unit, 2);
}

/**
 * @param {Point[]} points @param {Axes} axes
 * @param {(x: (time: string) => number, y: (value: number) => number, title: (point: Point) => import('./shared/dom.js').Shape) => import('./shared/dom.js').Child} marks
 * @returns {import('./shared/dom.js').Shape}
 */
function chart(points, { label, format, most, from, to, isHourly }, marks) {
  const top = most ?? roundUp(Math.max(1, ...points.map(({ value }) => value ?? 0)));
  const x = (/** @type {string} */ time) => LEFT + 10 + ((Date.parse(time) - from) / (to - from)) * (WIDTH - LEFT - 20);
  const y = (/** @type {number} */ value) => BOTTOM - (value / top) * (BOTTOM - TOP);
  const when = (/** @type {string | number} */ time) =>
    new Date(time).toLocaleString(
      [],
      isHourly ? { weekday: 'short', hour: 'numeric' } : { month: 'short', day: 'numeric' },
    );
  const title = (/** @type {Point} */ { time, value, failed }) =>
    h('title', null, `${when(time)}: ${format(value ?? 0)}${failed ? `, ${failed} failed` : ''}`);
  return h(
    'svg.chart',
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': label },
    [0, top / 2, top].map((value) => [
      h('line', { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
      h('text', { x: LEFT - 6, y: y(value) + 3, 'text-anchor': 'end' }, format(value)),
    ]),
    h('text', { x: LEFT, y: HEIGHT - 2 }, when(from)),
    h('text', { x: WIDTH, y: HEIGHT - 2, 'text-anchor': 'end' }, when(to)),
    marks(x, y, title),
  );
}

/** @param {Point[]} points @param {Axes} axes @returns {import('./shared/dom.js').Shape} */
export function lineChart(points, axes) {
  const known = points.filter(({ value }) => value !== null);
  return chart(known, axes, (x, y, title) => [
    h('path', { d: known.map(({ time, value }, index) => `${index ? 'L' : 'M'}${x(time)} ${y(value ?? 0)}`).join('') }),
    known.map((point) =>
      h('circle', { cx: x(point.time), cy: y(point.value ?? 0), r: known.length > 40 ? 1.5 : 2.5 }, title(point)),
    ),
  ]);
}

/** Each bar has its failures at the bottom. @param {Point[]} points @param {Axes} axes @returns {import('./shared/dom.js').Shape} */
export function barChart(points, axes) {
  const width = Math.min(((WIDTH - LEFT) / points.length) * 0.7, 18);
  return chart(points, axes, (x, y, title) =>
    points.map((point) =>
      [point.value ?? 0, point.failed ?? 0].map((value, isFailed) =>
        h(
          'rect',
          {
            class: isFailed ? 'failed' : 'passed',
            x: x(point.time) - width / 2,
            y: y(value),
            width,
            height: BOTTOM - y(value),
          },
          title(point),
        ),
      ),
    ),
  );
}
