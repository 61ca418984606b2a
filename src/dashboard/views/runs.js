// The list of runs, beside the one that is chosen.
import { api, resource } from '../api.js';
import { action, empty, every, filter, folderName, loaded, search, slot } from '../parts.js';
import { href, place } from '../place.js';
import { arrowKeys, h } from '../shared/dom.js';
import { ago, mark } from '../shared/format.js';
import { runRow } from '../shared/run.js';
import { runDetail, start } from './run.js';

const PAGE = 100;
const MOST = 1000;
const STATUSES = [
  ['', 'Any status'],
  ['failed', 'Failed'],
  ['completed', 'Passed'],
  ['flaky', 'Flaky'],
  ['open', 'In progress'],
  ['stopped', 'Stopped'],
  ['skipped', 'Skipped'],
];
const PERIODS = [
  ['', 'Any time'],
  ['1', 'Last hour'],
  ['24', 'Last day'],
  ['168', 'Last week'],
  ['720', 'Last 30 days'],
];

/** @returns {Record<string, string>} */
function filters() {
  const { status, suite, hours, workspace, search: text, before } = place().query;
  return { status, suite, hours, workspace, search: text, before };
}

/** @param {import('../parts.js').Context} context @returns {import('../parts.js').View} */
export function runsView(context) {
  let [limit, filtered, suiteInHand] = [PAGE, JSON.stringify(filters()), ''];
  /** @type {ReturnType<typeof resource<{ runs: import('../shared/run.js').Row[], next: string | null }>>} */
  const list = resource(() => {
    const { hours, ...rest } = filters();
    return api('GET /api/runs', {
      ...rest,
      limit,
      since: hours && new Date(Date.now() - Number(hours) * 3_600_000).toISOString(),
    });
  }, context.draw);
  /** @type {ReturnType<typeof resource<{ workspace: string, suite: string, name: string }[]>>} */
  const suites = resource(() => api('GET /api/runs/suites'), context.draw);
  const detail = slot(context);
  every(context, 30_000, context.draw);

  /** @returns {import('../parts.js').Child} */
  const toolbar = () => {
    const [{ workspace, suite }, all, own] = [filters(), suites.data ?? [], context.processes().workspace];
    const workspaces = [...new Set(all.map((each) => each.workspace))];
    const names = new Map(
      all
        .filter((each) => !workspace || each.workspace === workspace)
        .map((each) => [each.suite, each.suite === 'default' ? 'Browser tests' : each.name]),
    );
    const runSuite = async () => {
      const cases = await api(`GET /api/cases/project/${encodeURIComponent(suite)}`).catch(() => null);
      return cases
        ? start({ tests: cases.map((/** @type {{ id: string }} */ { id }) => id) })
        : api('POST /api/run-tests', {}, { suites: [suite] });
    };
    return h(
      'div.bar.row',
      null,
      search('Search runs'),
      filter('status', 'Status', STATUSES),
      filter('suite', 'Suite', [['', 'Any suite'], ...names]),
      filter('hours', 'Time', PERIODS),
      workspaces.some((each) => each !== own) &&
        filter('workspace', 'Project', [['', 'Any project'], ...workspaces.map((each) => [each, folderName(each)])]),
      h('span.grow.dim', { role: 'status' }, suiteInHand && [mark('running'), ` ${suiteInHand}`]),
      action(context, 'Run failed', () => start({ failed: true })),
      suite
        ? action(context, 'Run suite', runSuite, { class: 'primary' })
        : action(context, 'Run all', () => start({}), { class: 'primary' }),
    );
  };

  return {
    moved() {
      if (filtered === (filtered = JSON.stringify(filters()))) return;
      limit = PAGE;
      list.refresh();
    },
    hear(event) {
      const row =
        event.type === 'step_update' && list.data?.runs.find((each) => each.execution_id === event.execution_id);
      if (row) row.current_step = event.progress.current;
      if (['suite_start', 'test_result', 'resync'].includes(event.type)) suiteInHand = event.suite ?? '';
      if (row || event.type === 'suite_start') context.draw();
      if (['status_update', 'test_result', 'resync'].includes(event.type)) list.refresh();
      if (['test_result', 'resync'].includes(event.type) || (event.type === 'status_update' && !suites.data?.length))
        suites.refresh();
      detail.current?.hear?.(event);
    },
    render: () => [
      toolbar(),
      loaded(list, ({ runs, next }) => {
        const [[, id], query] = [place().path, filters()];
        const shown = id ?? runs[0]?.execution_id;
        if (!shown) {
          return Object.values(query).some(Boolean)
            ? empty(
                'No run matches',
                'Nothing is stored for these filters.',
                h('a.button', { href: href(['runs']) }, 'Show all runs'),
              )
            : empty(
                'No runs yet',
                [
                  'Runs appear here as they happen, whether an agent, ',
                  h('code', null, 'rehearse run'),
                  ' or ',
                  h('code', null, 'rehearse watch'),
                  ' starts them.',
                ],
                h('a.button', { href: href(['tests']) }, 'Write or run a test'),
              );
        }
        const aside = (/** @type {import('../shared/run.js').Row} */ { workspace = '', start_time: time }) =>
          workspace === context.processes().workspace ? ago(time) : `${folderName(workspace)} · ${ago(time)}`;
        const more = () => {
          limit += PAGE;
          list.refresh();
        };
        return h(
          'div.split',
          { class: id && 'chosen' },
          h(
            'nav.list',
            { 'aria-label': 'Runs', onkeydown: arrowKeys('.item') },
            runs.map((row, index) => {
              const isShown = row.execution_id === shown;
              return runRow(
                row,
                {
                  href: href(['runs', row.execution_id], query),
                  'aria-current': isShown,
                  tabindex: isShown || index === 0 ? 0 : -1,
                },
                aside(row),
              );
            }),
            next &&
              (limit < MOST
                ? h('button.more', { onclick: more }, 'Show more')
                : h('a.more.group', { href: href(['runs'], { ...query, before: next }) }, 'Older runs')),
          ),
          h(
            'div.detail',
            { key: shown },
            h('a.back', { href: href(['runs'], query) }, '← All runs'),
            detail.show(shown, (inner) => runDetail(inner, shown)),
          ),
        );
      }),
    ],
  };
}
