// One run: why it failed, and a timeline with the page after each step. The dashboard and the HTML report both show this.
import { arrowKeys, h } from './dom.js';
import { diffText, duration, mark } from './format.js';
import { player } from './player.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {{ execution_id: string, run_id: string, project_id: string, case_id: string, name: string, file: string, status: string, outcome: string, current_step: number, total_steps: number, start_time: string, duration_ms: number, error_message: string | null, assisted?: boolean, workspace?: string }} Row */
/** @typedef {{ url: string, changes: string, is_new_page: boolean, requests: [string, string, number | null][] }} PageAfter */
/** @typedef {{ top: number, depth: number, status: string, file: string | null, line: number, label: string, message: string, ms: number, output: string, picture: string | null, page: PageAfter | null }} Step */
/** @typedef {{ text: string, picture: string | null, comparison: [string, string][], repair: { diff: string, candidates: string[] } | null }} Failure */
/** @typedef {{ step_index: number, event_type: string, severity: string, message: string }} Message */
/** @typedef {Row & { steps: Step[], console: Message[], has_trace: boolean, failure: Failure | null, earlier_failures: Failure[], recordings: import('./player.js').Recording[], output: string | null, question: string | null, is_live?: boolean }} Run */
/** @typedef {{ actions?: Child, repair?: Child, current?: string, step?: number, choose: (step: number) => void }} Surroundings */

const FILM_LENGTH = 30;

/** @param {Row} row @param {Record<string, any>} props @param {Child} [aside] @returns {import('./dom.js').Shape} */
export function runRow(row, props, aside) {
  const isOpen = ['running', 'paused', 'pending'].includes(row.outcome);
  return h(
    'a.item',
    { key: row.execution_id, ...props },
    mark(row.outcome),
    h('span.name', null, row.name, row.assisted && h('span.badge.warn', null, 'assisted')),
    h('span.dim.number', null, isOpen ? `${row.current_step}/${row.total_steps}` : duration(row.duration_ms)),
    h(
      'span.dim.under',
      null,
      (row.outcome === 'stopped' ? 'Stopped' : row.error_message) ?? (row.file || `${row.total_steps} tests`),
    ),
    h('span.dim', null, aside),
  );
}

/** @param {Element} element */
const reveal = (element) => requestAnimationFrame(() => element.scrollIntoView({ block: 'nearest' }));

/** @param {string} title @param {Child} content @param {number} [number] @returns {Child} */
function panel(title, content, number) {
  return (
    content &&
    number !== 0 &&
    h(
      'section.panel',
      { key: title, 'aria-label': title },
      h('h3', null, title, number && h('span.dim', null, ` ${number}`)),
      content,
    )
  );
}

