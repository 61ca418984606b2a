// Requests in plain English, with their answers.
import { api, resource } from '../api.js';
import { empty } from '../parts.js';
import { href } from '../place.js';
import { h } from '../shared/dom.js';
import { ago } from '../shared/format.js';
import { runRow } from '../shared/run.js';

/** @typedef {{ prompt: string, time: string, response?: string, isUnderstood?: boolean, runs?: import('../shared/run.js').Row[] }} Exchange */

const HISTORY = 'rehearse-asked';
const MOST_KEPT = 30;
const QUICK = [
  'Run the failed tests',
  'What failed in the last hour?',
  'What is running?',
  'Which tests are flaky?',
  'Pass rate',
  'Coverage',
];

/** Newest first. @type {Exchange[]} */
let exchanges = JSON.parse(localStorage.getItem(HISTORY) ?? '[]');

function keep() {
  localStorage.setItem(HISTORY, JSON.stringify(exchanges.filter(({ response }) => response)));
}

/** @param {string} prompt @param {() => void} draw */
export async function ask(prompt, draw) {
  /** @type {Exchange} */
  const exchange = { prompt, time: new Date().toISOString() };
  exchanges = [exchange, ...exchanges].slice(0, MOST_KEPT);
  draw();
  const { response, metadata } = await api('POST /api/prompt', {}, { prompt }).catch(({ message }) => ({
    response: message,
    metadata: {},
  }));
  Object.assign(exchange, { response, isUnderstood: metadata.understood, runs: metadata.runs });
  keep();
  draw();
}

/** @param {import('../parts.js').Context} context @returns {import('../parts.js').View} */
export function askView({ draw }) {
  /** Brings the runs that were in progress up to date. */
  const follow = async () => {
    const open = exchanges
      .flatMap(({ runs = [] }) => runs)
      .filter(({ outcome }) => ['pending', 'running', 'paused'].includes(outcome));
    if (!open.length) return;
    const { runs } = await api('GET /api/runs', { limit: 500 });
    for (const row of open)
      Object.assign(
        row,
        runs.find((/** @type {typeof row} */ each) => each.execution_id === row.execution_id),
      );
    keep();
    draw();
  };
  const latest = resource(follow, draw);
  const quick = () =>
    QUICK.map((prompt) => h('button', { onclick: () => ask(prompt, draw).then(latest.refresh) }, prompt));
  const forget = () => {
    exchanges = [];
    keep();
    draw();
  };
  return {
    hear: (event) => ['status_update', 'resync'].includes(event.type) && setTimeout(latest.refresh, 50),
    render: () =>
      exchanges.length === 0
        ? empty(
            'Ask about your tests',
            ['Press ', h('code', null, '/'), ' anywhere and type a request, or try one of these.'],
            quick(),
          )
        : h(
            'div.sheet.narrow',
            null,
            h('div.row', null, quick()),
            exchanges.map(({ prompt, time, response, isUnderstood, runs = [] }) =>
              h(
                'section.card.exchange',
                { key: time, 'aria-label': prompt },
                h(
                  'div.row',
                  null,
                  h('h3.grow', null, prompt),
                  h('span.dim', null, ago(time)),
                  h('button.plain', { onclick: () => ask(prompt, draw) }, 'Again'),
                ),
                h('p', { class: !isUnderstood && (response ? 'warn' : 'dim'), role: 'status' }, response ?? 'Working…'),
                runs.length > 0 &&
                  h(
                    'div',
                    null,
                    runs.map((row) => runRow(row, { href: href(['runs', row.execution_id]) }, ago(row.start_time))),
                  ),
              ),
            ),
            h('button.plain', { onclick: forget }, 'Clear the history'),
          ),
  };
}
