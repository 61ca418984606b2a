// The log of all processes.
import { api, resource } from '../api.js';
import { action, empty, filter, loaded, search } from '../parts.js';
import { place } from '../place.js';
import { h } from '../shared/dom.js';

/** @typedef {{ id: string, timestamp: string, level: string, component: string, message: string, metadata: { pid: number } }} Entry */

const SHOWN = 500;
const LEVELS = [['', 'Any level'], ...['error', 'warn', 'success', 'info', 'debug'].map((level) => [level, level])];

/** @param {import('../parts.js').Context} context @returns {import('../parts.js').View} */
export function logsView(context) {
  const components = new Set(['runs', 'sessions', 'watch', 'runner', 'settings']);
  /** @param {number} limit @returns {Promise<Entry[]>} */
  const read = (limit) => api('GET /api/logs', { ...place().query, process: null, limit });
  const entries = resource(
    () => read(SHOWN),
    () => {
      entries.data?.forEach(({ component }) => components.add(component));
      context.draw();
    },
  );
  const download = async () => {
    const href = URL.createObjectURL(
      new Blob([JSON.stringify(await read(1e9), null, 1)], { type: 'application/json' }),
    );
    Object.assign(document.createElement('a'), { href, download: 'rehearse-log.json' }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const line = (/** @type {Entry} */ { id, timestamp, level, component, message, metadata }) =>
    h(
      'div.entry',
      { key: id, title: `Process ${metadata.pid}` },
      h(
        'span.dim',
        null,
        new Date(timestamp).toLocaleString([], {
          month: 'short',
          day: 'numeric',
          hour: '2-digit',
          minute: '2-digit',
          second: '2-digit',
          hour12: false,
        }),
      ),
      h('span', { class: level }, level),
      h('span.dim', null, component),
      h('span', null, message),
    );
  return {
    moved: entries.refresh,
    hear: (event) => ['log', 'logs-cleared', 'resync'].includes(event.type) && entries.refresh(),
    render: () => [
      h(
        'div.bar.row',
        { key: 'filters' },
        search('Search the log'),
        filter('level', 'Level', LEVELS),
        filter('component', 'Component', [['', 'Any component'], ...[...components].map((name) => [name, name])]),
        h('span.grow'),
        action(context, 'Clear', async () => confirm('Clear the log of every process?') && api('DELETE /api/logs'), {
          class: 'plain',
        }),
        action(context, 'Export', download),
      ),
      loaded(entries, (all) =>
        all.length
          ? h(
              'div.entries',
              { role: 'log', 'aria-live': 'off' },
              all.toReversed().map(line),
              all.length === SHOWN && h('p.dim', null, 'Search or export to see older entries.'),
            )
          : empty(
              'Nothing is logged here',
              'Runs, sessions, saves and errors of every Rehearse process appear as they happen.',
            ),
      ),
    ],
  };
}