/** @param {() => void} draw @param {import('./player.js').Source} source @returns {(run: Run, around: Surroundings) => import('./dom.js').Shape} */
export function runView(draw, source) {
  /** @type {ReturnType<typeof player>[]} */
  const players = [];

  /** @param {string} link @param {string} alt */
  const picture = (link, alt) =>
    h('img.shot', {
      src: source(link),
      alt,
      tabindex: 0,
      onclick: (/** @type {any} */ event) => event.target.classList.toggle('whole'),
    });

  /** @param {Failure} failure @param {Child} [action] @returns {Child} */
  const failed = ({ text, comparison, repair }, action) =>
    h(
      'div.failure',
      null,
      h('pre', null, text),
      comparison.length > 0 &&
        h(
          'div.comparison',
          null,
          comparison.map(([name, link]) =>
            h('figure', null, h('figcaption', null, name), picture(link, `The ${name} picture`)),
          ),
        ),
      repair &&
        h('div.repair', null, h('div.row', null, h('h3.grow', null, 'A likely repair'), action), diffText(repair.diff)),
    );

  /** @param {Run} run @param {Step} step @param {boolean} isLast @returns {Child} */
  const stage = (run, step, isLast) => {
    const link = step.picture ?? (isLast ? run.failure?.picture : null);
    const messages = run.console.filter(
      (each) => each.step_index === step.top && !(step.page && each.event_type === 'requestfailed'),
    );
    const { url, changes, is_new_page: isNew, requests = [] } = step.page ?? {};
    const parts = [
      link && h('div.window', null, url && h('div.address', null, url), picture(link, `The page after ${step.label}`)),
      !(run.failure && isLast) &&
        panel(
          step.file ? [step.file, step.line].filter(Boolean).join(':') : 'Message',
          step.message && h('pre', null, step.message),
        ),
      panel('Output', step.output && h('pre', null, step.output)),
      panel(
        isNew ? 'New page' : 'Page changes',
        url && (changes ? (isNew ? h('pre', null, changes) : diffText(changes)) : h('p.dim', null, 'None.')),
      ),
      panel(
        'Console',
        h(
          'ul.lines',
          null,
          messages.map(({ severity, message }) => h('li', null, h('span', { class: severity }, severity), message)),
        ),
        messages.length,
      ),
      panel(
        'Requests',
        h(
          'ul.lines',
          null,
          requests.map(([method, to, status]) =>
            h(
              'li',
              null,
              h('span', { class: !status || status >= 400 ? 'error' : 'dim' }, status ?? 'none'),
              `${method} ${to}`,
            ),
          ),
        ),
        requests.length,
      ),
    ];
    const hint =
      run.file && !run.has_trace
        ? 'This run has no trace. One that is started from the dashboard, or with -p aiTrace, keeps the page after every step.'
        : 'Nothing more was kept of this step.';
    return parts.some(Boolean) ? parts : h('p.dim', null, hint);
  };

  return (run, { actions, repair, current, step: wanted, choose }) => {
    const lastFailed = run.file ? run.steps.findLastIndex(({ status }) => status === 'failed') : 0;
    const usual = lastFailed >= 0 && run.outcome === 'failed' ? lastFailed : run.steps.length - 1;
    const chosen = wanted !== undefined && run.steps[wanted] ? wanted : usual;
    const filmed = [...run.steps.entries()].filter(
      ([index, step]) => step.picture && Math.abs(index - chosen) <= FILM_LENGTH,
    );
    const longest = run.steps.reduce((most, { ms }) => Math.max(most, ms), 1);
    const recordings = panel(
      'Recordings',
      run.recordings.map((recording, index) => (players[index] ??= player(draw, source))(recording)),
      run.recordings.length,
    );
    return h(
      'article.run',
      { 'aria-label': run.name },
      h(
        'header.row.heading',
        null,
        mark(run.outcome),
        h('h2', null, run.name),
        h(
          'span.dim.grow',
          null,
          [
            run.file,
            run.duration_ms > 0 && duration(run.duration_ms),
            new Date(run.start_time).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' }),
          ]
            .filter(Boolean)
            .join(' · '),
        ),
        actions,
      ),
      run.assisted &&
        h('p.notice', null, "Someone used the page during a pause, so this result is not the test's alone."),
      run.failure
        ? failed(run.failure, repair)
        : run.error_message && h('div.failure', null, h('pre', null, run.error_message)),
      run.earlier_failures.map((failure, index) =>
        h(
          'details',
          null,
          h('summary', null, `Try ${index + 1} failed`),
          failed(failure),
          failure.picture && picture(failure.picture, 'The page when it failed'),
        ),
      ),
      filmed.length > 1 &&
        h(
          'div.film',
          null,
          filmed.map(([index, step]) =>
            h(
              'button',
              {
                key: index,
                tabindex: -1,
                title: step.label,
                'aria-label': `Step ${index + 1}`,
                'aria-current': index === chosen,
                onclick: () => choose(index),
              },
              h('img', { src: source(step.picture ?? ''), alt: '' }),
            ),
          ),
        ),
      h(
        'div.timeline',
        null,
        h(
          'div.steps',
          { role: 'group', 'aria-label': 'Steps', onkeydown: arrowKeys('button') },
          run.steps.map((step, index) =>
            h(
              'button.step',
              {
                key: index,
                'aria-current': index === chosen,
                tabindex: index === chosen ? 0 : -1,
                title: step.line ? `${step.file ?? run.file}:${step.line}` : null,
                onclick: () => choose(index),
                ref: index === chosen && index > FILM_LENGTH ? reveal : null,
              },
              h('span.dim.number.place', null, run.file && step.depth === 0 && step.top + 1),
              mark(step.status),
              h('span.name', { style: { paddingLeft: `${step.depth}em` } }, step.label),
              h('span.dim.number', null, duration(step.ms)),
              h('span.length', null, h('span', { style: { width: `${(step.ms / longest) * 100}%` } })),
            ),
          ),
          current && h('div.step', null, h('span.place'), mark('running'), h('span.name', null, current)),
        ),
        h(
          'div.stage',
          null,
          wanted === undefined && recordings,
          run.steps[chosen] && stage(run, run.steps[chosen], chosen === usual),
          panel("Runner's output", run.output && h('pre', null, run.output)),
          wanted !== undefined && recordings,
        ),
      ),
    );
  };
}
