// A process's parts, actors and machine; with the log and the settings.
import { api, resource } from '../api.js';
import { action, every, filter, folderName, loaded, meter, processName, slot } from '../parts.js';
import { href, place } from '../place.js';
import { h } from '../shared/dom.js';
import { ago, count } from '../shared/format.js';
import { logsView } from './logs.js';
import { settingsView } from './settings.js';

const STATUS_MS = 2000;

/** @typedef {import('../parts.js').Child} Child */
/** @typedef {{ name: string, owner: string | null, alive: number, started: number, restarts: number, crashed: number }} Actor */

/** @param {number} bytes @returns {string} */
function size(bytes) {
  return bytes < 2 ** 30 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

/** @param {Actor[]} actors @returns {Child} */
function actorTree(actors) {
  const row = (/** @type {Actor} */ { name, owner, alive, started, restarts, crashed }) =>
    h(
      'tr',
      { key: name },
      h('td', { class: owner && 'owned' }, name),
      [alive, started].map((number) => h('td.number', null, number)),
      [restarts, crashed].map((number) => h('td.number', { class: number ? 'error' : 'dim' }, number)),
    );
  return h(
    'table',
    null,
    h(
      'tr',
      null,
      h('th', null, 'Actor'),
      ['Alive', 'Started', 'Restarts', 'Crashed'].map((title) => h('th.number', null, title)),
    ),
    actors
      .filter(({ owner }) => !owner)
      .map((root) => [root, ...actors.filter(({ owner }) => owner === root.name)].map(row)),
  );
}

/** @param {any} usage @returns {Child} */
function machine(usage) {
  /** @param {string} name @param {number} percent @param {string} detail */
  const gauge = (name, percent, detail) => [
    h('div.row', null, h('span.grow', null, name), h('span.dim.number', null, detail)),
    meter(percent),
  ];
  return h(
    'section.card',
    { 'aria-label': 'Machine' },
    h('h3', null, 'Machine'),
    usage
      ? [
          gauge('Processor', usage.cpu, `${usage.cpu}% of ${count(usage.cores, 'core')}`),
          gauge('Memory', usage.memory, usage.memoryBytes.map(size).join(' of ')),
          gauge('Data disk', usage.disk, usage.diskBytes.map(size).join(' of ')),
          usage.process &&
            h(
              'p.dim',
              null,
              `This process, without its browsers, uses ${size(usage.process.memoryBytes)} and ${usage.process.cpu}% of a core.`,
            ),
        ]
      : h('p.dim', null, 'This system does not tell.'),
  );
}

/** @param {import('../parts.js').Context} context @param {string | undefined} process @returns {import('../parts.js').View} */
function statusView(context, process) {
  const status = resource(() => api('GET /api/status', { process }), context.draw);
  every(context, STATUS_MS, status.refresh);
  /** @param {string} name @param {string} route @param {boolean} isOn @param {string} state @param {string} detail @param {boolean} canStart @returns {Child} */
  const part = (name, route, isOn, state, detail, canStart) => {
    const order = (/** @type {string} */ label) =>
      action(
        context,
        label,
        () => api(`POST /api/${route}/${label.toLowerCase()}`, { process }).finally(status.refresh),
        { disabled: !isOn && !canStart },
      );
    return h(
      'section.card',
      { key: name, 'aria-label': name },
      h(
        'div.row',
        null,
        h('h3', null, name),
        h('span.grow', { class: isOn ? (['down', 'failing'].includes(state) ? 'error' : 'success') : 'dim' }, state),
        isOn ? [order('Restart'), order('Stop')] : order('Start'),
      ),
      h('p.dim', null, detail),
    );
  };
  return {
    hear: (event) => ['agent-status', 'suite_start', 'test_result', 'resync'].includes(event.type) && status.refresh(),
    render: () =>
      loaded(
        status,
        ({ running, testing, watched, cursorConnected, tunnel, heartbeat, isHosted, systemInfo, actors }) => {
          const beats = heartbeat.last
            ? `${count(heartbeat.beats, 'beat')}, the latest ${ago(heartbeat.last)}.`
            : 'Tells the hosted service where the tunnel is.';
          return h(
            'div.sheet',
            null,
            status.error && h('p.notice', null, status.error),
            h(
              'div.cards',
              null,
              part(
                'Watcher',
                'agent',
                running,
                running ? (testing ? 'testing' : 'watching') : 'off',
                running
                  ? `${watched}${cursorConnected ? ', with an editor connected' : ''}`
                  : 'Runs the tests that each save affects.',
                true,
              ),
              part(
                'Tunnel',
                'tunnel',
                tunnel.state !== 'off',
                tunnel.state,
                tunnel.detail ?? `Offers a browser to the hosted service${isHosted ? '' : ', given hosted.api_key'}.`,
                isHosted,
              ),
              part(
                'Heartbeat',
                'heartbeat',
                heartbeat.running,
                heartbeat.running ? (heartbeat.failure ? 'failing' : 'beating') : 'off',
                heartbeat.failure ?? beats,
                tunnel.state !== 'off',
              ),
            ),
            h(
              'div.cards',
              { key: 'below' },
              machine(systemInfo),
              h('section.card.wide', { 'aria-label': 'Actors' }, actorTree(actors)),
            ),
          );
        },
      ),
  };
}

/** @type {Record<string, [string, typeof statusView]>} */
const PAGES = { '': ['Status', statusView], logs: ['Logs', logsView], settings: ['Settings', settingsView] };

/** @param {import('../parts.js').Context} context @returns {import('../parts.js').View} */
export function systemView(context) {
  const inner = slot(context);
  return {
    moved: () => inner.current?.moved?.(),
    hear: (event) => inner.current?.hear?.(event),
    render() {
      const [
        {
          path: [, wanted = ''],
          query: { process },
        },
        { own, processes },
      ] = [place(), context.processes()];
      const page = Object.hasOwn(PAGES, wanted) ? wanted : '';
      const choices = processes.map((each) => [
        each.id === own ? '' : each.id,
        `${processName(each)} in ${folderName(each.project)}`,
      ]);
      return [
        h(
          'div.bar.tabbed.row',
          null,
          h(
            'nav.tabs.grow',
            { 'aria-label': 'System' },
            Object.entries(PAGES).map(([name, [title]]) =>
              h('a', { key: name, href: href(['system', name], { process }), 'aria-current': name === page }, title),
            ),
          ),
          page !== 'logs' && filter('process', 'Process', choices),
        ),
        inner.show(`${page} ${process}`, (own) => PAGES[page][1](own, process)),
      ];
    },
  };
}
