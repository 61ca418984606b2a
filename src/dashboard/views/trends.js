// What the stored history adds up to.
import { api, resource } from '../api.js';
import { barChart, lineChart } from '../charts.js';
import { action, empty, filter, folderName, loaded } from '../parts.js';
import { href, place } from '../place.js';
import { h } from '../shared/dom.js';
import { count, duration } from '../shared/format.js';

const PERIODS = [
  ['1', 'Last day'],
  ['7', 'Last week'],
  ['', 'Last 14 days'],
  ['30', 'Last 30 days'],
  ['90', 'Last 90 days'],
];

/** @typedef {import('../parts.js').Child} Child */
/** @typedef {{ time: string, passed: number, failed: number, mean_ms: number | null }} Stretch */

/** @param {number} value @returns {string} */
const percent = (value) => `${Math.round(value * 10) / 10}%`;

/** @param {string} title @param {Child} figure @param {Child[]} content @returns {Child} */
function card(title, figure, ...content) {
  return h(
    'section.card',
    { key: title, 'aria-label': title, class: title === 'Commonest errors' && 'wide' },
    h('div.row', null, h('h3.grow', null, title), h('span.figure.number', null, figure)),
    ...content,
  );
}

/** @param {[string, string, string][]} rows Each run's id, its text and its figure. @param {string} otherwise @returns {Child} */
function ranking(rows, otherwise) {
  if (!rows.length) return h('p.dim', null, otherwise);
  return h(
    'div',
    null,
    rows.map(([id, text, figure]) =>
      h(
        'a.step',
        { href: href(['runs', id]), title: text },
        h('span.grow.clip', null, text),
        h('span.dim.number', null, figure),
      ),
    ),
  );
}

/** @param {import('../parts.js').Context} context @returns {import('../parts.js').View} */
export function trendsView(context) {
  const metrics = resource(
    () => api('GET /api/metrics', { ...place().query, zone: -new Date().getTimezoneOffset() }),
    context.draw,
  );
  /** @type {ReturnType<typeof resource<{ workspace: string }[]>>} */
  const suites = resource(() => api('GET /api/runs/suites'), context.draw);
  const measure = () =>
    !place().query.workspace &&
    action(context, 'Measure now', () =>
      api('POST /api/metrics/complexity').then(({ message }) => metrics.refresh().then(() => message)),
    );

  /** @param {any} sums @returns {Child} */
  const cards = ({ testExecution: tests, history, errors, flakiest, coverage, complexity }) => {
    const stretches = /** @type {Stretch[]} */ (history);
    if (!tests.totalTests && !coverage.history.length && !complexity.history.length) {
      return empty(
        'Nothing to chart yet',
        'Pass rates, durations and flaky tests appear once tests have run in this period.',
        h('a.button', { href: href(['tests']) }, 'Run a test'),
      );
    }
    const isHourly = place().query.days === '1';
    const span = {
      from: Date.parse(stretches[0].time),
      to: Date.parse(stretches[stretches.length - 1].time),
      isHourly,
    };
    const untilNow = { ...span, to: Date.now() };
    const series = (/** @type {(stretch: Stretch) => number | null} */ of) =>
      stretches.map((each) => ({ time: each.time, value: of(each) }));
    const measures = (/** @type {any[]} */ all, /** @type {string} */ field) =>
      all.map((each) => ({ time: each.time, value: each[field] }));
    return h(
      'div.sheet.cards',
      null,
      card(
        'Pass rate',
        tests.totalTests > 0 && percent(tests.successRate),
        lineChart(
          series(({ passed, failed }) => (passed + failed ? (100 * passed) / (passed + failed) : null)),
          { ...span, label: 'Pass rate', format: percent, most: 100 },
        ),
      ),
      card(
        'Mean duration',
        tests.totalTests > 0 && duration(tests.avgDuration),
        lineChart(
          series((each) => each.mean_ms),
          { ...span, label: 'Mean duration', format: duration },
        ),
      ),
      card(
        'Throughput',
        count(tests.totalTests, 'run'),
        barChart(
          stretches.map(({ time, passed, failed }) => ({ time, value: passed + failed, failed })),
          { ...span, label: `Runs in each ${isHourly ? 'hour' : 'day'}`, format: (value) => value.toLocaleString() },
        ),
      ),
      card(
        'Commonest errors',
        null,
        ranking(
          errors.topErrors.map((/** @type {any} */ each) => [each.execution_id, each.message, `${each.count}×`]),
          'Nothing has failed in this period.',
        ),
      ),
      card(
        'Flakiest tests',
        null,
        ranking(
          flakiest.map((/** @type {any} */ each) => [
            each.execution_id,
            each.name,
            `fails ${Math.round(each.pfs_score * 100)}% of tries`,
          ]),
          'No test fails and passes by turns.',
        ),
      ),
      card(
        'Line coverage',
        coverage.overall !== null && percent(coverage.overall),
        coverage.history.length
          ? lineChart(measures(coverage.history, 'lines'), {
              ...untilNow,
              label: 'Line coverage',
              format: percent,
              most: 100,
            })
          : h('p.dim', null, 'It is recorded by ', h('code', null, 'rehearse run --all --coverage'), '.'),
      ),
      card(
        'Mean complexity',
        complexity.avgComplexity,
        complexity.history.length
          ? lineChart(measures(complexity.history, 'avgComplexity'), {
              ...untilNow,
              label: 'Mean complexity',
              format: String,
            })
          : h('p.dim', null, 'It is recorded whenever the whole project is measured.'),
        h(
          'div.row',
          null,
          h(
            'span.dim.grow',
            null,
            complexity.history.length > 0 && count(complexity.highComplexityFunctions, 'complex function'),
          ),
          measure(),
        ),
      ),
    );
  };

  return {
    moved: metrics.refresh,
    hear: (event) => (event.end_time || ['test_result', 'resync'].includes(event.type)) && metrics.refresh(),
    render() {
      const own = context.processes().workspace;
      const others = [...new Set(suites.data?.map(({ workspace }) => workspace))].filter((each) => each !== own);
      return [
        h(
          'div.bar.row',
          null,
          filter('days', 'Period', PERIODS),
          others.length > 0 &&
            filter('workspace', 'Project', [['', folderName(own)], ...others.map((each) => [each, folderName(each)])]),
        ),
        loaded(metrics, cards),
      ];
    },
  };
}
